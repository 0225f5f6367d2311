"""Events among what a container printed: Docker's json-file log, and CRI's."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct, field

_CRI = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:.+Z-]+) (stdout|stderr) ([PF])(?::\S*)?(?: |$)")
DOCKER = b'{"log":'
_DOCKER_PIECE = re.compile(rb'(?<!\\n)","stream":"std')


class _DockerLine(msgspec.Struct, gc=False):
    log: str
    stream: str
    time: str | None = None


_decode_docker = msgspec.json.Decoder(_DockerLine).decode


class Unwrapped(Struct):
    """A line for each line of the log. It is empty where that held a piece, or no event."""

    texts: list[bytes] = field(default_factory=list)
    times: list[str | None] = field(default_factory=list)


def is_wrapped(line: bytes) -> bool:
    """Whether a container runtime wrote the line that these bytes start with."""
    return line.startswith(DOCKER) or (line[:1].isdigit() and bool(_CRI.match(line)))


def whole(data: bytes) -> int:
    """How many bytes end in a newline, with no stream's line still in pieces."""
    end = data.rfind(b"\n") + 1
    last = data.rfind(b"\n", 0, max(end - 1, 0)) + 1
    if not (is_wrapped(data[:64]) or is_wrapped(data[last : last + 64])):
        return end
    if b"t P" not in data and b"r P" not in data and not _DOCKER_PIECE.search(data):
        return end
    lines = data[:end].split(b"\n")[:-1]
    unended: set[bytes | str] = set()
    position = settled = 0
    for line, (_, _, stream, ended) in zip(lines, _pieces(lines), strict=True):
        (unended.discard if ended else unended.add)(stream)
        position += len(line) + 1
        settled = settled if unended else position
    return settled


def unwrap(data: bytes) -> Unwrapped:
    """A line that came in pieces stands where its last piece does."""
    lines = data.removesuffix(b"\n").split(b"\n")
    unwrapped = Unwrapped()
    pieces: dict[bytes | str, list[bytes]] = {}
    last_places = {}
    for text, time, stream, ended in _pieces(lines):
        if not ended:
            pieces.setdefault(stream, []).append(text)
            last_places[stream], text = len(unwrapped.texts), b""
        elif stream in pieces:
            text = b"".join([*pieces.pop(stream), text])
        unwrapped.texts.append(_event_in(text) if stream else text)
        unwrapped.times.append(time)
    for stream, unended in pieces.items():
        unwrapped.texts[last_places[stream]] = _event_in(b"".join(unended))
    return unwrapped


def _event_in(text: bytes) -> bytes:
    text = text.strip()
    return text.replace(b"\n", b" ") if text.startswith((b'{"', b'{ "')) else b""


def _pieces(lines: list[bytes]) -> Iterator[tuple[bytes, str | None, bytes | str, bool]]:
    """Each line's text, time and stream, and whether it ends a line. Bare lines have no stream."""
    for line in lines:
        if cri := _CRI.match(line):
            yield line[cri.end() :], cri[1].decode(), cri[2], cri[3] == b"F"
            continue
        try:
            entry = _decode_docker(line) if line.startswith(DOCKER) else None
        except (ValueError, RecursionError):
            entry = None
        if entry is None:
            yield line, None, "", True
        else:
            yield entry.log.encode(), entry.time, entry.stream, entry.log.endswith("\n")
