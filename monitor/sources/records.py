"""Cuts whole records off a log's bytes, in memory that no line can outgrow."""

from typing import NamedTuple, Protocol

from monitor.events.table import Table
from monitor.settings import Settings
from monitor.sources.formats import HOLE, TextFormat
from monitor.sources.lines import LineDecoder
from monitor.sources.text import count_lines


class Position(NamedTuple):
    offset: int = 0  # in the log's own encoding, after decompression
    line: int = 1
    skipping: bool = False  # what follows is the rest of an over-long line
    previous: bytes = b""  # the last few bytes before the offset


class Chunk(NamedTuple):
    text: bytes  # whole records in UTF-8; empty where bytes were only passed over
    first_line: int
    end: Position


class Decoder(Protocol):
    @property
    def needs_every_line(self) -> bool:
        """Whether a line's meaning depends on the lines before it."""

    def whole(self, data: bytes) -> int:
        """How many of these bytes are whole records."""

    def decode(self, data: bytes, first_line: int) -> Table: ...


class RecordCutter:
    """Whatever is not CSV is decoded as JSON Lines, so each line is read or rejected."""

    def __init__(self, source: str, text_format: TextFormat, settings: Settings) -> None:
        self.format = text_format
        self.decoder: Decoder
        if text_format.dialect:
            from monitor.sources.csv_rows import CsvDecoder  # which loads pyarrow

            self.decoder = CsvDecoder(source, text_format.dialect, settings.limits)
        else:
            self.decoder = LineDecoder(source, settings)
        self._width = len(text_format.encoding.lf)
        # Twice the limit leaves room for a container runtime's escapes.
        self.enough = (2 * settings.limits.line + 1) * self._width

    def cut(self, data: bytes, at: Position, is_last: bool = False) -> Chunk | None:
        """The first chunk of `data`, which starts at `at`. With `is_last`, its end ends a record.

        None while the first record is still being written, but never of `enough` bytes.
        """
        encoding, dialect = self.format.encoding, self.format.dialect
        whole_characters = len(data) - len(data) % self._width

        def chunk(size: int, lines: int, text: bytes = b"", skipping: bool = False) -> Chunk | None:
            end = Position(
                at.offset + size, at.line + lines, skipping, data[max(size - 4, 0) : size]
            )
            return Chunk(text, at.line, end) if size else None

        if filler := self._filler(data, at):
            return chunk(filler, 0, skipping=at.skipping)
        if at.skipping:
            ends = encoding.line_ends(data)
            return chunk(int(ends[0]), 1) if len(ends) else chunk(whole_characters, 0, b"", True)
        if (
            dialect
            and at.line == 1
            and len(ends := encoding.line_ends(data)) >= dialect.header_line
        ):
            return chunk(int(ends[dialect.header_line - 1]), dialect.header_line)

        text = encoding.decode(data)
        if is_last:
            return chunk(len(data), count_lines(text), text)
        end = self.decoder.whole(text)
        # A record that is never completed must not hold up the lines after it for ever.
        if not end and len(data) >= self.enough and not (end := text.rfind(b"\n") + 1):
            return chunk(whole_characters, 0, text + b"\n", True)  # for the decoder to reject
        lines = count_lines(records := text[:end])
        size = end if text is data else int(encoding.line_ends(data)[:lines].max(initial=0))
        return chunk(size, lines, records)

    def _filler(self, data: bytes, at: Position) -> int:
        """How many of the first bytes belong to no line."""
        encoding = self.format.encoding
        if rest_of_character := -at.offset % self._width:  # 0.1.0 cut UTF-16 as if it were UTF-8
            return min(rest_of_character, len(data))
        if data.startswith(HOLE):
            return (len(data) - len(data.lstrip(b"\0"))) // self._width * self._width
        is_split_crlf = at.previous.endswith(encoding.cr) and data.startswith(encoding.lf)
        return self._width if is_split_crlf and encoding.cr_ends_lines else 0
