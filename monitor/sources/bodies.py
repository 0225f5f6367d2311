"""The body of a request: an object, an array of them, JSON Lines, or a logger's CloudEvent."""

from collections.abc import Iterator, Mapping

import msgspec

from monitor.errors import InputError
from monitor.sources.json_arrays import one_event_a_line
from monitor.sources.servers.loggers import LOGGERS, logged
from monitor.sources.text import Encoding, count_lines
from monitor.units import MIB

_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_encode_lines = msgspec.json.Encoder().encode_lines

_PIECE = MIB  # decoded at once: as Python objects, lines take ten times their size
_LARGE = 4 * MIB  # a list of all the items would take ten times as much


def as_json_lines(body: bytes, headers: Mapping[str, str]) -> bytes:
    """One event a line, each ending in a newline. What is not JSON is left for the decoder.

    The result is empty only where the body rightly holds no events.
    """
    if "ce-type" in headers and headers["ce-type"].startswith(LOGGERS):
        return _encode_lines(logged(body, headers))
    if body[:2] == b'{"' and 13 not in body:  # 13 is a carriage return, and 10 a newline
        return body if body.find(10) == len(body) - 1 else _ended(body)
    body = Encoding.of(body).decode(body)
    if body.lstrip()[:1] != b"[":
        return _ended(body)
    if len(body) > _LARGE:
        return _flattened(body, in_array=True)
    try:
        joined = b"\0".join(_decode_array(body))  # no valid JSON holds a zero byte
        return joined.replace(b"\n", b" ").replace(b"\0", b"\n") + b"\n" if joined else b""
    except (ValueError, RecursionError):  # such as NaN, which costs only its own event
        return _flattened(body, in_array=True)


def pieces(text: bytes) -> Iterator[tuple[bytes, int]]:
    """JSON Lines in parts, each with the number of its first line."""
    start, line = 0, 1
    while start < len(text):
        left = len(text) - start  # no small piece at the end, since each has a cost of its own
        end = text.find(b"\n", start + left // max(round(left / _PIECE), 1)) + 1 or len(text)
        yield (piece := text[start:end]), line
        start, line = end, line + (count_lines(piece) if end < len(text) else 0)


def _ended(body: bytes) -> bytes:
    """An object that is indented over several lines becomes one."""
    if 10 not in body:
        return body + b"\n"
    first, _, rest = body.lstrip().partition(b"\n")
    first, second = first.rstrip(), rest[:200].lstrip()
    goes_on = first.startswith(b"{") and first[-1:] != b"}" and second.startswith((b'"', b"}"))
    if first == b"{" or goes_on:
        return _flattened(body, in_array=False)
    return body if body.endswith(b"\n") else body + b"\n"


def _flattened(body: bytes, in_array: bool) -> bytes:
    try:
        blocks = (body[at : at + 2**18] for at in range(0, len(body), 2**18))
        return b"".join(one_event_a_line("", blocks, in_array)).rstrip() + b"\n"
    except InputError:
        return body.rstrip() + b"\n"
