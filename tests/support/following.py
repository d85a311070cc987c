"""Live polling of whole histories, set against replay and against a budget."""

from dataclasses import replace

import numpy as np

from nextpoll.scheduling.histories import WARM_UP_POSTS
from nextpoll.scheduling.registry import POLICIES
from nextpoll.scheduling.replay import poll_times as replayed_times
from nextpoll.times import DAY
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column
from tests.support.histories import shown
from tests.support.platforms import Clock
from tests.support.polling import configure, follow, poll, poll_times, set_schedule, stored

_KEEP_THE_LOG = "[polling]\nkeep_poll_days = 10000\n"


def _blog(times):
    return Blog(list(map(int, times)), paging="wordpress")


def _is_complete(workspace, clock, server):
    """After a last round, whether the stored posts are those served, each once."""
    poll(workspace, clock, everything=True)
    served = {
        name: list(range(np.searchsorted(blog.times, clock.now)))
        for name, blog in server.blogs.items()
    }
    return stored(workspace) == served


def against_replay(workspace, histories, days):
    """Each history under every policy: pairs of live and replayed poll times, and completeness."""
    configure(workspace, _KEEP_THE_LOG + "hold_budget = false")
    # Moved so that all set-up polls coincide, which lets one clock serve them all.
    start = max(int(times[WARM_UP_POSTS - 1]) for times in histories) + 1
    moved = [times + (start - 1 - times[WARM_UP_POSTS - 1]) for times in histories]
    cases = {f"{n}-{name}": (name, times) for n, times in enumerate(moved) for name in POLICIES}
    clock, end = Clock(start), start + int(days * DAY)
    with Blogs({case: _blog(times) for case, (_, times) in cases.items()}, clock) as server:
        server.watched_in(workspace)
        for case, (name, _) in cases.items():
            set_schedule(workspace, server.address(case), fixed_policy=name)
        follow(workspace, clock, end)
        live = poll_times(workspace)
        complete = _is_complete(workspace, clock, server)
    pairs = {}
    for case, (name, times) in cases.items():
        replayed = replayed_times(POLICIES[name], times)
        assert replayed[-1] > end, "The history must outlast the run."
        pairs[case] = (live[case], replayed[replayed <= end].tolist())
    return pairs, complete


def against_late_replay(workspace, stated, visible, names, days, objective):
    """A feed that shows its posts late: live and replayed poll times."""
    configure(workspace, f'{_KEEP_THE_LOG}hold_budget = false\nobjective = "{objective}"')
    order = np.argsort(stated)
    blog = Blog(stated[order].tolist(), len(stated), shown_at=visible[order].tolist())
    clock = Clock(int(np.sort(visible)[WARM_UP_POSTS - 1]) + 1)
    end = clock.now + int(days * DAY)
    with Blogs(dict.fromkeys(names, blog), clock) as server:
        server.watched_in(workspace)
        for name in names:
            set_schedule(workspace, server.address(name), fixed_policy=name)
        follow(workspace, clock, end)
    replayed = {
        name: replayed_times(replace(POLICIES[name], objective=objective), shown(stated, visible))
        for name in names
    }
    return poll_times(workspace), {name: at[at <= end].tolist() for name, at in replayed.items()}


def against_budget(workspace, histories, start, days, budget):
    """Requests per feed per day from ``start``, with no plan to go by, and completeness."""
    configure(workspace, f"{_KEEP_THE_LOG}budget = {budget}")
    recent = (times[max(0, np.searchsorted(times, start) - 50) :] for times in histories)
    clock = Clock(start)
    with Blogs({str(n): _blog(times) for n, times in enumerate(recent)}, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, start + days * DAY)
        assert column(workspace, "SELECT count(*) FROM poll_log") == [len(server.requests)]
        spend = len(server.requests) / len(histories) / days
        return spend, _is_complete(workspace, clock, server)
