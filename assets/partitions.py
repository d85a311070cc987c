"""Each dataset, crawl, site and topic that a user names is a partition."""

import dagster as dg

DATASETS = dg.DynamicPartitionsDefinition(name="dataset")
CRAWLS = dg.DynamicPartitionsDefinition(name="crawl")
SITES = dg.DynamicPartitionsDefinition(name="site")
TOPICS = dg.DynamicPartitionsDefinition(name="topic")


NAMED_PARTITIONS = (DATASETS, CRAWLS, SITES, TOPICS)
