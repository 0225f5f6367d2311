"""Follows files and globs."""

import logging
import re
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

import msgspec

from monitor.errors import InputError
from monitor.settings import Settings
from monitor.sources.live.cursor import MARK, Cursor
from monitor.sources.live.handle import Handle, SeekableFile, Unreadable
from monitor.sources.live.listing import NOT_FOLLOWED, list_files
from monitor.sources.live.readers import RECALLED, ParquetLog, Read, RowsRead, TextReader
from monitor.sources.live.source import Delivery, Positions, SourceStatus
from monitor.sources.live.tracking import TrackedFile, Tracker
from monitor.sources.records import Position
from monitor.sources.signatures import PARQUET
from monitor.units import MIB

log = logging.getLogger(__name__)

_KEY = "files"
_POLL = 0.1  # seconds
_MOST_HELD = 128  # open files
_MOST_AT_ONCE = 100  # files in one delivery
# Seconds without a write, after which a last line needs no newline:
_QUIET_OBJECT = 0.5  # if it is a whole JSON object
_QUIET_ROTATED = 10  # if the file has been rotated


class _SavedFiles(msgspec.Struct):
    since: int | None = None
    cursors: list[Cursor] = []
    # 0.1.0 passed over zstd files, and may have read their lines before they were compressed.
    zstd_since: int | None = None
    parquet: dict[bytes, RowsRead] = {}  # by path, for when the file is written again


class FollowedFiles:
    def __init__(self, patterns: list[str], settings: Settings) -> None:
        for pattern in patterns:
            if pattern.endswith(NOT_FOLLOWED):
                raise InputError(f"{pattern}: such files cannot be followed. Try replay.")
        self._patterns, self._settings = patterns, settings
        self._starts: dict[Handle, bytes] = {}
        self._parquet: dict[bytes, RowsRead] = {}
        self._statuses = [_status(pattern, True, "starting", None) for pattern in patterns]

    def statuses(self) -> list[SourceStatus]:
        return self._statuses

    def deliveries(self, stored: Positions, stopping: Event) -> Generator[Delivery, None, None]:
        saved = msgspec.msgpack.decode(stored(_KEY) or b"\x80", type=_SavedFiles)
        if (zstd_since := saved.zstd_since) is None:
            zstd_since = time.time_ns() if saved.since else 0
        self._parquet = dict(saved.parquet)
        look = partial(list_files, self._patterns, self._settings.data_dir, zstd_since)
        tracker = Tracker(look, saved.cursors, saved.since)
        try:
            while not stopping.is_set():
                begun, spent, busy = time.monotonic(), time.thread_time(), False
                try:
                    self._look(tracker)
                except Unreadable:
                    stopping.wait(_POLL / 10)
                    continue
                # However many files there are, looking at them takes a twentieth of a core.
                pause = max(_POLL, 20 * (time.thread_time() - spent))
                tracks = _in_order(tracker.tracks)
                _hold(tracks)
                while not stopping.is_set():
                    reads, busy = self._read(tracks)
                    cursors = [track.cursor for track in tracker.tracks]
                    current = _SavedFiles(tracker.since, cursors, zstd_since, dict(self._parquet))
                    if current != saved:
                        yield Delivery(reads, {_KEY: msgspec.msgpack.encode(saved := current)})
                    self._report(tracker)
                    if not busy or time.monotonic() > begun + pause:
                        break
                stopping.wait(0 if busy else pause)
        finally:
            for track in tracker.tracks:
                if track.file:
                    track.file.release()

    def _look(self, tracker: Tracker) -> None:
        """At offset 0 no checksum would show a truncation after the scan, and the new lines would
        overtake those in the copy. So such a file must start as it did before the scan."""
        tracker.scan()
        for path in self._parquet.keys() - {track.cursor.path for track in tracker.tracks}:
            del self._parquet[path]
        begun = [
            t.file for t in tracker.tracks if t.file and t.cursor.length and not t.cursor.offset
        ]
        self._starts = {file: file.read(0, 256) for file in begun if not file.is_compressed}
        if self._starts:
            tracker.scan()

    def _read(self, tracks: list[TrackedFile]) -> tuple[list[Read], bool]:
        """Moves the cursors past what it returns. Also says whether more is waiting."""
        reads: list[Read] = []
        size = 0
        for track in tracks:
            while track.file and (unread := track.cursor.unread):
                if size > MIB // 2 or len(reads) >= _MOST_AT_ONCE:
                    return reads, True
                cursor = track.cursor
                try:
                    reads += self._read_next(track, track.file)
                except Unreadable:  # the next scan finds the rest, which comes before later files
                    return reads, False
                if track.cursor == cursor:
                    break
                # Parquet can hold very many rows in a few bytes, so they count too.
                size += max(unread - track.cursor.unread, 16 * (track.cursor.line - cursor.line))
        return reads, False

    def _read_next(self, track: TrackedFile, file: Handle) -> list[Read]:
        if isinstance(track.reader, TextReader) and track.cursor.offset:
            return self._read_text(track, file)
        is_parquet = track.cursor.rows_left or file.read(0, len(PARQUET)) == PARQUET
        return self._read_parquet(track, file) if is_parquet else self._read_text(track, file)

    def _read_text(self, track: TrackedFile, file: Handle) -> list[Read]:
        cursor = track.cursor
        if not isinstance(reader := track.reader, TextReader):
            known = min(cursor.offset, RECALLED)
            head = file.read(0, min(cursor.offset - known, RECALLED))
            before = file.read_on(cursor.offset, 0, known)[0]
            track.reader = reader = TextReader(
                _shown(track.path), self._settings, head + before, before
            )
        for count in (min(MIB, cursor.unread), min(reader.enough, cursor.unread)):
            before, data = file.read_on(cursor.offset, count, min(cursor.offset, MARK))
            if not cursor.follows(before) or not data:
                raise Unreadable
            is_known = cursor.offset or file.is_compressed
            if not (is_known or data.startswith(self._starts.get(file) or ())):
                raise Unreadable
            at = Position(cursor.offset, cursor.line, cursor.skipping, before)
            is_all = len(data) == cursor.unread
            reads, end = reader.cut(data, at, is_all and _is_finished(track, file, reader, data))
            if end != at or is_all:
                break
        if end != at:
            cursor = cursor.moved_to(end.offset, before + data[: end.offset - at.offset])
            track.cursor = msgspec.structs.replace(cursor, line=end.line, skipping=end.skipping)
        return reads

    def _read_parquet(self, track: TrackedFile, file: Handle) -> list[Read]:
        cursor, parts, track.reader = track.cursor, track.reader, None
        content = SeekableFile(file, cursor.offset if cursor.rows_left else cursor.length)
        parquet = ParquetLog(_shown(track.path), content, self._settings)
        if not cursor.rows_left:
            # The footer is written last.
            if file.read(max(cursor.length - len(PARQUET), 1), len(PARQUET)) != PARQUET:
                return []
            earlier = self._parquet.get(cursor.path)
            known = earlier.rows if earlier and parquet.first(earlier.rows) == earlier else 0
            cursor = msgspec.structs.replace(cursor.at_end_of(file, cursor.length), line=known + 1)
        if not (cursor.rows_left and isinstance(parts, Iterator)):
            parts = parquet.reads(cursor.line - 1)
        read, rows_done, rows_left = next(parts, (None, cursor.line - 1, 0))
        whole = parquet.first(rows_done) if read and not rows_left else None
        if not cursor.fits(file):
            raise Unreadable
        if whole:
            self._parquet[cursor.path] = whole
        track.cursor = msgspec.structs.replace(cursor, line=rows_done + 1, rows_left=rows_left)
        track.reader = parts if rows_left else None
        return [read] if read else []

    def _report(self, tracker: Tracker) -> None:
        lag = Counter[str]()
        for track in tracker.tracks:
            if track.file:
                lag[track.file.entry.pattern] += track.cursor.unread
        statuses = []
        for pattern, earlier in zip(self._patterns, self._statuses, strict=True):
            count = tracker.listing.matched[pattern]
            problem = tracker.listing.problems.get(
                pattern, None if count else "no file matches yet"
            )
            detail = problem or f"following {count:,} file{'s' * (count != 1)}"
            if problem and problem != earlier["detail"]:
                log.warning("a source cannot be read", extra={"source": pattern, "why": problem})
            statuses.append(_status(pattern, not problem, detail, lag[pattern]))
        self._statuses = statuses


def _status(pattern: str, ok: bool, detail: str, lag: int | None) -> SourceStatus:
    name, detail = _shown(pattern), _shown(detail)
    return SourceStatus(name=name, ok=ok, detail=detail, lag=lag, lag_unit="bytes")


def _shown(path: str) -> str:
    """A file's name need not be UTF-8."""
    return path.encode(errors="replace").decode()


def _is_rotated(track: TrackedFile, file: Handle) -> bool:
    return track.has_left or file.is_compressed or not file.entry.matches


def _is_finished(track: TrackedFile, file: Handle, reader: TextReader, rest: bytes) -> bool:
    quiet = time.monotonic() - track.grew
    if file.is_compressed or (quiet > _QUIET_ROTATED and _is_rotated(track, file)):
        return True
    # Of a rotated file, at once: it comes before the lines of the next one.
    return (quiet > _QUIET_OBJECT or _is_rotated(track, file)) and reader.ends_in_object(rest)


def _in_order(tracks: list[TrackedFile]) -> list[TrackedFile]:
    """As they were written: rotated files first, and the oldest first."""

    def age(track: TrackedFile) -> tuple[Any, ...]:
        assert track.file
        entry = track.file.entry
        is_live = not (_is_rotated(track, track.file) or entry.rotation_of)
        number = re.search(r"\.(\d{1,3})(\.\w+)?$", entry.path)  # app.log.2 precedes app.log.1
        return is_live, entry.stamp[1], -int(number[1]) if number else 0, entry.path

    return sorted((track for track in tracks if track.file), key=age)


def _hold(tracks: list[TrackedFile]) -> None:
    """Holds the files that would be missed most if they were deleted: unread, or written last."""
    unread = [track for track in tracks if track.cursor.unread]
    done = [track for track in reversed(tracks) if not track.cursor.unread]
    for place, track in enumerate(unread + done):
        assert track.file
        if place < _MOST_HELD:
            with suppress(Unreadable):
                track.file.hold()
        elif not track.has_left:
            track.file.release()
        if place >= len(unread) and (place >= _MOST_HELD or time.monotonic() - track.grew > 60):
            track.reader = None
