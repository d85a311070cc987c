"""Turns a user's file into plain bytes or text, whatever it is packed or encoded in."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from nextpoll.errors import NextpollError
from warehouse.reading import zstandard
from warehouse.reading.archives import open_member, zip_around
from warehouse.scratch import temporary_place

Warn = Callable[[str], None]

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_PACKING_RATIO = 500  # Tables pack by 3 to 30.
MAX_TEXT_CHARACTERS = 256 * 2**20
_BLOCK_BYTES = 2**22
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY_ENCODINGS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"]
_LEGACY_ENCODINGS += ["cp932", "gb18030", "cp949", "cp950"]


def ignore(_message: str) -> None:
    """Do nothing, as the ``Warn`` of callers that have nobody to tell."""


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open the file's content, seekable. Pipes and packed files go through a temporary file."""
    with ExitStack() as stack:
        with explaining(path):
            if archive := zip_around(path):
                member, size = stack.enter_context(open_member(archive, path))
                file = stack.enter_context(_copy(member, path, _unpacked_limit(size)))
            else:
                file = stack.enter_context(path.open("rb"))
            if not file.seekable():
                file = stack.enter_context(_copy(file, path, MAX_UNPACKED_BYTES))
            limit = _unpacked_limit(file.seek(0, io.SEEK_END))
            if zstandard.MAGIC.match(start_of(file, 4)):
                file = stack.enter_context(zstandard.unpacking(file, path))
            elif packed := _packed_content(file, path):
                file = stack.enter_context(_copy(stack.enter_context(packed), path, limit))
        if start_of(file, 262).endswith(b"ustar"):
            raise NextpollError(f"{path} is a tar archive. Unpack it, and name the folder or file.")
        yield file


def _unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, 2**26 + packed_bytes * MAX_PACKING_RATIO)


def start_of(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start


def _packed_content(file: IO[bytes], path: Path) -> IO[bytes] | None:
    start = start_of(file, 8)
    for magic, unpack in _UNPACKERS.items():
        if start.startswith(magic):
            content: IO[bytes] = unpack(file)
            return content
    if not start.startswith(b"PK\x03\x04"):
        return None
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
    if "[Content_Types].xml" in names or "mimetype" in names:  # A workbook.
        return None
    if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
        raise NextpollError(
            f"{path} holds several files or has a password. Unpack it, and name the files to read."
        )
    return archive.open(names[0])


@contextmanager
def _copy(source: IO[bytes], path: Path, limit: int) -> Iterator[IO[bytes]]:
    def blocks() -> Iterator[bytes]:
        with explaining(path):
            while block := source.read(_BLOCK_BYTES):
                yield block

    with temporary_place(), tempfile.TemporaryFile() as copy:
        for block in blocks():
            copy.write(block)
            if copy.tell() > limit:
                raise NextpollError(
                    f"{path} unpacks to more than {limit // 2**20:,} MB. Unpack it yourself."
                )
        copy.flush()
        yield copy


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn the errors of reading and unpacking a file into the user's mistake."""
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile):
        raise NextpollError(f"{path} is damaged or cut short. Copy it again.") from None
    except (NotImplementedError, UnicodeDecodeError):
        raise NextpollError(f"{path} is packed in an unusual way. Unpack it yourself.") from None
    except OSError as error:
        cause = error.strerror or error
        raise NextpollError(f"Cannot read {path}: {cause}. Check the file's name.") from None


def as_text(file: IO[bytes], path: Path, encoding: str | None, warn: Warn) -> IO[str]:
    """Decode a file, leaving its line ends as they are. Broken bytes become U+FFFD."""
    encoding = encoding or _encoding_of(file, path, warn)
    file.seek(0)
    try:
        marked = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        return io.TextIOWrapper(file, marked, errors="replace", newline="")
    except LookupError:
        raise NextpollError(
            f"{encoding!r} is not an encoding. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None


def read_text(path: Path, warn: Warn = ignore) -> str:
    """Read a whole text file, with ``\\n`` for every kind of line end."""
    with open_unpacked(path) as file:
        return whole_text(as_text(file, path, None, warn), path)


def whole_text(text: IO[str], path: Path) -> str:
    content = text.read(MAX_TEXT_CHARACTERS)
    if text.read(1):
        raise NextpollError(f"{path} is over {MAX_TEXT_CHARACTERS // 2**20} MB. Split it.")
    return content.replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(file: IO[bytes], path: Path, warn: Warn) -> str:
    start = start_of(file, 4096)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 32 or b"%PDF" in start[:4]:
        raise NextpollError(f"{path} is not text, a workbook or Parquet. Save it as CSV.")
    sample = _first_block_outside_utf8(file)
    if sample is None:
        return "utf-8"
    decoded = sample.decode(errors="replace")
    broken = decoded.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f]", decoded)) - broken > 2 * broken:
        warn(f"{path} has bytes that are not UTF-8; they were read as \ufffd.")
        return "utf-8"
    encoding = _legacy_encoding(sample)
    warn(
        f"{path} is not UTF-8 and was read as {encoding}. If letters look wrong, save it as UTF-8."
    )
    return encoding


def _first_block_outside_utf8(file: IO[bytes]) -> bytes | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    while block := file.read(_BLOCK_BYTES):
        try:
            decoder.decode(block, final=len(block) < _BLOCK_BYTES)
        except UnicodeDecodeError:
            return block
    return None


def _legacy_encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    words = b" ".join([word for word in re.split(rb'[\s,;"]', sample) if not word.isascii()][:5000])
    # A few accents are too little for statistics, and Western European is the likeliest.
    western = not re.search(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|\w[\xb3\xb9\xbf]\w", words)
    if western and len(words) < 2000:
        return "cp1252"
    guess = from_bytes(words, cp_isolation=_LEGACY_ENCODINGS).best()
    return guess.encoding if guess else "cp1252"
