"""What a user can tell a job, declared once for the command line, the launchpad and the logic.

A command takes a model's fields as flags through ``pipelines.cli.derived``. An asset takes them as
settings through ``class Config(dg.Config, TheOptions)``. A model's module imports little, since
its command's ``--help`` loads it.
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


@dataclass(frozen=True)
class Flag:
    """How a field shows on the command line, where its name and type do not say it all."""

    name: str | None = None
    metavar: str | None = None
    offered: bool = True


LAUNCHPAD_ONLY = Flag(offered=False)


class Options(BaseModel):
    """The base of all options. A field's description is its help, and its bounds are checked."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class FetchOptions(Options):
    """What every job that fetches can be told."""

    delay: Annotated[float | None, Flag(metavar="SECONDS")] = Field(
        default=None,
        ge=0,
        description="Seconds between requests to one server; 0 also allows eight at once. "
        "By default 1, or delay_seconds under [fetching] in nextpoll.toml.",
    )
    allow_private: Annotated[list[str], Flag(metavar="HOST|CIDR")] = Field(
        default=[],
        description="Hosts or networks (CIDR) with private addresses that may be fetched, "
        "beyond the hosts that you named.",
    )
