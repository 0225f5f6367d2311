"""A log's bytes as text: decompressed, in UTF-8, and with LF at the end of each line."""

import bz2
import codecs
import gzip
import json
import lzma
import zlib
from typing import Any, BinaryIO

import numpy as np
from msgspec import Struct

from monitor.arrays import Array, Ints
from monitor.units import format_size

NEWLINE = ord("\n")
ZSTD = b"\x28\xb5\x2f\xfd"
TORN = "torn_line", "the last line is cut short"
DECOMPRESSION_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)


def decompressed(file: BinaryIO, start: bytes) -> Any:
    """A stream of the file's content, or None if its `start` shows no compression."""
    if start.startswith(ZSTD):
        import pyarrow

        return pyarrow.CompressedInputStream(pyarrow.PythonFile(file, "r"), "zstd")
    openers: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zX": lzma.open}
    return next(
        (opener(file) for magic, opener in openers.items() if start.startswith(magic)), None
    )


class Encoding(Struct, frozen=True):
    """Decodes any run of whole lines on its own, so that reading can resume at a byte offset."""

    name: str = "utf-8"
    cr_ends_lines: bool = True  # a carriage return does so even with no LF after it

    @classmethod
    def of(cls, head: bytes, named: str | None = None) -> "Encoding":
        name = codecs.lookup(named or json.detect_encoding(head)).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):  # only the first line has the byte-order mark
            name += "-be" if head.startswith((codecs.BOM_UTF16_BE, b"\0")) else "-le"
        return cls(name)

    @property
    def lf(self) -> bytes:
        return "\n".encode(self.name)

    @property
    def cr(self) -> bytes:
        return "\r".encode(self.name)

    def decode(self, data: bytes) -> bytes:
        """UTF-8 is not checked here: the decoders call `as_utf8` on what needs it."""
        if self.name != "utf-8":
            data = data.decode(self.name, "replace").encode(errors="replace")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
            data = data.replace(b"\r", b"\n") if self.cr_ends_lines else data
        return data.removeprefix(codecs.BOM_UTF8)

    def line_ends(self, data: bytes) -> Ints:
        """The offset in `data` just past each of the line ends that `decode` gives."""
        width = len(self.lf)
        units = np.frombuffer(data, f"u{width}", len(data) // width)
        lf, cr = np.frombuffer(self.lf + self.cr, units.dtype)
        is_end = units == lf
        if self.cr_ends_lines:
            is_end |= (units == cr) & ~np.append(is_end[1:], False)
        return (np.flatnonzero(is_end) + 1) * width


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("evalmon-windows", _as_windows)


def as_utf8(data: bytes) -> bytes:
    """Bytes that are not UTF-8 are Windows-1252."""
    return data if data.isascii() else data.decode("utf-8", "evalmon-windows").encode()


def line_bounds(text: Array) -> tuple[Ints, Ints]:
    """Where each line starts, and where its newline is. The last line has one."""
    ends = (text == NEWLINE).nonzero()[0]
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    return starts, ends


def count_lines(text: bytes) -> int:
    if len(text) < 4096:
        return text.count(NEWLINE)
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == NEWLINE))  # five times as fast


def too_long(limit: int) -> tuple[str, str]:
    return "line_too_long", f"the line is longer than {format_size(limit)} (limits.line)"
