"""One file's bytes, whatever it is called by now."""

import io
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from msgspec import Struct

from monitor.sources.text import DECOMPRESSION_ERRORS, ZSTD, decompressed
from monitor.units import MIB

# Known by name, since a file that is only just being compressed has no content to tell by.
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

Identity = tuple[int, int]  # device and inode
Stamp = tuple[int, int]  # size, and time of the last write in nanoseconds


class Unreadable(Exception):
    """The file is no longer as the listing saw it."""


class Torn(Unreadable):
    """Its compression is not whole."""


class DirectoryEntry(Struct, frozen=True):
    """A file as a listing saw it."""

    path: str
    identity: Identity
    stamp: Stamp
    pattern: str = ""  # that it was found by
    matches: bool = False  # else it was found as a rotation of a file that does
    rotation_of: str | None = None


class Handle:
    """Opens the file for each read, unless it is held: then it stays readable, even if deleted."""

    def __init__(self, entry: DirectoryEntry) -> None:
        self.entry = entry
        self.is_compressed = entry.path.endswith(COMPRESSED)
        self._file: BinaryIO | None = None
        self._stream: Any = None
        self._recent = (0, b"")  # the last bytes that were decompressed, and their offset
        self._decompressed: tuple[Stamp, int | None] | None = None
        self._lock = threading.RLock()  # Parquet is read ahead by a thread

    def hold(self) -> None:
        with self._lock:
            self._file = self._file or self._open()

    def release(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = self._stream = None
            self._recent = (0, b"")

    def status(self) -> os.stat_result | None:
        """Only of a file that is held."""
        with self._lock:
            return os.fstat(self._file.fileno()) if self._file else None

    def read(self, offset: int, count: int) -> bytes:
        def read(stream: Any) -> Any:
            stream.seek(offset)
            return stream.read(count)

        return bytes(self._use(read))

    def read_on(self, offset: int, count: int, back: int) -> tuple[bytes, bytes]:
        """The `back` bytes before `offset`, and the `count` after it."""
        start = offset - back
        if not self.is_compressed:  # in one read, so that no truncation can come between the two
            data = self.read(start, back + count)
        else:  # going back in a compressed file means decompressing it from its start
            known, data = self._recent
            data = data[start - known :] if known <= start <= known + len(data) else b""
            data += self.read(start + len(data), max(back + count - len(data), 0))
            self._recent = (start, data) if start + len(data) < (self.length() or 0) else (0, b"")
        return data[:back], data[back : back + count]

    def length(self) -> int | None:
        """Of the content. None while its compression is not whole."""
        if not self.is_compressed:
            return self.entry.stamp[0]
        if self._decompressed is None or self._decompressed[0] != self.entry.stamp:
            length = None
            with suppress(Torn):
                length = self._use(lambda stream: stream.seek(0, os.SEEK_END)) or None
            self._decompressed = (self.entry.stamp, length)
        return self._decompressed[1]

    def _open(self) -> BinaryIO:
        try:
            file = open(self.entry.path, "rb", buffering=0)  # noqa: SIM115
        except (FileNotFoundError, PermissionError) as error:
            raise Unreadable from error
        status = os.fstat(file.fileno())
        if (status.st_dev, status.st_ino) != self.entry.identity:
            file.close()
            raise Unreadable
        return file

    def _use(self, action: Callable[[Any], Any]) -> Any:
        with self._lock:
            keep = self._file is not None
            self.hold()
            try:
                self._stream = self._stream or self._content()
                return action(self._stream)
            except DECOMPRESSION_ERRORS as error:
                if not self.is_compressed:
                    raise
                keep = False
                raise Torn from error
            finally:
                if not keep:
                    self.release()

    def _content(self) -> Any:
        assert self._file
        if not self.is_compressed:
            return self._file
        if (start := os.pread(self._file.fileno(), 4, 0)) == ZSTD:
            return _ZstdContent(self._file)
        if content := decompressed(self._file, start):
            return content
        raise EOFError


class _ZstdContent:
    """Seeks as a gzip file does, which pyarrow's stream cannot: by reading, from the start."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._rewind()

    def read(self, count: int) -> bytes:
        data: bytes = self._stream.read(count)
        self._offset += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        wanted = sys.maxsize if whence == os.SEEK_END else offset
        if wanted < self._offset:
            self._rewind()
        while self._offset < wanted and self.read(min(wanted - self._offset, MIB)):
            pass
        return self._offset

    def _rewind(self) -> None:
        self._file.seek(0)
        own = open(self._file.fileno(), "rb", 0, closefd=False)  # noqa: SIM115
        self._stream, self._offset = decompressed(own, ZSTD), 0  # which closes `own` as it goes


class SeekableFile(io.RawIOBase):
    """A handle as the file object that a library expects."""

    def __init__(self, handle: Handle, length: int) -> None:
        self._handle, self._length, self._offset = handle, length, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._length)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        if not 0 <= (left := self._length - self._offset) <= self._length:
            raise ValueError("an offset is outside the file")
        try:
            data = self._handle.read(self._offset, left if size < 0 else min(size, left))
        except OSError as error:  # which the library would report as damage, and not try again
            raise Unreadable from error
        self._offset += len(data)
        return data
