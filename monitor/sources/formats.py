"""Tells a log's format from its first bytes, since its name may say anything."""

import re
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from monitor.events.roles import find_roles
from monitor.settings import Settings
from monitor.sources import containers
from monitor.sources.csv_dialect import Dialect, sniff_dialect
from monitor.sources.text import Encoding, as_utf8
from monitor.units import KIB

HOLE = b"\0" * 4  # zeros are left where a writer missed the truncation of its file
COMMENTS = re.compile(rb"(?:\s*(?://|```)[^\r\n]*[\r\n])*\s*")

_ARRAY = re.compile(rb"\[\s*[{\[\]]")
_INDENTED = re.compile(rb'\{(?:[ \t]*\n|[^\n]*[^\n} ][ ]*\n\s*")')
_EVENT_LINE = re.compile(rb'\n(?:[ \t]*\{ *"|\d{4}-\S+ std(?:out|err) [FP] )')
_NO_HEADER = re.compile(rb'[\0-\x08]|\{ *"')
_LONGEST_HEADER = 64 * KIB


class Syntax(Enum):
    JSON_LINES = "JSON Lines"
    JSON_ARRAY = "a JSON array"
    INDENTED_JSON = "indented JSON"
    CONTAINER_LOG = "a container's log"
    CSV = "CSV"
    UNKNOWN = "unknown"


class TextFormat(Struct, frozen=True):
    syntax: Syntax
    encoding: Encoding
    dialect: Dialect | None = None
    is_certain: bool = True  # else more of the log may show something else

    def __str__(self) -> str:
        return str(self.dialect or self.syntax.value)


def sniff(name: str, head: bytes, settings: Settings) -> TextFormat:
    """`head` is the start of a log that is text, after decompression."""
    head = head.lstrip(b"\0") if head.startswith(HOLE) else head
    encoding = Encoding.of(head, settings.encoding)
    text = encoding.decode(head)
    start = COMMENTS.sub(b"", text, count=1)
    if containers.is_wrapped(start[:64]):
        # The runtime ends each line with LF; a CR is the program's, as in a progress bar.
        return TextFormat(Syntax.CONTAINER_LOG, replace(encoding, cr_ends_lines=b"\n" not in head))
    if _ARRAY.match(start):
        return TextFormat(Syntax.JSON_ARRAY, encoding)
    if start.startswith(b"{"):
        syntax = Syntax.INDENTED_JSON if _INDENTED.match(start) else Syntax.JSON_LINES
        return TextFormat(syntax, encoding)
    # As JSON Lines, a file without a line end meets the limit on a line's length.
    if not start or (len(text) >= _LONGEST_HEADER and b"\n" not in text):
        return TextFormat(Syntax.JSON_LINES, encoding, is_certain=False)

    dialect = sniff_dialect(as_utf8(text), settings.fields.values())
    if dialect and _NO_HEADER.search(dialect.header):
        dialect = None
    # A program's own messages can look like a table: `11:00:00 | INFO | model | loading`.
    if dialect and (_is_csv_name(name) or len(find_roles(dialect.names, settings.fields)) > 1):
        return TextFormat(Syntax.CSV, encoding, dialect)
    if _EVENT_LINE.search(text):
        return TextFormat(Syntax.JSON_LINES, encoding)
    return TextFormat(Syntax.CSV if dialect else Syntax.UNKNOWN, encoding, dialect, False)


def _is_csv_name(name: str) -> bool:
    return bool(re.search(r"\.[ct]sv\b", name, re.IGNORECASE))
