"""Every policy by name. To add one, write a module in ``policies`` and list it here."""

from nextpoll.errors import NextpollError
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
from nextpoll.scheduling.policy import Policy
from nextpoll.times import DAY, HOUR, WEEK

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


def policy_named(name: str) -> Policy:
    try:
        return POLICIES[name.strip().lower()]
    except KeyError:
        raise NextpollError(
            f"There is no policy {name!r}. Choose from: {', '.join(POLICIES)}."
        ) from None
