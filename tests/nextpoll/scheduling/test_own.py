from datetime import timedelta
from importlib.metadata import EntryPoint

import numpy as np
import pytest

import nextpoll
from assets.study.replay import _algorithms
from nextpoll.errors import NextpollError
from nextpoll.scheduling import own
from nextpoll.scheduling.registry import further_policies, policy_named
from tests.support.histories import generated_posts
from tests.support.polling import configure

POSTS = generated_posts(2)


def by_price(price, posts, now):
    return np.sqrt(price * (now - posts[0]) / len(posts))


def test_a_function_that_numba_cannot_compile_runs_as_python_and_sees_no_later_post():
    seen = []

    def in_python(now, posts):
        seen.append((posts.max() < now, memoryview(posts.base).nbytes == posts.nbytes))
        newest, posts[:] = posts[-1], 0
        return timedelta(seconds=0.5 * (now - newest))

    result = nextpoll.replay(POSTS, in_python)

    assert result.metrics == nextpoll.replay(POSTS, "ttl-0.5").metrics
    assert set(seen) == {(True, True)}


def test_a_function_with_a_price_is_compiled_and_spends_the_budget(monkeypatch):
    monkeypatch.setattr(own, "_in_python", None)

    spent = nextpoll.replay(POSTS, by_price, budget=9).metrics["polls_per_feed_day"]

    assert spent == pytest.approx(9, rel=0.02)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda posts: posts[len(posts)], "read past the end"),
        (lambda now: {}["soon"], "KeyError: 'soon'"),
        (lambda times: 0, "takes 'times'"),
        (lambda: float("nan"), "NaN"),
    ],
)
def test_a_faulty_function_is_named(function, cause):
    with pytest.raises(NextpollError, match=cause):
        nextpoll.replay(POSTS, function)


def test_names_take_other_numbers():
    assert nextpoll.replay(POSTS, "static-30m").metrics["polls_per_feed_day"] == 48
    assert policy_named("indhist-0.8-ttl-1").constants.tolist() == [0.8, 1]
    for name in ("static-5m", "static-", "ttl-0", "ttl-x", "lru-1", "lru-2.5"):
        with pytest.raises(NextpollError):
            policy_named(name)


def test_settings_and_packages_declare_policies(workspace, monkeypatch):
    offered = EntryPoint("Packaged", "statistics:fmean", own.ENTRY_POINTS)
    monkeypatch.setattr(own, "entry_points", lambda group: [offered])
    monkeypatch.setattr(own, "_installed", own._installed.__wrapped__)
    monkeypatch.setattr("statistics.fmean", by_price)
    (file := workspace.home / "mine.py").write_text("def hourly():\n    return 3600")
    configure(workspace, '[study]\npolicies = ["mine.py:hourly", "ttl-0.5"]')

    before = further_policies()

    assert list(before) == _algorithms()[-3:] == ["packaged", "hourly", "ttl-0.5"]
    assert before["packaged"].priced
    file.write_text("def hourly():\n    return 3601")
    assert policy_named("hourly").format != before["hourly"].format
    file.write_text("def hourly(:")
    with pytest.raises(NextpollError, match=r"mine\.py: SyntaxError"):
        policy_named("hourly")
    configure(workspace, '[study]\npolicies = ["mine.py:forecast"]')
    with pytest.raises(NextpollError, match="name of a shipped policy"):
        further_policies()
