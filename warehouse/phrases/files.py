"""A site's index as files, for any web server to deliver."""

import re
from pathlib import Path

from nextpoll.errors import NextpollError
from nextpoll.phrases.delivery import PAGE_ID, SCRIPT_NAME, marker_script
from warehouse.artifacts import Artifacts
from warehouse.database import Connection
from warehouse.phrases.lookup import page_indexes
from warehouse.phrases.sites import Site


def export_site(connection: Connection, site: Site, folder: Path) -> int:
    """Bring ``folder`` up to date, and count its pages. Unchanged files keep their times."""
    files = Artifacts(str(folder.resolve()))

    def write(path: str, content: bytes) -> None:
        if not files.exists(path) or files.read_bytes(path) != content:
            files.write_bytes(path, content)

    written = set()
    try:
        write(SCRIPT_NAME, marker_script(site.url, site.page_origins))
        for page_id, index in page_indexes(connection, site):
            write(f"pages/{page_id}.json", index)
            written.add(f"{page_id}.json")
        for name in set(files.names("pages")) - written:
            if re.fullmatch(rf"{PAGE_ID}\.json", name):
                files.remove(f"pages/{name}")
    except OSError as error:
        raise NextpollError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from None
    return len(written)
