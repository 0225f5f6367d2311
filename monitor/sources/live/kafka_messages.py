"""Kafka's messages as rows, each of which counts once."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition
from msgspec.structs import replace

from monitor.arrays import Bools, Ints
from monitor.events.categorical import Categorical
from monitor.events.rejections import Rejection
from monitor.events.table import Table
from monitor.sources.bodies import as_json_lines, pieces
from monitor.sources.lines import LineDecoder
from monitor.sources.live.kafka_registry import Registry, is_framed
from monitor.sources.live.readers import Read
from monitor.sources.text import count_lines
from monitor.units import DAY, NO_TIME, wall_clock

_MILLISECOND = 1000
_EARLIEST = 10**12  # ms, in 2001: a timestamp before it, or after tomorrow, is in another unit


class Bookmark(NamedTuple):
    """How far a partition has counted. It is stored as an array."""

    offset: int = 0  # of the next message
    epoch: int = -1  # that of the leader who took the last one, if the broker tells
    latest: int = -1  # the highest timestamp so far, in ms

    def start(self, topic: str, partition: int) -> TopicPartition:
        """With the epoch, the client finds where a new leader's log has diverged (KIP-320)."""
        offset = self.offset or OFFSET_BEGINNING
        return TopicPartition(topic, partition, offset, leader_epoch=self.epoch)

    def has_counted(self, message: Message, stamp: int) -> bool:
        """A truncated partition is read from its start. What is new in it comes under an old
        offset, but from a later leader or at a later time."""
        is_new = 0 <= self.epoch < _epoch(message) or stamp > self.latest
        return cast(int, message.offset()) < self.offset and not is_new

    def after(self, last: Message, latest: int) -> "Bookmark":
        return Bookmark(cast(int, last.offset()) + 1, _epoch(last), max(latest, self.latest))


class MessageBatch:
    """Messages as JSON Lines, and the way back from a line to its message."""

    def __init__(
        self, source: str, batch: list[Message], before: Mapping[int, Bookmark], registry: Registry
    ) -> None:
        self._source = source
        stamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, batch)), np.int64)
        stamps[(stamps < _EARLIEST) | (stamps > (wall_clock() + DAY) // _MILLISECOND)] = -1
        self.bookmarks, is_kept = _advanced(batch, stamps, before)
        values = cast(list[bytes], list(map(Message.value, batch)))
        if not (is_kept.all() and all(values)):
            is_kept &= np.fromiter(map(bool, values), bool)
            batch, values = list(compress(batch, is_kept)), list(compress(values, is_kept))
        self._batch, stamps = batch, stamps[is_kept]
        self._times = np.where(stamps < 0, NO_TIME, stamps * _MILLISECOND)
        text, self._owners = b"\n".join([*values, b""]), np.arange(len(values))
        # Nearly always each is one object on one line, and then none needs a look of its own.
        if not count_lines(text) == text.count(b"\n{") + text.startswith(b"{") == len(values):
            opened = (registry.as_json(each) if is_framed(each) else each for each in values)
            texts = [as_json_lines(value, {}) for value in opened]
            text, self._owners = b"".join(texts), self._owners.repeat(list(map(count_lines, texts)))
        self._text, self.size = text, len(text)

    def reads(self, decoder: LineDecoder) -> list[Read]:
        def read(text: bytes, first_line: int) -> Table:
            table = decoder.decode(text, first_line)
            return replace(table, received=self._times[self._owners[table.lines - 1]])

        return [partial(read, *piece) for piece in pieces(self._text)]

    def locate(self, rejection: Rejection) -> Rejection:
        """The partition goes in the source, and the offset in place of the line."""
        message = self._batch[self._owners[rejection.line - 1]]
        source = f"{self._source}[{message.partition()}]"
        return rejection._replace(source=source, line=cast(int, message.offset()))


def _advanced(
    batch: list[Message], stamps: Ints, before: Mapping[int, Bookmark]
) -> tuple[dict[int, Bookmark], Bools]:
    """The bookmarks after these messages, and which of them have yet to count."""
    bookmarks, is_new = {}, np.ones(len(batch), dtype=bool)
    for partition, chosen in Categorical.of(list(map(Message.partition, batch))).groups():
        mark, rows = before[partition], np.arange(len(batch))[chosen]
        if _follow(batch, rows, mark.offset):
            mark = mark.after(batch[rows[-1]], int(stamps[rows].max()))
        else:
            for row in rows.tolist():
                is_new[row] = not mark.has_counted(batch[row], int(stamps[row]))
                mark = mark.after(batch[row], int(stamps[row])) if is_new[row] else mark
        bookmarks[partition] = mark
    return bookmarks, is_new


def _follow(batch: list[Message], rows: Ints, start: int) -> bool:
    """Whether these messages' offsets ascend from `start`. As a rule, their ends tell."""
    first, last = (cast(int, batch[row].offset()) for row in (rows[0], rows[-1]))
    if first == start and last - first == len(rows) - 1:
        return True
    offsets = np.fromiter(map(Message.offset, map(batch.__getitem__, rows.tolist())), np.int64)
    return bool((np.diff(offsets, prepend=start - 1) > 0).all())


def _epoch(message: Message) -> int:
    return -1 if (epoch := message.leader_epoch()) is None else epoch
