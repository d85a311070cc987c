"""Where the search index is kept on this machine."""

import shutil
from pathlib import Path

from filelock import FileLock

from nextpoll.names import checked_name
from warehouse.workspace import Workspace

INDEX_FOLDER = "story-index"


def index_folder(workspace: Workspace, dataset: str) -> Path:
    return workspace.home / INDEX_FOLDER / checked_name(dataset)


def remove_index_files(workspace: Workspace, dataset: str) -> None:
    """Take the words of deleted or blanked posts off this machine's disk at once."""
    folder = index_folder(workspace, dataset)
    if folder.exists():
        with FileLock(f"{folder}+lock"):
            shutil.rmtree(folder, ignore_errors=True)
