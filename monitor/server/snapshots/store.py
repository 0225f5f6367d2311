"""The snapshots on disk: `MODEL/WINDOW/TIME-REASON/`, and `latest` beside them."""

import os
import re
import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from monitor.files import DATA_FILE, folder_name
from monitor.units import date_of, format_time, instant_of

LATEST = "latest"

Key = tuple[str, str]  # a model and a window

_STAMP = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)-([a-z]+)")


class SnapshotEntry(Struct, eq=False):
    key: Key
    taken: int
    reason: str  # periodic, alert, request or shutdown
    size: int = 0

    @property
    def path(self) -> str:
        return f"{_place(self.key)}/{date_of(self.taken):{_STAMP}}-{self.reason}"

    @property
    def listed(self) -> dict[str, Any]:
        return {
            "model": self.key[0],
            "window": self.key[1],
            "taken": format_time(self.taken),
            "reason": self.reason,
            "bytes": self.size,
            "path": self.path,
        }


class _Names(msgspec.Struct):
    model: str
    window: str


class _Head(msgspec.Struct):
    result: _Names


class SnapshotStore:
    """Knows what is on disk, so that listing never walks the folders. Thread-safe."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size = 0
        self._entries: dict[
            str, dict[str, SnapshotEntry]
        ] = {}  # by window's folder and name, oldest first
        self._lock = threading.RLock()

    def load(self) -> None:
        """Finds the snapshots of earlier runs, and clears away what a crash left unfinished."""
        for window in self.folder.glob("*/*/"):
            found = [
                (f, name) for f in sorted(window.iterdir()) if (name := _NAME.fullmatch(f.name))
            ]
            key = next(filter(None, (_key_in(folder) for folder, _ in reversed(found))), None)
            for folder, name in found:
                for partial in folder.glob(".*.partial"):
                    partial.unlink()
                if not (folder / DATA_FILE).exists():
                    shutil.rmtree(folder, ignore_errors=True)
                elif key and self.folder / _place(key) == window:
                    self.add(SnapshotEntry(key, instant_of(name[1]), name[2]))
            if key and (newest := self.newest(key)):
                self.mark_latest(newest)

    def add(self, entry: SnapshotEntry) -> None:
        place, _, name = entry.path.rpartition("/")
        with self._lock:
            self._entries.setdefault(place, {})[name] = entry
        self.measure(entry)

    def measure(self, entry: SnapshotEntry) -> None:
        """Call this when a snapshot's files have changed."""
        with self._lock, suppress(FileNotFoundError), os.scandir(self.folder_of(entry)) as files:
            size = sum(file.stat().st_size for file in files if not file.name.startswith("."))
            self.size += size - entry.size
            entry.size = size

    def mark_latest(self, entry: SnapshotEntry) -> None:
        folder = self.folder_of(entry)
        link = folder.with_name(f".{LATEST}.partial")
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)
        link.replace(folder.with_name(LATEST))

    def folder_of(self, entry: SnapshotEntry) -> Path:
        return self.folder / entry.path

    def newest(self, key: Key) -> SnapshotEntry | None:
        return self.find(_place(key), LATEST)

    def find(self, place: str, name: str) -> SnapshotEntry | None:
        """By the two parts of its path, as in `fraud/1h` and `latest`."""
        with self._lock:
            entries = self._entries.get(place, {})
            return next(reversed(entries.values()), None) if name == LATEST else entries.get(name)

    def of_window(self, key: Key) -> list[SnapshotEntry]:
        """Oldest first."""
        with self._lock:
            return list(self._entries.get(_place(key), {}).values())

    def entries(self) -> list[SnapshotEntry]:
        """Oldest first."""
        with self._lock:
            entries = [entry for window in self._entries.values() for entry in window.values()]
        return sorted(entries, key=lambda entry: entry.taken)

    def prune(self, before: int, limit: int, current: Collection[Key]) -> None:
        """Removes the oldest snapshots, but never the newest of a window that is still served."""
        spared = set(map(self.newest, current))
        for entry in self.entries():
            if entry.taken >= before and self.size <= limit:
                break
            if entry not in spared:
                self._remove(entry)

    def _remove(self, entry: SnapshotEntry) -> None:
        folder = self.folder_of(entry)
        place, _, name = entry.path.rpartition("/")
        with self._lock:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            del self._entries[place][name]
            self.size -= entry.size
            if self._entries[place]:
                return
            del self._entries[place]
        folder.with_name(LATEST).unlink(missing_ok=True)
        with suppress(OSError):  # they still hold something
            folder.parent.rmdir()
            folder.parent.parent.rmdir()


def _place(key: Key) -> str:
    return "/".join(map(folder_name, key))


def _key_in(folder: Path) -> Key | None:
    try:
        names = msgspec.json.decode((folder / DATA_FILE).read_bytes(), type=_Head).result
    except (OSError, ValueError):
        return None
    return names.model, names.window
