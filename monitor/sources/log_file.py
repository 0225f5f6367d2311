"""Reads one log file from its start to its end."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cache
from io import BytesIO
from itertools import chain
from typing import Any

from monitor.errors import InputError
from monitor.events.parsed import ParsedTable
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.sources.entries import ChooseGroups, LogEntry
from monitor.sources.formats import COMMENTS, Syntax, TextFormat, sniff
from monitor.sources.json_arrays import one_event_a_line
from monitor.sources.json_layouts import as_lines, only_object, rows_of
from monitor.sources.parallel import map_in_order
from monitor.sources.records import Chunk, Position, RecordCutter
from monitor.sources.signatures import ARROW_FILE, ARROW_STREAM, PARQUET, refusal
from monitor.sources.storage import Opened, is_remote, storage_of
from monitor.sources.text import DECOMPRESSION_ERRORS, Encoding, as_utf8, decompressed
from monitor.threads import ahead
from monitor.units import KIB, MIB, format_size

_BLOCK = 256 * KIB  # what it decodes to still fits in the processor's cache
_WORTH_WORKERS = 4 * MIB
_LARGEST_CHUNK = 16 * MIB
_MOST_CELLS = 2**21
_HOPELESS = 16 * MIB  # so far past the limit on a line, the input is no log
_JSON_LINES = TextFormat(Syntax.JSON_LINES, Encoding())
_WITHOUT_NAMES = re.compile(rb"\s*\[\s*\[\s*[^\s\[{]")

Parse = Callable[[Table], ParsedTable]


class LogFile:
    def __init__(self, entry: LogEntry, settings: Settings) -> None:
        self.name = entry.name
        self.form = "empty"
        self._entry, self._settings = entry, settings
        self._chunk_size, self._share = _BLOCK, 0.0

    def read(
        self,
        parse: Parse,
        workers: int = 0,
        choose: ChooseGroups | None = None,
        opened: Opened | None = None,
    ) -> Iterator[tuple[ParsedTable, float]]:
        """Each table, parsed, with the share of the file that has been read."""
        _keep_the_heap()
        path = self._entry.path

        def whole(table: Table) -> ParsedTable:
            return parse(self._entry.completed(table, self._settings))

        with opened or storage_of(path).open(path) as (file, size):
            if (start := file.peek(8)).startswith(PARQUET):
                yield from self._read_parquet(file if size else BytesIO(file.read()), whole, choose)
            elif start.startswith((ARROW_FILE, ARROW_STREAM)):
                yield from self._read_arrow(file, size, whole, start.startswith(ARROW_STREAM))
            elif self._entry.statistics:
                raise InputError(f"{self.name}: not Parquet, though its Delta table's log has it")
            else:
                yield from self._read_text(file, size, whole, 0 if is_remote(path) else workers)

    def _read_parquet(
        self, file: Any, parse: Parse, choose: ChooseGroups | None
    ) -> Iterator[tuple[ParsedTable, float]]:
        from monitor.sources.parquet import parquet_tables

        self.form = "a Delta table" if self._entry.statistics else "Parquet"
        tables = parquet_tables(
            self.name, file, self._settings, choose=choose, in_utc=self._entry.in_utc
        )
        return ahead((parse(table), int(table.lines[-1]) / rows) for table, rows in tables)

    def _read_arrow(
        self, file: Any, size: int, parse: Parse, is_stream: bool
    ) -> Iterator[tuple[ParsedTable, float]]:
        from monitor.sources.ipc import arrow_tables

        self.form = "Arrow"
        whole = file if size or is_stream else BytesIO(file.read())
        tables = arrow_tables(self.name, whole, is_stream)
        return ahead((parse(table), file.tell() / size if size else 0) for table in tables)

    def _read_text(
        self, file: Any, size: int, parse: Parse, workers: int
    ) -> Iterator[tuple[ParsedTable, float]]:
        blocks = self._blocks(file, size)
        text_format = self._sniff(head := next(blocks, b""))
        blocks = chain([head], blocks)
        is_object = text_format.syntax in (Syntax.JSON_LINES, Syntax.INDENTED_JSON)
        if text_format.syntax in (Syntax.JSON_ARRAY, Syntax.INDENTED_JSON):
            blocks, text_format = self._as_json_lines(blocks, text_format), _JSON_LINES
        if is_object:
            blocks, text_format = self._unfolded(blocks, text_format)
        cutter = RecordCutter(self.name, text_format, self._settings)
        chunks = self._chunks(blocks, cutter)

        def work(chunk: Chunk) -> tuple[ParsedTable, float]:
            return parse(cutter.decoder.decode(chunk.text, chunk.first_line)), self._share

        # The first events settle the layout, so that every worker starts from the same one.
        first = []
        for chunk in chunks:
            parsed_table, share = work(chunk)
            if parsed_table.batches:
                self._chunk_size = _chunk_size(parsed_table, len(chunk.text), text_format)
                first.append((parsed_table, share))
                break
            yield parsed_table, share
        if size * (1 - self._share) <= _WORTH_WORKERS or cutter.decoder.needs_every_line:
            workers = 0
        yield from map_in_order(work, chunks, workers, file, first)

    def _blocks(self, file: Any, size: int) -> Iterator[bytes]:
        content = decompressed(file, file.peek(4))
        try:
            while block := (content or file).read(_BLOCK):
                self._share = min(file.tell() / size, 1) if size else 0
                yield block
        except DECOMPRESSION_ERRORS as error:
            if content is None:
                raise
            problem = f"the compressed data is cut short or damaged: {error}"
            raise InputError(f"{self.name}: {problem}") from None

    def _sniff(self, head: bytes) -> TextFormat:
        """Also sets `form`, and refuses what is no log."""
        if refused := refusal(head):
            raise InputError(f"{self.name}: {refused}")
        text_format = sniff(self.name, head, self._settings)
        text = text_format.encoding.decode(head)
        if text_format.syntax is Syntax.UNKNOWN:
            raise InputError(
                f"{self.name}: not JSON, Parquet, Arrow, or a table with a header and commas, "
                f"semicolons or tabs between its columns. It starts with {text[:40]!r}"
            )
        if text_format.syntax is Syntax.JSON_ARRAY and _WITHOUT_NAMES.match(text):
            raise InputError(
                f"{self.name}: a JSON array of arrays, as pandas' orient='values' writes, has no "
                "names for its fields. Save it with orient='records'."
            )
        self.form = str(text_format)
        if not self._settings.encoding and as_utf8(lines := text.rpartition(b"\n")[0]) != lines:
            self.form += " in Windows-1252 (for another, add --encoding)"
        return text_format

    def _as_json_lines(self, blocks: Iterator[bytes], text_format: TextFormat) -> Iterator[bytes]:
        if (encoding := text_format.encoding.name) != "utf-8":
            texts = codecs.iterdecode(blocks, encoding, "replace")
            blocks = (text.encode(errors="replace") for text in texts)
        first = COMMENTS.sub(b"", next(blocks).removeprefix(codecs.BOM_UTF8), count=1)
        in_array = text_format.syntax is Syntax.JSON_ARRAY
        return one_event_a_line(self.name, chain([first], blocks), in_array)

    def _unfolded(
        self, blocks: Iterator[bytes], text_format: TextFormat
    ) -> tuple[Iterator[bytes], TextFormat]:
        """A whole table in one object becomes JSON Lines. Any other text stays as it is."""
        taken: list[bytes] = []
        document = only_object(self.name, blocks, text_format.encoding, taken)
        if not (document and (found := rows_of(document, self._settings.fields))):
            return chain(taken, blocks), text_format
        self.form, rows = found
        return as_lines(self.name, rows), _JSON_LINES

    def _chunks(self, blocks: Iterator[bytes], cutter: RecordCutter) -> Iterator[Chunk]:
        held: list[bytes] = []
        at, last_record = Position(), 0
        # One block behind, so that a last line without a newline joins its chunk.
        for block in chain(blocks, [None]):
            while block is None or sum(map(len, held)) >= self._chunk_size:
                if not (chunk := cutter.cut(data := b"".join(held), at, is_last=block is None)):
                    break
                held, at = [data[chunk.end.offset - at.offset :]], chunk.end
                if chunk.text and not chunk.text.isspace():
                    last_record = at.offset
                    yield chunk
                elif at.offset - last_record > self._settings.limits.line + _HOPELESS:
                    raise InputError(self._hopeless(at))
            held.append(block or b"")

    def _hopeless(self, at: Position) -> str:
        limit = f"the limit of {format_size(self._settings.limits.line)} a line (limits.line)"
        if at.skipping:
            return f"{self.name}:{at.line}: the line is far longer than {limit}"
        return f"{self.name}: over {format_size(_HOPELESS)} of blank space, far past {limit}"


@cache
def _keep_the_heap() -> None:
    """Once glibc has freed one large block, it keeps its heap between chunks. Otherwise it hands
    the pages back each time, and faulting them in again takes a tenth of the time."""
    bytes(_LARGEST_CHUNK)


def _chunk_size(parsed_table: ParsedTable, read: int, text_format: TextFormat) -> int:
    """Small chunks stay in the cache, but each model and class has a fixed cost a chunk."""
    scores = [parsed.scores for parsed in parsed_table.batches if parsed.scores]
    classes = sum(len(each.names) for each in scores)
    size = _BLOCK + 32 * KIB * len(parsed_table.batches) + 2 * KIB * classes
    # Rows that name a few classes out of many grow as they are read.
    fitting = read * _MOST_CELLS // max(sum(each.values.size for each in scores), 1)
    return min(3 * size if text_format.dialect else size, _LARGEST_CHUNK, fitting)
