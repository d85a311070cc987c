"""Checks the names of datasets, crawls, sites and topics."""

import re

from nextpoll.errors import NextpollError

DEFAULT_NAME = "default"

# A name becomes a folder and a Dagster partition key, which rules out "/", "|", "," and "...".
_NAME = re.compile(r"(?!.*\.\.)\w[\w.-]{0,79}")


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def checked_name(name: str) -> str:
    if not is_name(name):
        raise NextpollError(
            f"{name!r} cannot be a name. Use up to 80 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name
