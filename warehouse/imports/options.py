"""The options of an import."""

from typing import Annotated

from pydantic import Field

from nextpoll.options import LAUNCHPAD_ONLY, Flag, Options
from warehouse.paths import InputFile

_Column = Annotated[str | None, Flag(metavar="COLUMN")]


class ImportOptions(Options):
    """How to read a post file where its content does not say."""

    timezone: str | None = Field(
        default=None,
        description="The zone of times that state none: Europe/Berlin, +05:30. Default: UTC.",
    )
    date_format: str | None = Field(
        default=None,
        description="day-first, month-first, epoch, excel, or a pattern such as '%d/%m/%Y %H:%M'.",
    )
    repeated_hour: str | None = Field(
        default=None, description="first or second: which is meant in the hour when clocks go back."
    )
    feed: str | None = Field(default=None, description="Put every row in this one feed.")
    feed_column: _Column = Field(default=None, description="The column that names the feed.")
    time_column: _Column = Field(
        default=None, description="The column with the time of publication."
    )
    id_column: _Column = Field(
        default=None,
        description="The column with the post's id; 'none' derives ids from time and text.",
    )
    text_column: _Column = Field(default=None, description="The column with the post's text.")
    encoding: str | None = Field(default=None, description="Such as cp1252. Default: recognise it.")

    def chosen_columns(self) -> list[str]:
        chosen = (self.feed_column, self.time_column, self.id_column, self.text_column)
        return [name for name in chosen if name]


class FileOptions(ImportOptions):
    """The files to import, and how to read them."""

    files: Annotated[list[InputFile], LAUNCHPAD_ONLY] = Field(
        default=[],
        description="Files of posts, on the machine that runs nextpoll. A relative path starts "
        "from the folder where 'nextpoll ui' was started.",
    )


class SourceOptions(FileOptions):
    """What to import: files, or the built-in sample."""

    sample: bool = Field(
        default=False, description="Import the built-in sample of real message times."
    )
