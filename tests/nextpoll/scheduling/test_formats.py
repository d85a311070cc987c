"""Stored states and constants are never read under another layout than they were written in."""

from dataclasses import replace

import numpy as np
import pytest

from nextpoll.scheduling.forecast.layout import FEED, INPUTS, MODEL, format_of
from nextpoll.scheduling.memory import NO_TIMES, step
from nextpoll.scheduling.plan import from_records, to_records
from nextpoll.scheduling.registry import FORECAST, POLICIES
from nextpoll.times import DAY, HOUR

START = 1_700_000_000
POSTS = START + np.cumsum([HOUR * (1 + number**2 % 11) for number in range(120)])

# As each was first released. When one no longer holds, give the policy a new format and line.
FINGERPRINTS = {
    ("ttl-0.1", "1"): 0.0998340788992,
    ("ttl-1.2", "1"): 1.01597313418,
    ("indhist-0.6", "1"): 314.854328185,
    ("indhist-0.6-ttl-0.3", "1"): 316.418882891,
    ("indhist-0.6-ttl-2.5", "1"): 323.570656115,
    ("lru-3", "1"): 1.81844645923,
    ("lru-9", "1"): 2.89344398589,
    ("mavsync", "1"): 0,
    ("static-average", "1"): 10.4912742182,
    ("static-24h", "1"): 12.0598901354,
    ("static-1h", "1"): 8.88183632429,
    ("static-7d", "1"): 14.0058002844,
    ("moving-average", "1"): 0,
    ("agghist-0.6", "1"): 321.192823229,
    ("agghist-indhist-0.6", "1"): 322.244192469,
    ("clusterhist-0.6", "1"): 321.192823229,
    ("miniflux", "1"): 0,
    ("autottl", "1"): 0,
    ("commafeed", "1"): 0,
    ("nutch", "1"): 42.8764264974,
    ("stormcrawler", "1"): 7.31322083153,
    ("mediacloud", "1"): 41.7132756881,
    ("sqrt", "1"): 311.898627309,
    ("sqrt-hourly", "1"): 571.986447344,
}


def fingerprint(policy):
    """A sum over the state after two steps and the constants, which changes if two swap places."""
    state = policy.new_state()
    policy.advance(state, int(POSTS[99]) + HOUR, POSTS[:100], 100)
    policy.advance(state, int(POSTS[-1]) + DAY, POSTS, 20)
    numbers = np.concatenate([state, policy.constants])
    return float(np.arcsinh(numbers) @ np.sqrt(np.arange(len(numbers)) + 1))


@pytest.mark.parametrize("name", [name for name in POLICIES if name != FORECAST.name])
def test_a_state_keeps_its_meaning_while_its_format_stays(name):
    policy = POLICIES[name]

    assert fingerprint(policy) == pytest.approx(FINGERPRINTS[name, policy.format], rel=1e-9)


def test_the_forecast_reads_what_the_release_stored():
    *released, lag = FEED.descr
    fields = [(name, FEED[name]) for name, _ in released]

    assert format_of(np.dtype(fields, align=True), MODEL, INPUTS) == "1"
    assert lag[0] == "lag"
    assert FORECAST.grown_from == ("1",), "The layout has changed: see _FORMATS in layout.py."


@pytest.mark.parametrize("changed", range(3))
def test_reordering_two_fields_changes_the_format_of_the_forecast(changed):
    layouts = [FEED, MODEL, INPUTS]
    first, second, *rest = layouts[changed].descr
    layouts[changed] = np.dtype([second, first, *rest])

    assert format_of(*layouts) != FORECAST.format


def test_a_state_of_another_format_is_not_taken_up():
    policy = POLICIES["nutch"]
    _, memory = step(policy, None, NO_TIMES, POSTS, len(POSTS), int(POSTS[-1]) + 1, 1.0)

    assert memory.suits(policy)
    assert not memory.suits(replace(policy, format="2"))


def test_constants_of_another_format_give_way_to_the_shipped_ones():
    (record,) = to_records([replace(FORECAST, constants=FORECAST.constants * 2, price=5.0)])
    released = {key: value for key, value in record.items() if key != "format"}

    same, old, other = (
        from_records([each])["forecast"] for each in (record, released, record | {"format": "0"})
    )

    assert same.constants.tolist() == old.constants.tolist() == record["constants"]
    assert (other.constants.tolist(), other.price) == (FORECAST.constants.tolist(), 5.0)
