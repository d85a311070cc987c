"""Files that can be recomputed: Parquet tables and models, on any fsspec file system."""

import io
import json
import uuid
from collections.abc import Mapping
from typing import Any

import fsspec
import polars as pl
from fsspec.implementations.local import LocalFileSystem

_TAGS_KEY = "nextpoll"


class Artifacts:
    """Paths are relative and use ``/``. A reader sees a whole file or none."""

    def __init__(self, url: str) -> None:
        self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)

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
        target = self._full(path)
        if not isinstance(self._files, LocalFileSystem) and "s3" in self._files.protocol:
            self._files.pipe_file(target, content)  # An upload is atomic already.
            return
        self._files.makedirs(target.rpartition("/")[0], exist_ok=True)
        partial = f"{target}.{uuid.uuid4().hex}.partial"
        self._files.pipe_file(partial, content)
        self._files.mv(partial, target)

    def write_table(self, path: str, table: pl.DataFrame, tags: Mapping[str, Any]) -> None:
        """``tags`` say where the table came from, and travel inside the file."""
        buffer = io.BytesIO()
        table.write_parquet(buffer, metadata={_TAGS_KEY: json.dumps(tags, sort_keys=True)})
        self.write_bytes(path, buffer.getvalue())

    def read_table(self, path: str, columns: list[str] | None = None) -> pl.DataFrame:
        with self._files.open(self._full(path), "rb") as file:
            return pl.read_parquet(file, columns=columns)

    def read_tags(self, path: str) -> dict[str, Any]:
        with self._files.open(self._full(path), "rb") as file:
            return dict(json.loads(pl.read_parquet_metadata(file)[_TAGS_KEY]))

    def read_tagged_table(self, path: str) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Both from one version of the file, even while it is being replaced."""
        content = self.read_bytes(path)
        tags = pl.read_parquet_metadata(io.BytesIO(content))[_TAGS_KEY]
        return pl.read_parquet(content), json.loads(tags)
