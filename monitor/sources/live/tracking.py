"""Keeps each cursor with its content, while files are renamed, copied, truncated and compressed.

Neither a name nor an inode says which file is which: both are used again. They only say where to
look first, and the cursor's checksums decide.
"""

import os
import time
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from monitor.sources.live.cursor import Cursor, is_start_of
from monitor.sources.live.handle import Handle, Identity, Unreadable
from monitor.sources.live.listing import FileListing
from monitor.sources.live.readers import ParquetReads, TextReader

_LINGER = 30  # seconds that a file which has left is kept open after its last write

Files = dict[Identity, Handle]


class TrackedFile(Struct):
    cursor: Cursor
    file: Handle | None = None  # None while it is nowhere to be found
    reader: TextReader | ParquetReads | None = None
    has_left: bool = False  # it is no longer in the folder, and is read because it is held
    grew: float = 0.0  # when its length was last seen to change

    @property
    def path(self) -> str:
        return os.fsdecode(self.cursor.path)

    def on(self, file: Handle) -> "TrackedFile":
        entry, old = file.entry, self.cursor
        same = entry.stamp == old.stamp and entry.identity[1] == old.inode
        length = old.length if same else file.length() or 0
        path, inode = os.fsencode(entry.path), entry.identity[1]
        cursor = replace(old, path=path, inode=inode, stamp=entry.stamp, length=length)
        grew = self.grew if self.grew and length == old.length else time.monotonic()
        return TrackedFile(
            cursor, file, self.reader if path == old.path and file is self.file else None, grew=grew
        )


class Tracker:
    """`since` is when following first began: what had been rotated by then is left alone."""

    def __init__(
        self, look: Callable[[], FileListing], cursors: Iterable[Cursor], since: int | None
    ) -> None:
        self._look = look
        self._is_first = since is None
        self.since = since or time.time_ns()
        self.tracks = [TrackedFile(cursor) for cursor in cursors]
        self.listing = FileListing()
        self._files: Files = {}

    def scan(self) -> None:
        """Raises Unreadable if files were renamed while it looked. It can be called again."""
        if self._scan():
            self._scan()  # so that a rotated file's length is no older than its successor's

    def _scan(self) -> bool:
        """Whether any file is new, or has moved."""
        listing = self._list()
        free = self._files_of(listing)
        # Before the cursors are checked: if a truncation makes a copy look new here, the check
        # below sees that truncation, and the copy gets the cursor.
        copies = self._copies(free)
        kept, seeking = self._settle(free, copies)
        if seeking:
            for track in seeking:
                pattern = track.file.entry.pattern if track.file else ""
                listing.add_relatives(track.path, track.cursor.inode, pattern)
            taken = {track.file.entry.identity for track in kept if track.file}
            free = {key: file for key, file in self._files_of(listing).items() if key not in taken}
            kept += self._seek(seeking, free, listing)
        fresh = [self._start(file) for key, file in free.items() if key not in copies]
        tracks = kept + [track for track in fresh if track]
        changed = bool(seeking) or any(fresh)
        is_rotating = listing.rotations != self.listing.rotations
        if (changed or is_rotating) and not self._is_unchanged(listing):
            raise Unreadable
        in_use = {track.file for track in tracks}
        for track in self.tracks:
            if track.file and track.file not in in_use:
                track.file.release()
        self.tracks, self.listing, self._is_first = tracks, listing, False
        self._files = {key: self._files[key] for key in listing.entries}
        return changed

    def _list(self) -> FileListing:
        listing = self._look()
        for track in self.tracks:
            if (
                track.file
                and not track.has_left
                and track.file.entry.identity not in listing.entries
            ):
                listing.add(track.path, track.file.entry.pattern, matches=False, rotation_of=None)
        return listing

    def _is_unchanged(self, listing: FileListing) -> bool:
        """A listing takes time, so it may show a state that never was. It holds if no name leads
        elsewhere by now, and no rotated file has come or gone."""
        before, now = listing.names(), self._look()
        has_moved = any(before.get(path, key) != key for path, key in now.names().items())
        return not has_moved and listing.rotations == now.rotations

    def _files_of(self, listing: FileListing) -> Files:
        for key, entry in listing.entries.items():
            known, new = self._files.get(key), Handle(entry)
            self._files[key] = known if known and known.is_compressed == new.is_compressed else new
            self._files[key].entry = entry
        return {key: self._files[key] for key in listing.entries}

    def _copies(self, files: Files) -> set[Identity]:
        """Rotations that are under way: a copy whose original is still there."""
        known = {track.cursor.inode: track.cursor.stamp for track in self.tracks}
        plain = {file.entry.path: file for file in files.values() if not file.is_compressed}
        copies = set()
        for key, file in files.items():
            entry = file.entry
            if not entry.rotation_of or known.get(key[1]) == entry.stamp or self._is_old(file):
                continue
            names = [entry.rotation_of, *([os.path.splitext(entry.path)[0]] * file.is_compressed)]
            if not file.length() or any(is_start_of(file, plain[n]) for n in names if n in plain):
                copies.add(key)
        return copies

    def _settle(
        self, free: Files, copies: set[Identity]
    ) -> tuple[list[TrackedFile], list[TrackedFile]]:
        """The tracks that are where they were, and the others."""
        by_inode = {key[1]: key for key in free}  # device numbers change from boot to boot
        # These may have been truncated since the listing, so their stamps prove nothing.
        rotating = {file.entry.rotation_of for file in free.values()}
        kept, seeking = [], []
        for track in self.tracks:
            cursor = track.cursor
            key = track.file.entry.identity if track.file else by_inode.get(cursor.inode)
            # Any file fits a cursor at its start, also a new copy that was given the old inode.
            file = free.get(key) if key and (cursor.offset or key not in copies) else None
            untouched = file and file.entry.path not in rotating and _is_untouched(track, file)
            if file and (untouched or _has_stayed(track, file)):
                kept.append(track.on(free.pop(file.entry.identity)))
            else:
                seeking.append(track)
        return kept, seeking

    def _seek(
        self, tracks: list[TrackedFile], free: Files, listing: FileListing
    ) -> list[TrackedFile]:
        """Finds their content in other files: rewritten in place, copied or compressed."""
        found, lost = [], []
        # While both are there, the plain file must get the cursor: the compressed one is its copy.
        plain = {file.entry.path for file in free.values() if not file.is_compressed}
        for key, file in list(free.items()):
            if file.is_compressed and os.path.splitext(file.entry.path)[0] in plain:
                del free[key]
        for track in sorted(tracks, key=lambda each: -each.cursor.offset):
            heirs = _heirs(track, free.values())
            if heir := next((file for file in heirs if _goes_on(track.cursor, file)), None):
                found.append(track.on(free.pop(heir.entry.identity)))
            else:
                lost.append(track)
        for track in lost:
            copies = (file for file in free.values() if file.entry.rotation_of == track.path)
            if copy := next(filter(track.cursor.is_past, copies), None):
                found.append(_at_end(track.on(free.pop(copy.entry.identity))))
            elif remains := _remains(track, listing):
                found.append(remains)
        return found

    def _start(self, file: Handle) -> TrackedFile | None:
        entry = file.entry
        if not (entry.matches or entry.rotation_of) or self._is_old(file) or file.length() is None:
            return None
        track = TrackedFile(Cursor(b"", 0, (0, 0), 0)).on(file)
        # A cursor at the end lets the file be known again, should it be compressed later.
        is_past = not entry.matches and (self._is_first or entry.stamp[1] < self._earliest)
        return _at_end(track) if is_past else track

    def _is_old(self, file: Handle) -> bool:
        limit = self.since if self._is_first else self._earliest
        return file.is_compressed and not file.entry.matches and file.entry.stamp[1] < limit

    @property
    def _earliest(self) -> int:
        return self.since - 10**7  # a file's times come from a clock that ticks in milliseconds


def _is_untouched(track: TrackedFile, file: Handle) -> bool:
    """A stamp's clock is coarse, so a renamed file is looked into, unless it is compressed."""
    if file.entry.stamp != track.cursor.stamp:
        return False
    return track.path == file.entry.path or file.is_compressed or track.cursor.fits(file)


def _has_stayed(track: TrackedFile, file: Handle) -> bool:
    """Under another name, an inode that was not held may be another file's by now."""
    is_same = track.path == file.entry.path or file.status() is not None
    return is_same and _goes_on(track.cursor, file)


def _goes_on(cursor: Cursor, file: Handle) -> bool:
    return cursor.fits(file) and file.length() is not None


def _heirs(track: TrackedFile, files: Iterable[Handle]) -> list[Handle]:
    """The files that may have the track's content, the likeliest first."""
    path, cursor = track.path, track.cursor
    status = track.file.status() if track.file else None
    held = track.file if status else None
    may_be_rewritten = not track.has_left and not (status and status.st_nlink)

    def is_heir(file: Handle) -> bool:
        entry, same_inode = file.entry, file.entry.identity[1] == cursor.inode
        if not cursor.offset:  # any file fits such a cursor, so it needs other proof
            if file.is_compressed:
                return bool(held and entry.rotation_of and is_start_of(file, held))
            return same_inode and (file is held or not entry.rotation_of)
        if same_inode or entry.rotation_of:
            return True
        # A matching name that is no rotation is another log, however alike it starts.
        return may_be_rewritten if entry.path == path else not entry.matches

    def rank(file: Handle) -> tuple[bool, ...]:
        entry = file.entry
        return entry.identity[1] != cursor.inode, entry.path != path, not entry.rotation_of

    folder = os.path.dirname(path)
    near = (
        f
        for f in files
        if f.entry.identity[1] == cursor.inode or os.path.dirname(f.entry.path) == folder
    )
    return sorted(filter(is_heir, near), key=rank)


def _at_end(track: TrackedFile) -> TrackedFile:
    assert track.file
    cursor = track.cursor.at_end_of(track.file, track.cursor.length)
    return replace(track, cursor=replace(cursor, line=max(cursor.line, 2)))


def _remains(track: TrackedFile, listing: FileListing) -> TrackedFile | None:
    """What is kept of a track whose content is in no listed file."""
    file = track.file
    if file and file.entry.identity not in listing.entries and (status := file.status()):
        file.entry = replace(file.entry, stamp=(status.st_size, status.st_mtime_ns))
        held = replace(track.on(file), has_left=True)
        if (held.cursor.unread or time.monotonic() - held.grew < _LINGER) and (
            file.is_compressed or held.cursor.fits(file)
        ):
            return held
    # Out of reach is not gone: a volume may be mounted late, or a permission be mended.
    try:
        folder_is_there = bool(os.listdir(os.path.dirname(track.path)))
    except OSError:
        folder_is_there = False
    is_hidden = os.path.exists(track.path) and track.path not in listing.names()
    return (
        TrackedFile(track.cursor, has_left=track.has_left)
        if is_hidden or not folder_is_there
        else None
    )
