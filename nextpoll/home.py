"""Where the workspace is, and what its ``nextpoll.toml`` says."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from nextpoll.errors import NextpollError

if TYPE_CHECKING:
    from nextpoll.settings import Settings

SETTINGS_FILE = "nextpoll.toml"
WAREHOUSE_FILE = "warehouse.sqlite"
REPORTS_FOLDER = "reports"


def home_folder() -> Path:
    return Path(os.environ.get("NEXTPOLL_HOME") or ".nextpoll").expanduser().resolve()


def settings_in(home: Path) -> "Settings":
    """Read the optional ``nextpoll.toml``, as it is at this moment."""
    from nextpoll.settings import parse_settings

    path = home / SETTINGS_FILE
    try:
        return parse_settings(path.read_bytes(), str(path))
    except FileNotFoundError:
        return parse_settings(b"", str(path))
    except OSError as error:
        raise NextpollError(
            f"Cannot read {path}: {error.strerror}. Make it a readable file, or remove it."
        ) from error
