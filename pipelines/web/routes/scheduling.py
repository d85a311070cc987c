"""The scheduler, for programs that do their own polling."""

import time
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from nextpoll.errors import NextpollError
from nextpoll.ids import LONGEST_ID_BYTES
from nextpoll.names import checked_name
from nextpoll.times import MINUTE, iso
from pipelines.web.pages import WorkspaceParam
from warehouse.database import storable
from warehouse.workspace import Workspace

if TYPE_CHECKING:
    from nextpoll.polling.terms import PollingTerms

router = APIRouter()

_PATH = "/datasets/{name}/schedule"
_MOST_DATES = 100_000


class Observation(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    feed_id: str
    polled_at: AwareDatetime
    published_at: list[AwareDatetime | None] = Field(default=[], max_length=_MOST_DATES)
    weight: float | None = None
    longest_seconds: int | None = Field(default=None, ge=0, le=10**9)
    window: int | None = None


@router.post(_PATH)
def observe(name: str, poll: Observation, workspace: WorkspaceParam) -> dict[str, str]:
    from warehouse.scheduling import scheduler_for

    feed_id, terms = _checked_id(poll.feed_id), _terms_of(workspace, name)
    longest = None if poll.longest_seconds is None else timedelta(seconds=poll.longest_seconds)
    with (
        workspace.database.write() as connection,
        scheduler_for(connection, name, feed_id, terms) as scheduler,
    ):
        scheduler.add(feed_id, weight=poll.weight, longest=longest, window=poll.window)
        next_poll_at = scheduler.observe(feed_id, poll.polled_at, poll.published_at)
    return {"next_poll_at": iso(next_poll_at.timestamp())}


@router.delete(_PATH)
def remove(name: str, feed_id: Annotated[str, Query()], workspace: WorkspaceParam) -> Response:
    from warehouse.scheduling import scheduler_for

    feed_id, terms = _checked_id(feed_id), _terms_of(workspace, name)
    with (
        workspace.database.write() as connection,
        scheduler_for(connection, name, feed_id, terms) as scheduler,
    ):
        scheduler.remove(feed_id)
    return Response(status_code=204)


def _checked_id(feed_id: str) -> str:
    if storable(feed_id) != feed_id or not 0 < len(feed_id.encode()) <= LONGEST_ID_BYTES:
        raise NextpollError(
            f"The feed_id cannot be stored. Give text of 1 to {LONGEST_ID_BYTES:,} bytes."
        )
    return feed_id


def _terms_of(workspace: Workspace, dataset: str) -> "PollingTerms":
    return _terms_during(workspace, checked_name(dataset), int(time.time()) // MINUTE)


@lru_cache(maxsize=16)
def _terms_during(workspace: Workspace, dataset: str, _minute: int) -> "PollingTerms":
    """Read the plan and the settings, and compile, which must not happen inside a transaction."""
    from nextpoll.polling.terms import PollingTerms
    from nextpoll.scheduling.memory import compile_step
    from nextpoll.scheduling.plan import DEFAULT_POLICY
    from warehouse.study.plans import read_plan

    terms = PollingTerms(read_plan(workspace.artifacts, dataset), workspace.config.polling)
    compile_step(terms.named(DEFAULT_POLICY))
    return terms
