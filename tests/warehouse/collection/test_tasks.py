from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from warehouse.collection import tasks
from warehouse.collection.tasks import NewTask, TaskLane
from warehouse.datasets import lock_dataset

pytestmark = pytest.mark.postgres
LANE = TaskLane("default", "collect", "web", "example.org")


def fill(workspace, priorities):
    with workspace.database.write() as connection:
        lock_dataset(connection, "default")
        new = (NewTask(str(n), None, "timeline", p, "start") for n, p in enumerate(priorities))
        tasks.add_tasks(connection, ((LANE, task) for task in new))


def claim(workspace, holder, now=0):
    with workspace.database.write() as connection:
        return tasks.claim(connection, LANE, holder, now)


def test_tasks_go_by_priority_then_by_age(workspace):
    fill(workspace, [2, 1, 0, 1])

    assert [claim(workspace, "one").name for _ in range(4)] == ["2", "1", "3", "0"]


def test_no_two_workers_get_one_task(workspace):
    fill(workspace, [0] * 40)

    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda holder: [*iter(lambda: claim(workspace, holder), None)], "abcd")

    assert sorted(int(task.name) for own in taken for task in own) == [*range(40)]


def test_an_expired_lease_passes_on_and_its_old_holder_can_write_no_more(workspace):
    fill(workspace, [0])
    task = claim(workspace, "slow")
    assert claim(workspace, "next", now=299) is None
    assert claim(workspace, "next", now=300).key == task.key

    with workspace.database.write() as connection:
        assert not tasks.is_held(connection, task.key, "slow")
        tasks.hand_back(connection, replace(task, walk="page 2"), "next")
        tasks.hand_back(connection, replace(task, walk="stale"), "slow")

    assert claim(workspace, "third", now=301).walk == "page 2"


def test_nobody_is_told_to_sleep_through_the_lease_of_a_task_that_was_just_claimed(workspace):
    fill(workspace, [0])
    claim(workspace, "other", now=1_800_000_000)

    with workspace.database.read() as connection:
        assert tasks.next_due(connection, LANE, 1_800_000_000.5) == {"timeline": 1_800_000_000.5}
