"""The durable queue of searching and collecting. A task is a walk through pages."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.times import MINUTE
from warehouse.database import Connection, chunks, insert_rows, record_from, storable
from warehouse.holders import lease_holds
from warehouse.tables.collection import tasks

LEASE_SECONDS = 5 * MINUTE


class TaskState(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"


class TaskLane(NamedTuple):
    """The tasks of one job that go to one server."""

    dataset: str
    job: str
    platform: str
    server: str


@dataclass(frozen=True, slots=True)
class NewTask:
    """A task to add, named uniquely in its lane. The lowest ``priority`` goes first."""

    name: str
    feed_key: int | None
    kind: str
    priority: int
    walk: str


@dataclass(frozen=True, slots=True)
class Task:
    key: int
    name: str
    feed_key: int | None
    walk: str
    state: str
    due_at: float
    attempts: int


_TASK_COLUMNS = [tasks.c[field.name] for field in fields(Task)]
_WAITING = tasks.c.state == TaskState.WAITING.value


def add_tasks(connection: Connection, new: Iterable[tuple[TaskLane, NewTask]]) -> None:
    """Add the tasks whose names are not taken."""
    names = [field.name for field in fields(NewTask)]
    rows = [
        (*lane, *(getattr(task, name) for name in names), TaskState.WAITING.value, 0, 0)
        for lane, task in new
    ]
    insert_rows(connection, tasks, [*TaskLane._fields, *names, "state", "due_at", "attempts"], rows)


def job_tasks(connection: Connection, dataset: str, job: str) -> list[tuple[TaskLane, Task]]:
    query = sa.select(tasks.c.platform, tasks.c.server, *_TASK_COLUMNS).where(*_job(dataset, job))
    return [
        (TaskLane(dataset, job, row.platform, row.server), record_from(Task, row))
        for row in connection.execute(query)
    ]


def remove_tasks(connection: Connection, keys: Sequence[int]) -> None:
    for chunk in chunks(keys):
        connection.execute(tasks.delete().where(tasks.c.key.in_(chunk)))


def open_lanes(connection: Connection, dataset: str, job: str) -> list[TaskLane]:
    query = sa.select(tasks.c.platform, tasks.c.server).where(*_job(dataset, job), _WAITING)
    return sorted(
        TaskLane(dataset, job, **row._mapping) for row in connection.execute(query.distinct())
    )


def claim(
    connection: Connection,
    lane: TaskLane,
    holder: str,
    now: float,
    but_kinds: Collection[str] = (),
) -> Task | None:
    """Lease the first task that is due. One whose lease has run out is due again."""
    first = (
        sa.select(*_TASK_COLUMNS)
        .where(*_in(lane), _WAITING, tasks.c.due_at <= now, tasks.c.kind.not_in(but_kinds))
        .order_by(tasks.c.priority, tasks.c.key)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    if (row := connection.execute(first).first()) is None:
        return None
    lease = {"holder": holder, "due_at": now + LEASE_SECONDS}
    connection.execute(tasks.update().where(tasks.c.key == row.key).values(lease))
    return record_from(Task, row)


def is_held(connection: Connection, key: int, holder: str) -> bool:
    """Tell whether the task is still this holder's, and if so keep it so until commit."""
    query = sa.select(tasks.c.key).where(tasks.c.key == key, tasks.c.holder == holder)
    return connection.scalar(query.with_for_update()) is not None


def hand_back(
    connection: Connection,
    task: Task,
    holder: str,
    error: str | None = None,
    kind: str | None = None,
) -> None:
    """End the lease and save the task as it now is."""
    values = {name: getattr(task, name) for name in ("walk", "state", "due_at", "attempts")}
    connection.execute(
        tasks.update()
        .where(tasks.c.key == task.key, tasks.c.holder == holder)
        .values(**values, holder=None, error=storable(error), kind=kind or tasks.c.kind)
    )


def free_abandoned(connection: Connection, lane: TaskLane, now: float) -> bool:
    """Make due the tasks whose lease has ended, and say whether others are still held.

    No task waits longer than a lease lasts, so one that does met a wrong clock, and is due too.
    """
    waiting = tasks.update().where(*_in(lane), _WAITING).values(holder=None, due_at=0)
    connection.execute(waiting.where(tasks.c.due_at > now + 2 * LEASE_SECONDS))
    query = sa.select(tasks).where(*_in(lane), _WAITING, tasks.c.holder.is_not(None))
    held = connection.execute(query).all()
    ended = [row.key for row in held if not lease_holds(row.holder, row.due_at, now, LEASE_SECONDS)]
    connection.execute(waiting.where(tasks.c.key.in_(ended)))
    return len(held) > len(ended)


def release(connection: Connection, lane: TaskLane, holder: str) -> None:
    held = tasks.update().where(*_in(lane), _WAITING, tasks.c.holder == holder)
    connection.execute(held.values(holder=None, due_at=0))


def next_due(connection: Connection, lane: TaskLane, held_at: float) -> dict[str, float]:
    """Return when the next task is due, for each kind that has tasks waiting.

    A held task counts as due at ``held_at``, since its holder may finish or die at any time.
    """
    due_at = sa.case((tasks.c.holder.is_(None), tasks.c.due_at), else_=sa.literal(held_at))
    query = sa.select(tasks.c.kind, sa.func.min(due_at)).where(*_in(lane), _WAITING)
    return dict(connection.execute(query.group_by(tasks.c.kind)).all())


def revive(connection: Connection, lane: TaskLane, failed_before: float) -> int:
    """Give failed tasks new attempts, from the cursors they had reached."""
    failed = tasks.update().where(
        *_in(lane), tasks.c.state == TaskState.FAILED.value, tasks.c.due_at < failed_before
    )
    return connection.execute(
        failed.values(state=TaskState.WAITING.value, attempts=0, due_at=0)
    ).rowcount


def count_tasks(
    connection: Connection, dataset: str, job: str, lane: TaskLane | None = None
) -> dict[TaskState, int]:
    where = _in(lane) if lane else _job(dataset, job)
    query = sa.select(tasks.c.state, sa.func.count()).where(*where)
    found = dict(connection.execute(query.group_by(tasks.c.state)).all())
    return {state: found.get(state, 0) for state in TaskState}


def _job(dataset: str, job: str) -> list[Any]:
    return [tasks.c.dataset == dataset, tasks.c.job == job]


def _in(lane: TaskLane) -> list[Any]:
    return [tasks.c[name] == value for name, value in lane._asdict().items()]
