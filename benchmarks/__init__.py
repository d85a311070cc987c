"""Speed, memory and quality targets. Run one as ``python -m benchmarks.NAME --help``."""
