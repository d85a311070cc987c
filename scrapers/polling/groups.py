"""Keeps a dataset's probe groups in step with its feeds, and the price in step with the groups."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nextpoll.polling.ways import ProbeGroup
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.pricing import discount
from nextpoll.scheduling.batches.trust import miss_share
from scrapers.polling.policies import Policies
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.polling import probes
from warehouse.polling.probes import ProbeMember

_FEWEST_MEMBERS = 2


def regroup(connection: Connection, dataset: str, policies: Policies, now: int) -> list[ProbeGroup]:
    """Return the groups as they are to be, after adding, changing and removing stored ones."""
    batchings = {name: own for name in policies.sizes if (own := policies.batching(name))}
    lock_dataset(connection, dataset)
    stored = {
        (each.platform, each.base_url): each for each in probes.load_groups(connection, dataset)
    }
    kept: list[ProbeGroup] = []
    for platform, batching in batchings.items():
        members = probes.members_of(connection, dataset, platform)
        sizes = Counter(each.base_url for each in members if each.is_free)
        servers, groups = {each.base_url: each.server for each in members}, {}
        for base_url, size in sizes.items():
            if size >= _FEWEST_MEMBERS:
                new = ProbeGroup(0, dataset, platform, base_url, servers[base_url], size)
                group = groups[base_url] = stored.pop((platform, base_url), new)
                group.members = size
                probes.undo_wrong_clock(connection, group, now)
        if groups:
            budget = policies.budget(platform, None).polls_per_feed_day
            share = _discount(members, groups, batching, budget, now)
            for group in groups.values():
                group.discount = share
        kept += groups.values()
    for group in stored.values():
        probes.remove_group(connection, group.key, now)
    probes.save_groups(connection, (group for group in kept if group.key))
    probes.add_groups(connection, (group for group in kept if not group.key))
    return kept


def _discount(
    members: Sequence[ProbeMember],
    groups: Mapping[str, ProbeGroup],
    batching: Batching,
    budget: float,
    now: int,
) -> float:
    """Work out how much cheaper probes make a request.

    The budget's controller would find that too, but only after days of spending too little, or
    too much when probes fail.
    """
    alone = (1, 0.0)
    terms = {
        base_url: (min(batching.size, group.members), miss_share(group.judged, group.missed))
        for base_url, group in groups.items()
        if group.given_up_until <= now
    }
    places, missed = np.array(
        [terms.get(each.base_url, alone) if each.is_free else alone for each in members]
    ).T
    rates = np.array([each.posts_per_day for each in members])
    return discount(rates, places, missed, batching.delivers, budget)
