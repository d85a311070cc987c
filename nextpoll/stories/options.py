"""The options of grouping a dataset's posts into stories."""

from typing import Annotated, Any

from pydantic import Field

from nextpoll.options import Flag, Options
from nextpoll.settings import GroupingSettings


class StoryOptions(Options):
    """These override the settings of the same names, for one dataset."""

    method: Annotated[str | None, Flag(metavar="adaptive|published")] = Field(
        default=None, description="adaptive (the default) or published (Huang and Lu, 2015)."
    )
    mode: Annotated[str | None, Flag(metavar="partial|full|bundle-limit")] = Field(
        default=None, description="partial (the default), full or bundle-limit."
    )
    pool_size: int | None = Field(
        default=None, description="The stories kept in memory; 10000 unless given."
    )
    bundle_limit: int | None = Field(
        default=None, description="The most posts in a story. It selects bundle-limit mode."
    )
    strictness: float | None = Field(
        default=None, description="Above 1 for narrower stories, below 1 for wider ones."
    )
    rebuild: bool = Field(
        default=False, description="Forget the trees and earlier options, and group all posts."
    )

    def choices(self) -> dict[str, Any]:
        given = self.model_dump(include=set(GroupingSettings.model_fields), exclude_none=True)
        return {"mode": "bundle-limit", **given} if self.bundle_limit else given
