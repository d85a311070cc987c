"""Finds the files that a user names, from the command line and from the UI alike."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from nextpoll.errors import NextpollError
from nextpoll.options import Flag

FOLDER_VARIABLE = "NEXTPOLL_STARTED_IN"


def users_folder() -> Path:
    """Return the folder that nextpoll was started in. The UI's runs have another as their own."""
    return Path(os.environ.get(FOLDER_VARIABLE) or Path.cwd())


def _whole_path(text: str) -> str:
    given = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    path = users_folder() / given
    if FOLDER_VARIABLE in os.environ and not path.exists():
        start = "" if given.is_absolute() else f" A relative path starts from {users_folder()}."
        raise NextpollError(
            f"There is no file {path} on the machine that runs nextpoll.{start} "
            "Check the path, or copy the file there."
        )
    return str(path)


# The type of an option that names a file to read. It holds the whole path.
InputFile = Annotated[str, AfterValidator(_whole_path), Flag(metavar="FILE")]
