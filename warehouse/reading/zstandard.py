"""Reads a Zstandard file where it lies, since a dump unpacks to more than most disks can spare."""

import io
import re
import sys
from pathlib import Path
from typing import IO, Any

from nextpoll.errors import NextpollError

MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
MAX_PACKING_RATIO = 5000
_LARGEST_WINDOW_BITS = 31  # Reddit's dumps need all of these 2 GB.


class _Unpacking(io.RawIOBase):
    """Gives the content, and unpacks it again from its start to go back."""

    def __init__(self, packed: IO[bytes], path: Path) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        self._limit = 2**26 + packed.seek(0, io.SEEK_END) * MAX_PACKING_RATIO
        packed.seek(0)
        options: Any = {zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW_BITS}
        self._content, self._path = zstd.ZstdFile(packed, options=options), path
        self._faults = (EOFError, zstd.ZstdError)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._content.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._content.readinto(buffer)
        except self._faults:
            raise NextpollError(f"{self._path} is damaged or cut short. Copy it again.") from None
        if self._content.tell() > self._limit:
            megabytes = self._limit // 2**20
            raise NextpollError(
                f"{self._path} unpacks to more than {megabytes:,} MB. Unpack it yourself."
            )
        return size

    def close(self) -> None:
        self._content.close()
        super().close()


def unpacking(packed: IO[bytes], path: Path) -> IO[bytes]:
    return io.BufferedReader(_Unpacking(packed, path), 2**20)
