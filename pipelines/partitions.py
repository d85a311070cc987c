"""Keeps Dagster's lists of datasets, crawls, sites and topics in step with the names in use."""

import dagster as dg

from assets.partitions import NAMED_PARTITIONS
from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME, checked_name, is_name


def admit(instance: dg.DagsterInstance, partitions: dg.PartitionsDefinition, key: str) -> None:
    """Make a key a partition if it is not one yet, or refuse it."""
    if isinstance(partitions, dg.DynamicPartitionsDefinition):
        instance.add_dynamic_partitions(str(partitions.name), [checked_name(key)])
    elif isinstance(partitions, dg.MultiPartitionsDefinition):
        if not partitions.is_valid_key_format(key):
            form = "|".join(partitions.partition_dimension_names).upper()
            raise NextpollError(f"{key!r} is not a partition of this job. Write it as {form}.")
        for dimension, part in zip(partitions.partitions_defs, key.split("|"), strict=True):
            admit(instance, dimension.partitions_def, part)
    elif key not in (known := partitions.get_partition_keys()):
        raise NextpollError(f"{key!r} is unknown. Use one of {', '.join(known)}.")


def tidy_partitions(instance: dg.DagsterInstance) -> None:
    """Drop the names that no run accepts, and leave each list with one to pick."""
    for kind in (str(each.name) for each in NAMED_PARTITIONS):
        for key in instance.get_dynamic_partitions(kind):
            if not is_name(key):
                instance.delete_dynamic_partition(kind, key)
        if not instance.get_dynamic_partitions(kind):
            instance.add_dynamic_partitions(kind, [DEFAULT_NAME])
