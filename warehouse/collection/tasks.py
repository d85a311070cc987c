"""The durable queue of searching and collecting. A task is a walk through pages."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from warehouse.database import Connection, insert_rows, storable
from warehouse.tables.collection import tasks

_KEYS_PER_STATEMENT = 500


class State(StrEnum):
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
    """``name`` is unique in its lane. The lowest ``priority`` goes first, then the oldest."""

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
_WAITING = tasks.c.state == State.WAITING.value


def add_tasks(connection: Connection, new: Iterable[tuple[TaskLane, NewTask]]) -> None:
    """A task whose name is taken is dropped."""
    names = [field.name for field in fields(NewTask)]
    rows = [
        (*lane, *(getattr(task, name) for name in names), State.WAITING.value, 0, 0)
        for lane, task in new
    ]
    insert_rows(connection, tasks, [*TaskLane._fields, *names, "state", "due_at", "attempts"], rows)


def job_tasks(connection: Connection, dataset: str, job: str) -> list[tuple[TaskLane, Task]]:
    query = sa.select(tasks.c.platform, tasks.c.server, *_TASK_COLUMNS).where(*_job(dataset, job))
    return [
        (TaskLane(dataset, job, platform, server), Task(*values))
        for platform, server, *values in connection.execute(query)
    ]


def remove_tasks(connection: Connection, keys: Sequence[int]) -> None:
    for start in range(0, len(keys), _KEYS_PER_STATEMENT):
        chunk = keys[start : start + _KEYS_PER_STATEMENT]
        connection.execute(tasks.delete().where(tasks.c.key.in_(chunk)))


def open_lanes(connection: Connection, dataset: str, job: str) -> list[TaskLane]:
    query = sa.select(tasks.c.platform, tasks.c.server).where(*_job(dataset, job), _WAITING)
    return sorted(TaskLane(dataset, job, *row) for row in connection.execute(query.distinct()))


def claim(
    connection: Connection,
    lane: TaskLane,
    holder: str,
    now: float,
    lease_seconds: float,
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
    lease = {"holder": holder, "due_at": now + lease_seconds}
    connection.execute(tasks.update().where(tasks.c.key == row.key).values(lease))
    return Task(*row)


def is_held(connection: Connection, key: int, holder: str) -> bool:
    """False if the task has passed to another worker or is gone. If true, it stays so."""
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


def holders(connection: Connection, lane: TaskLane) -> list[str]:
    held = sa.select(tasks.c.holder).where(*_in(lane), _WAITING, tasks.c.holder.is_not(None))
    return list(connection.scalars(held.distinct()))


def release(connection: Connection, lane: TaskLane, holder: str) -> None:
    held = tasks.update().where(*_in(lane), _WAITING, tasks.c.holder == holder)
    connection.execute(held.values(holder=None, due_at=0))


def next_due(connection: Connection, lane: TaskLane) -> dict[str, float]:
    """By kind, for the kinds that have waiting tasks."""
    query = sa.select(tasks.c.kind, sa.func.min(tasks.c.due_at)).where(*_in(lane), _WAITING)
    return dict(connection.execute(query.group_by(tasks.c.kind)).all())


def revive(connection: Connection, lane: TaskLane, failed_before: float) -> int:
    """Give failed tasks new attempts, from the cursors they had reached."""
    failed = tasks.update().where(
        *_in(lane), tasks.c.state == State.FAILED.value, tasks.c.due_at < failed_before
    )
    return connection.execute(failed.values(state=State.WAITING.value, attempts=0)).rowcount


def count_tasks(
    connection: Connection, dataset: str, job: str, lane: TaskLane | None = None
) -> dict[State, int]:
    where = _in(lane) if lane else _job(dataset, job)
    query = sa.select(tasks.c.state, sa.func.count()).where(*where)
    found = dict(connection.execute(query.group_by(tasks.c.state)).all())
    return {state: found.get(state, 0) for state in State}


def _job(dataset: str, job: str) -> list[Any]:
    return [tasks.c.dataset == dataset, tasks.c.job == job]


def _in(lane: TaskLane) -> list[Any]:
    return [tasks.c[name] == value for name, value in lane._asdict().items()]
