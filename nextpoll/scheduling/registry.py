"""Every policy by name. To ship one, write a module in ``policies`` and list it here."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from nextpoll.errors import NextpollError
from nextpoll.scheduling import own
from nextpoll.scheduling.policies import (
    agghist,
    crawlers,
    forecast,
    indhist,
    moving_average,
    readers,
    square_root,
    static,
    ttl,
)
from nextpoll.scheduling.policy import LONGEST_INTERVAL, SHORTEST_INTERVAL, Policy
from nextpoll.times import DAY, HOUR, WEEK, duration_seconds

# The published study's algorithms. Their order breaks ties.
TWELVE = (
    ttl.adaptive_ttl(0.1),
    ttl.adaptive_ttl(1.2),
    indhist.indhist(0.6),
    indhist.indhist(0.6, burst_ttl=0.3),
    indhist.indhist(0.6, burst_ttl=2.5),
    moving_average.lru(3),
    moving_average.lru(9),
    moving_average.mavsync(),
    static.static_average(),
    static.fixed("static-24h", DAY),
    static.fixed("static-1h", HOUR),
    static.fixed("static-7d", WEEK),
)

FURTHER = (
    moving_average.moving_average(),
    agghist.agghist(0.6),
    agghist.switching(0.6, switch=0.2),
    agghist.clustered(0.6),
)

# What feed readers and crawlers do, and the best rules of the literature.
PEERS = (
    readers.miniflux(),
    readers.autottl(),
    readers.commafeed(),
    crawlers.nutch(),
    crawlers.stormcrawler(),
    crawlers.mediacloud(),
    square_root.steady(),
    square_root.hourly(),
)

FORECAST = forecast.forecast()

POLICIES = {policy.name: policy for policy in (*TWELVE, *FURTHER, *PEERS, FORECAST)}


_NUMBER = r"(\d{1,6}(?:\.\d{1,4})?)"
# The published algorithms at any value of their parameter.
_FAMILIES: dict[str, Callable[..., Policy]] = {
    rf"ttl-{_NUMBER}": ttl.adaptive_ttl,
    r"lru-([2-9]|10)": lambda count: moving_average.lru(int(count)),
    rf"indhist-{_NUMBER}": indhist.indhist,
    rf"indhist-{_NUMBER}-ttl-{_NUMBER}": indhist.indhist,
    rf"agghist-{_NUMBER}": agghist.agghist,
    rf"clusterhist-{_NUMBER}": agghist.clustered,
}


def policy_named(name: str) -> Policy:
    """Find a shipped policy, one of a family such as ``static-30m``, or a user's own."""
    wanted = name.strip().lower()
    if policy := POLICIES.get(wanted) or _of_a_family(wanted) or own.declared_policy(wanted):
        return policy
    raise NextpollError(
        f"There is no policy {name!r}. Choose from: {', '.join([*POLICIES, *own.declared()])}. "
        "The numbers may be others, as in static-30m, ttl-0.5 and lru-2 to lru-10."
    )


def further_policies(names: Iterable[str] = ()) -> dict[str, Policy]:
    """Return the declared and the named policies, but for the shipped ones."""
    declared = own.declared()
    for name, place in declared.items():
        if ":" in place and (name in POLICIES or _of_a_family(name)):
            raise NextpollError(f"{place} has the name of a shipped policy. Rename it.")
    found = map(policy_named, [*declared, *names])
    return {policy.name: policy for policy in found if policy.name not in POLICIES}


def _of_a_family(name: str) -> Policy | None:
    family, _, value = name.partition("-")
    if family == "static" and (seconds := duration_seconds(value)) is not None:
        if not SHORTEST_INTERVAL <= seconds <= LONGEST_INTERVAL:
            raise NextpollError(f"{name} cannot be kept to. Choose an interval from 10m to 7d.")
        return static.fixed(name.replace(" ", ""), seconds)
    for pattern, make in _FAMILIES.items():
        if (found := re.fullmatch(pattern, name)) and all(values := [*map(float, found.groups())]):
            return replace(make(*values), name=name)
    return None
