"""Files that can be recomputed: Parquet tables and models, on any fsspec file system."""

import io
import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import fsspec
import polars as pl
from fsspec.implementations.local import LocalFileSystem

from nextpoll.errors import NextpollError

_TAGS_KEY = "nextpoll"


class Artifacts:
    """Paths are relative and use ``/``. A reader sees a whole file or none."""

    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)
            if not isinstance(self._files, LocalFileSystem):
                with suppress(FileNotFoundError):
                    self._files.info(self._full("any"))
        except ImportError:
            raise NextpollError(
                "NEXTPOLL_ARTIFACTS_URL needs a package that is not installed. "
                "For s3://, install nextpoll's 'scale' extra."
            ) from None
        except Exception as error:  # Each kind of storage has errors of its own.
            raise NextpollError(
                f"Cannot reach the artifacts: {error}. "
                "Check NEXTPOLL_ARTIFACTS_URL and the storage's credentials."
            ) from None

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    def exists(self, path: str) -> bool:
        return bool(self._files.exists(self._full(path)))

    def names(self, folder: str) -> list[str]:
        if not self.exists(folder):
            return []
        found = self._files.ls(self._full(folder), detail=False)
        return sorted(path.rstrip("/").rpartition("/")[2] for path in found)

    def remove(self, path: str) -> None:
        if self.exists(path):
            self._files.rm(self._full(path), recursive=True)

    def read_bytes(self, path: str) -> bytes:
        return bytes(self._files.cat_file(self._full(path)))

    def write_bytes(self, path: str, content: bytes) -> None:
        try:
            self._write(self._full(path), content)
        except OSError as error:
            raise NextpollError(
                f"Cannot write {self._full(path)}: {error.strerror or error}. "
                "Check that the place exists, is yours to write to, and has room."
            ) from None

    def _write(self, target: str, content: bytes) -> None:
        if "s3" in self._files.protocol:
            self._files.pipe_file(target, content)  # An upload is atomic already.
            return
        self._files.makedirs(target.rpartition("/")[0], exist_ok=True)
        partial = f"{target}.{uuid.uuid4().hex}.partial"
        self._files.pipe_file(partial, content)
        self._files.mv(partial, target)

    def copy_to(self, other: "Artifacts") -> int:
        """Copy every whole file, and count them."""
        paths = [found.removeprefix(f"{self._root}/") for found in self._files.find(self._root)]
        whole = [path for path in paths if not path.endswith(".partial")]
        for path in whole:
            other.write_bytes(path, self.read_bytes(path))
        return len(whole)

    def write_table(self, path: str, table: pl.DataFrame, tags: Mapping[str, Any]) -> None:
        """``tags`` say where the table came from, and travel inside the file."""
        buffer = io.BytesIO()
        table.write_parquet(buffer, metadata={_TAGS_KEY: json.dumps(tags, sort_keys=True)})
        self.write_bytes(path, buffer.getvalue())

    def read_table(self, path: str, columns: list[str] | None = None) -> pl.DataFrame:
        with self._files.open(self._full(path), "rb") as file:
            return pl.read_parquet(file, columns=columns)

    def read_tagged_table(self, path: str) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Both from one version of the file, even while it is being replaced."""
        content = self.read_bytes(path)
        tags = pl.read_parquet_metadata(io.BytesIO(content))[_TAGS_KEY]
        return pl.read_parquet(content), json.loads(tags)
