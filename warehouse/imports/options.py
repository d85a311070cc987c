"""How to read a post file where its content does not say. Each field is also a command option."""

from pydantic import BaseModel, ConfigDict, Field


class ImportOptions(BaseModel):
    model_config = ConfigDict(frozen=True)

    timezone: str | None = Field(
        None, description="The zone of times that state none: Europe/Berlin, +05:30. Default: UTC."
    )
    date_format: str | None = Field(
        None,
        description="day-first, month-first, epoch, excel, or a pattern such as '%d/%m/%Y %H:%M'.",
    )
    repeated_hour: str | None = Field(
        None, description="first or second: which is meant in the hour when clocks go back."
    )
    feed: str | None = Field(None, description="Put every row in this one feed.")
    feed_column: str | None = Field(None, description="The column that names the feed.")
    time_column: str | None = Field(None, description="The column with the time of publication.")
    id_column: str | None = Field(
        None, description="The column with the post's id; 'none' derives ids from time and text."
    )
    text_column: str | None = Field(None, description="The column with the post's text.")
    encoding: str | None = Field(None, description="Such as cp1252. Default: recognise it.")
