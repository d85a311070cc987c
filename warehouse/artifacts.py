"""Files that can be recomputed: Parquet tables and models, on any fsspec file system."""

import copy
import io
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
import polars as pl
from fsspec.implementations.local import LocalFileSystem

from nextpoll.errors import NextpollError
from warehouse.pieces import open_parquet, parquet_pieces, release_memory
from warehouse.scratch import (
    PARTIAL,
    link_whole,
    partial_name,
    remove_abandoned,
    scratch_folder,
    whole_file,
)

Tags = dict[str, Any]

_TAGS_KEY = "nextpoll"


class DamagedArtifactError(NextpollError):
    """A file among the artifacts is there, but cannot be read as what it should be."""


class Artifacts:
    """A folder of files that a reader sees whole or not at all. Paths are relative, with ``/``."""

    def __init__(self, url: str) -> None:
        self._tidied = False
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

    def within(self, folder: str) -> "Artifacts":
        inner = copy.copy(self)
        inner._root, inner._tidied = self._full(folder), False
        return inner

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
        with self._writing(path) as file:
            file.write(content)

    @contextmanager
    def _writing(self, path: str) -> Iterator[IO[bytes]]:
        target = self._full(path)
        open_whole = self._local if isinstance(self._files, LocalFileSystem) else self._uploaded
        try:
            with open_whole(target) as file:
                yield file
        except OSError as error:
            raise NextpollError(
                f"Cannot write {target}: {error.strerror or error}. "
                "Check that the place exists, is yours to write to, and has room."
            ) from None

    def _local(self, target: str) -> AbstractContextManager[IO[bytes]]:
        if not self._tidied:
            self._tidied = True
            remove_abandoned(Path(self._root).rglob(f"*{PARTIAL}"))
        return whole_file(Path(target))

    @contextmanager
    def _uploaded(self, target: str) -> Iterator[IO[bytes]]:
        with scratch_folder("upload") as folder:
            with (folder / "file").open("wb") as file:
                yield file
            if "s3" in self._files.protocol:
                self._files.put_file(file.name, target)  # An upload is atomic already.
                return
            self._files.makedirs(target.rpartition("/")[0], exist_ok=True)
            partial = partial_name(target)
            self._files.put_file(file.name, partial)
            self._files.mv(partial, target)

    def link(self, source: str, target: str) -> None:
        """Give a file a second name, which takes no room where the file system allows that."""
        if isinstance(self._files, LocalFileSystem):
            with suppress(OSError):
                link_whole(Path(self._full(source)), Path(self._full(target)))
                return
        self._copy(source, self, target)

    def _copy(self, source: str, other: "Artifacts", target: str) -> None:
        with self._files.open(self._full(source), "rb") as file, other._writing(target) as written:
            shutil.copyfileobj(file, written)

    def copy_to(self, other: "Artifacts") -> int:
        """Copy every whole file, and count them."""
        paths = [found.removeprefix(f"{self._root}/") for found in self._files.find(self._root)]
        whole = [path for path in paths if not path.endswith(".partial")]
        for path in whole:
            self._copy(path, other, path)
        return len(whole)

    def write_table(self, path: str, table: pl.DataFrame, tags: Mapping[str, Any]) -> None:
        """Write a table with ``tags``, which say where it came from and travel inside the file."""
        buffer = io.BytesIO()
        table.write_parquet(buffer, metadata={_TAGS_KEY: json.dumps(tags, sort_keys=True)})
        self.write_bytes(path, buffer.getvalue())

    def write_pieces(
        self, path: str, table: Iterable[pl.DataFrame], tags: Callable[[], Mapping[str, Any]]
    ) -> None:
        """Write a table from one or more pieces. ``tags`` is called after the last of them."""
        from pyarrow.parquet import ParquetWriter

        # Dictionaries of ids and times, which seldom repeat, make a file slower and larger.
        options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
        with self._writing(path) as file, ExitStack() as stack:
            writer: Any = None
            for rows in map(pl.DataFrame.to_arrow, table):
                writer = writer or stack.enter_context(ParquetWriter(file, rows.schema, **options))
                writer.write_table(rows)
            writer.add_key_value_metadata({_TAGS_KEY: json.dumps(tags(), sort_keys=True)})
        release_memory()

    @contextmanager
    def parsing(self, path: str) -> Iterator[None]:
        """Blame the file for whatever goes wrong while its content is taken apart."""
        try:
            yield
        except (NextpollError, FileNotFoundError, MemoryError):
            raise
        # Each format has errors of its own, and a panic of Polars' is not even an Exception.
        except (Exception, pl.exceptions.PanicException) as error:
            if isinstance(error, OSError) and error.errno:
                raise DamagedArtifactError(
                    f"Cannot read {self._full(path)}: {error.strerror}. Check that file."
                ) from None
            raise DamagedArtifactError(
                f"{self._full(path)} is damaged or cut short. Delete it, and repeat what made it: "
                "for a study or its plan, that is 'nextpoll run'."
            ) from None

    def read_table(self, path: str) -> pl.DataFrame:
        return self.read_tagged_table(path)[0]

    def read_tagged_table(self, path: str) -> tuple[pl.DataFrame, Tags]:
        """Read a table and its tags from one version of the file, even while it is replaced."""
        content = self.read_bytes(path)
        with self.parsing(path):
            tags = pl.read_parquet_metadata(io.BytesIO(content))[_TAGS_KEY]
            return pl.read_parquet(content), json.loads(tags)

    def read_tagged_columns(self, path: str, columns: list[str]) -> tuple[pl.DataFrame, Tags]:
        """Read those of the columns that a table has, without loading the rest of its file."""
        with self._large_table(path) as (parquet, tags):
            columns = [name for name in columns if name in parquet.schema_arrow.names]
            return pl.DataFrame(parquet.read(columns)).select(columns), tags

    def read_pieces(
        self, path: str, columns: list[str], most_bytes: int
    ) -> Iterator[tuple[pl.DataFrame, Tags]]:
        """Read some columns of a table a piece at a time, each with the table's tags."""
        with self._large_table(path) as (parquet, tags):
            for piece in parquet_pieces(parquet, columns, most_bytes):
                yield pl.DataFrame(piece).select(columns), tags

    @contextmanager
    def _large_table(self, path: str) -> Iterator[tuple[Any, Tags]]:
        with self.parsing(path), self._files.open(self._full(path), "rb") as file:
            parquet = open_parquet(file)
            yield parquet, json.loads(parquet.metadata.metadata[_TAGS_KEY.encode()])
        release_memory()
