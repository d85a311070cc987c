"""The polling study's report, one module per section."""
