"""Speed, memory and quality targets. Run one as ``python -m benchmarks.NAME --help``."""

from tests.support import forget_proxies

forget_proxies()
