"""The options of grouping a dataset's posts into stories."""

from typing import Annotated, Any

from pydantic import Field

from nextpoll.options import Flag, Options
from nextpoll.settings import GroupingSettings


class StoryOptions(Options):
    """These override the settings of the same names, for one dataset."""

    method: Annotated[str | None, Flag(metavar="adaptive|semantic|published")] = Field(
        default=None,
        description="adaptive (the default), semantic (with a sentence model, which it downloads) "
        "or published (Huang and Lu, 2015).",
    )
    model: Annotated[str | None, Flag(metavar="NAME|FOLDER")] = Field(
        default=None,
        description="An ONNX sentence model on the Hugging Face hub or in a folder; "
        "Xenova/all-MiniLM-L6-v2 unless given. It selects the semantic method.",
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
        default=False, description="Forget earlier options, and group all posts again."
    )

    def choices(self) -> dict[str, Any]:
        given = self.model_dump(include=set(GroupingSettings.model_fields), exclude_none=True)
        mode = {"mode": "bundle-limit"} if self.bundle_limit else {}
        return mode | ({"method": "semantic"} if self.model else {}) | given
