"""The files that some patterns match, and those that rotation has made of them."""

import glob
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field

from monitor.sources.live.handle import COMPRESSED, DirectoryEntry, Identity

NOT_FOLLOWED = (".zip", ".xlsx", ".arrow", ".feather")

_NUMBERED = re.compile(r"[._-](?=(?:\d[\d._:T-]*|old)$)")  # app.log.1, app.log-20270102
_TIMED = re.compile(r"(.+?)[._-]\d{4}(?:[._:T-]?\d\d){4}[\d._:-]*(\.[A-Za-z]\w*)")


class FileListing(Struct):
    entries: dict[Identity, DirectoryEntry] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by pattern
    matched: Counter[str] = field(default_factory=Counter)  # files, by pattern
    # By name. None for one that had gone by its turn, and may be here under another name.
    rotations: dict[str, Identity | None] = field(default_factory=dict)
    zstd_since: int = 0  # such files that were last written before it are passed over

    def add(self, path: str, pattern: str, matches: bool, rotation_of: str | None) -> None:
        try:
            status = os.stat(path)
        except OSError:
            if rotation_of:
                self.rotations[path] = None
            return
        identity, stamp = (status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns)
        if path.endswith(".zst") and status.st_mtime_ns < self.zstd_since:
            return
        if rotation_of:
            self.rotations[path] = identity
        if stat.S_ISFIFO(status.st_mode) and matches:
            self.problems[pattern] = f"{path} is a pipe: send it to standard input, as SOURCE -"
        if not stat.S_ISREG(status.st_mode):
            return
        self.matched[pattern] += matches
        if not os.access(path, os.R_OK):
            self.problems[pattern] = f"{path}: permission denied"
        elif identity not in self.entries or (matches and not self.entries[identity].matches):
            self.entries[identity] = DirectoryEntry(
                path, identity, stamp, pattern, matches, rotation_of
            )

    def add_relatives(self, path: str, inode: int, pattern: str) -> None:
        """What a file that has gone may have become, under a name that no rule foresees."""
        folder, name = os.path.split(path)
        with suppress(OSError), os.scandir(folder) as found:
            for each in found:
                if each.inode() == inode or each.name.startswith(name.partition(".")[0] or name):
                    self.add(each.path, pattern, matches=False, rotation_of=None)

    def names(self) -> dict[str, Identity]:
        return {entry.path: identity for identity, entry in self.entries.items()}


def list_files(patterns: Iterable[str], but: Path, zstd_since: int = 0) -> FileListing:
    """Nothing in the folder `but` is listed."""
    listing, own = FileListing(zstd_since=zstd_since), os.path.realpath(but) + os.sep
    for pattern in patterns:
        full = os.path.abspath(os.path.expanduser(pattern))
        above, name = (full, "*") if os.path.isdir(full) else os.path.split(full)
        above, name = (full, "*") if name == "**" else (above, name)
        folders = [above] if os.path.isdir(above) else glob.glob(above + os.sep, recursive=True)
        for folder in map(os.path.realpath, folders):
            if not (folder + os.sep).startswith(own):
                _list_folder(listing, folder, name, pattern)
    return listing


def _list_folder(listing: FileListing, folder: str, wanted: str, pattern: str) -> None:
    try:
        with os.scandir(folder) as found:
            entries = list(found)
    except OSError as error:
        listing.problems[pattern] = f"{folder}: {error.strerror}"
        return
    for each in entries:
        matches, original = _kinship(each.name, wanted)
        if matches and each.is_symlink():  # rotation happens beside its target
            if os.path.isfile(target := os.path.realpath(each.path)):
                _list_folder(listing, os.path.dirname(target), os.path.basename(target), pattern)
        elif matches or original:
            listing.add(each.path, pattern, matches, original and os.path.join(folder, original))


@lru_cache(2**14)
def _kinship(name: str, wanted: str) -> tuple[bool, str | None]:
    """Whether the name is wanted, and the wanted name that it is a rotation of.

    >>> _kinship("app.log.2.gz", "*.log"), _kinship("app-2027-01-02T10-00-00.log", "app.log")
    ((False, 'app.log'), (False, 'app.log'))
    >>> _kinship("app-2.log", "app.log")
    (False, None)
    """

    def is_wanted(name: str) -> bool:
        return name == wanted or fnmatchcase(name, wanted)

    if name.endswith(NOT_FOLLOWED) or (name.startswith(".") and not wanted.startswith(".")):
        return False, None
    return is_wanted(name), next(filter(is_wanted, _originals(name)), None)


def _originals(name: str) -> Iterator[str]:
    plain = os.path.splitext(name)[0] if name.endswith(COMPRESSED) else name
    for mark in _NUMBERED.finditer(plain):
        yield plain[: mark.start()]
    if timed := _TIMED.fullmatch(plain):
        yield timed[1] + timed[2]
    if plain != name:
        yield plain
