"""What users name: each dataset, crawl, site and topic is a partition."""

import dagster as dg

DATASETS = dg.DynamicPartitionsDefinition(name="dataset")
CRAWLS = dg.DynamicPartitionsDefinition(name="crawl")
SITES = dg.DynamicPartitionsDefinition(name="site")
TOPICS = dg.DynamicPartitionsDefinition(name="topic")
