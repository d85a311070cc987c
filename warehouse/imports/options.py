"""How to read a post file where its content does not say. Each field is also a command option."""

from pydantic import BaseModel, ConfigDict, Field

from warehouse.import_help import IMPORT_HELP


class ImportOptions(BaseModel):
    model_config = ConfigDict(frozen=True)

    timezone: str | None = Field(default=None, description=IMPORT_HELP["timezone"])
    date_format: str | None = Field(default=None, description=IMPORT_HELP["date_format"])
    repeated_hour: str | None = Field(default=None, description=IMPORT_HELP["repeated_hour"])
    feed: str | None = Field(default=None, description=IMPORT_HELP["feed"])
    feed_column: str | None = Field(default=None, description=IMPORT_HELP["feed_column"])
    time_column: str | None = Field(default=None, description=IMPORT_HELP["time_column"])
    id_column: str | None = Field(default=None, description=IMPORT_HELP["id_column"])
    text_column: str | None = Field(default=None, description=IMPORT_HELP["text_column"])
    encoding: str | None = Field(default=None, description=IMPORT_HELP["encoding"])
