"""The one way to the network: limits, the address guard, politeness and child processes.

Only ``spider``, ``client`` and ``child`` import Scrapy.
"""
