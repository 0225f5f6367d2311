"""Reads a log that is still being written, and resumes in the middle of one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.events.rejections import Rejected
from monitor.events.table import Table, as_list, pick
from monitor.settings import Settings
from monitor.sources.formats import TextFormat, sniff
from monitor.sources.records import Chunk, Position, RecordCutter
from monitor.units import KIB

RECALLED = 256 * KIB  # of a log's start, and before the position
_TELLING = 4 * KIB  # of a CSV file, after which its dialect is settled
_PARQUET_ROWS = 2**15  # in one commit
_MARKED_ROWS = 1024

Read = Callable[[], Table]  # is called again if its commit fails
ParquetReads = Iterator[tuple[Read, int, int]]


class TextReader:
    """To resume, give the log's `head`, for its format, and the bytes just `before` the position,
    since a line may build on earlier ones."""

    def __init__(
        self, source: str, settings: Settings, head: bytes = b"", before: bytes = b""
    ) -> None:
        self._source, self._settings = source, settings
        self._head: bytes | None = head  # None once the format is settled
        self._before, self._format = before, sniff(source, head, settings)
        self._start_after(before, self._format)

    @property
    def enough(self) -> int:
        """`cut` never waits for more bytes than this."""
        return self._cutter.enough

    def cut(self, data: bytes, at: Position, is_last: bool) -> tuple[list[Read], Position]:
        """The first whole records of `data`, and their end: `at` if there are none yet."""
        self._format = text_format = self._format_with(data)
        if text_format != self._cutter.format:
            self._start_after(self._before, text_format)
        # A first line may be a header or a program's message: the next one tells.
        may_wait = not (text_format.is_certain or at.offset or is_last or len(data) > _TELLING)
        if may_wait and len(text_format.encoding.line_ends(data)) < 2:
            return [], at
        if not (chunk := self._cutter.cut(data, at, is_last)):
            return [], at
        reads = [self._reading(chunk, self._before, self._cutter)] if chunk.text else []
        used = data[: chunk.end.offset - at.offset]
        self._before = used[-RECALLED:]
        if self._head is not None and len(self._head) < RECALLED:
            self._head += used[:RECALLED] + text_format.encoding.lf * (len(used) > RECALLED)
        if text_format.is_certain and len(self._head or b"") >= _TELLING:
            self._head = None
        return reads, chunk.end

    def ends_in_object(self, data: bytes) -> bool:
        """Whether the last line is a whole JSON object that lacks only its newline."""
        last = self._format_with(data).encoding.decode(data).rpartition(b"\n")[2]
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return isinstance(msgspec.json.decode(last), dict)
        return False

    def _format_with(self, data: bytes) -> TextFormat:
        if self._head is None:
            return self._format
        return sniff(self._source, self._head + data, self._settings)

    def _reading(self, chunk: Chunk, before: bytes, cutter: RecordCutter) -> Read:
        tries = count()

        def read() -> Table:
            if next(tries) or cutter is not self._cutter:  # the decoder is no longer at the chunk
                self._start_after(before, cutter.format)
            return self._cutter.decoder.decode(chunk.text, chunk.first_line)

        return read

    def _start_after(self, before: bytes, text_format: TextFormat) -> None:
        self._cutter = RecordCutter(self._source, text_format, self._settings)
        if text := text_format.encoding.decode(before):
            self._cutter.decoder.decode(text, 1)


class RowsRead(NamedTuple):
    """Of a Parquet file, whose bytes all change when it is written again with more rows."""

    rows: int
    checksum: int  # of the last of them


class ParquetLog(NamedTuple):
    """A whole Parquet file."""

    source: str
    file: Any
    settings: Settings

    def reads(self, done: int) -> ParquetReads:
        """In parts, each with the rows that are done after it and those left."""
        try:
            for table, rows in self._tables(done, _PARQUET_ROWS):
                # Fetched now, while the file is known to be this one.
                columns = {name: table.fetch(name) for name in table.names}
                done = int(table.lines[-1])
                yield partial(replace, table, fetch=columns.__getitem__), done, rows - done
        except InputError as error:
            why = str(error).removeprefix(f"{self.source}: ") + " (the rest of the file is skipped)"
            rejected = Rejected(self.source, "bad_parquet", np.array([done + 1]), [why])
            yield partial(replace, Table.of_columns(self.source, {}), rejected=[rejected]), done, 0

    def first(self, count: int) -> RowsRead | None:
        """How to know so many first rows again. None if they cannot be read."""
        start = max(count - _MARKED_ROWS, 0)
        with suppress(InputError):
            for table, rows in self._tables(start, _MARKED_ROWS) if count else ():
                own = slice(count - start)
                cells = [as_list(pick(table.fetch(name), own)) for name in table.names]
                return RowsRead(count, crc32(repr(cells).encode())) if rows >= count else None
        return None

    def _tables(self, skipped: int, most_rows: int) -> Iterator[tuple[Table, int]]:
        from monitor.sources.parquet import parquet_tables  # which loads pyarrow

        return parquet_tables(self.source, self.file, self.settings, skipped, most_rows)
