"""A bucket's objects as files and folders, through pyarrow's file systems."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

from pyarrow.fs import FileSelector, FileType

from monitor.errors import InputError
from monitor.sources.clouds import AccessRefused, NoSuchObject, cloud_of, explained
from monitor.sources.signatures import PARQUET
from monitor.sources.storage import FolderContents, Opened
from monitor.units import KIB, MIB

_SMALL = MIB  # an object that is fetched whole, in one request
_A_REQUEST = 8 * MIB  # of a text, which is read from its start to its end
_WILD = re.compile(r"[*?[]")


class Bucket:
    """Keeps what it has listed, so that a folder's whole tree costs one paged listing."""

    def __init__(self, root: str) -> None:
        self._root, self._files = root, cloud_of(root).files
        self._scheme = root[: root.index("://") + 3]
        self._listed: dict[str, FolderContents] = {}
        self._sizes: dict[str, int | None] = {}  # None for a folder
        self._absent: set[str] = set()

    def exists(self, path: str) -> bool:
        is_told = path in self._sizes or path in self._absent
        if not is_told and posixpath.dirname(path) not in self._listed:
            try:
                self._look_up(path)
            except AccessRefused as refused:
                # S3 also refuses a key that is no object, to those who may list only a prefix.
                if not _WILD.search(path):
                    self._list_instead(path, refused)
            if path not in self._sizes:
                self._absent.add(path)
        return path in self._sizes

    def _look_up(self, path: str) -> None:
        with explained(path):
            info = self._files.get_file_info(self._key(path))
        if info.type != FileType.NotFound:
            self._sizes[path] = info.size if info.is_file else None

    def _list_instead(self, path: str, refused: AccessRefused) -> None:
        try:
            self.contents(path, is_deep=False)
        except NoSuchObject:
            raise refused from None
        self._sizes[path] = None

    def is_folder(self, path: str) -> bool:
        return self.exists(path) and self._sizes[path] is None

    def has_folder(self, folder: str, name: str) -> bool:
        with suppress(AccessRefused):
            return self.is_folder(self.join(folder, name))
        return False

    def size(self, path: str) -> int:
        return self._sizes.get(path) or 0

    def contents(self, folder: str, is_deep: bool = True) -> FolderContents:
        if folder not in self._listed:
            with explained(folder):
                infos = self._files.get_file_info(FileSelector(self._key(folder), False, is_deep))
            self._listed[folder] = FolderContents(set(), {}, [])
            for info in infos:
                if (path := self._scheme + info.path.rstrip("/")).startswith(f"{folder}/"):
                    self._note(path, info.size if info.is_file else None)
        return self._listed[folder]

    def _note(self, path: str, size: int | None) -> None:
        above, name = posixpath.split(path)
        if above not in self._listed:  # not every store lists the folders on the way
            self._note(above, None)
            self._listed[above] = FolderContents(set(), {}, [])
        if size is None:
            self._listed[above].folders.add(name)
        else:
            self._listed[above].files[name] = size
        self._sizes[path] = size

    def glob(self, pattern: str) -> list[str]:
        return list(self._matches(self._root, pattern.split("/")[3:]))

    def _matches(self, path: str, parts: list[str]) -> Iterator[str]:
        """Lists one level at a time, so that folders which do not match cost nothing."""
        if not parts:
            yield from [path] * self.exists(path)
        elif not _WILD.search(parts[0]):
            yield from self._matches(self.join(path, parts[0]), parts[1:])
        elif self.is_folder(path):
            folders, files, _ = self.contents(path, is_deep=parts[0] == "**")
            if parts[0] == "**":
                yield from self._matches(path, parts[1:])
            for name in folders if parts[1:] or parts[0] == "**" else [*folders, *files]:
                if fnmatchcase(name, parts[0]) and (name[0] != "." or parts[0][0] == "."):
                    rest = parts if parts[0] == "**" else parts[1:]
                    yield from self._matches(self.join(path, name), rest)

    def join(self, folder: str, name: str) -> str:
        return f"{folder}/{name}"

    def ancestry(self, path: str) -> list[str]:
        parts = path.split("/")
        return ["/".join(parts[:count]) for count in range(len(parts), 2, -1)]

    def open(self, path: str) -> Opened:
        """Makes its first requests at once, so that a thread can open the next objects early."""
        return _Download(self._files, self._key(path), path).buffered()

    def _key(self, path: str) -> str:
        return path.removeprefix(self._scheme)


class _Download(io.RawIOBase):
    """An object that gives all its bytes, of one version, or else an InputError."""

    def __init__(self, files: Any, key: str, path: str) -> None:
        self._files, self._key, self._path, self._at = files, key, path, 0
        with explained(path):
            self._object = files.open_input_file(key)
            self._size, self._version = _version(self._object)
        self._start = self._fetch(0, self._size if self._size <= _SMALL else 4 * KIB)

    @contextmanager
    def buffered(self) -> Iterator[tuple[Any, int]]:
        is_whole = len(self._start) == self._size
        ahead = 4 * KIB if is_whole or self._start.startswith(PARQUET) else _A_REQUEST
        with io.BufferedReader(self, ahead) as file, self._object:
            yield file, self._size
        if not is_whole:
            with explained(self._path), self._files.open_input_file(self._key) as again:
                if _version(again) != (self._size, self._version):
                    raise InputError(f"{self._path}: it was replaced while it was being read")

    def readinto(self, buffer: Any) -> int:
        data = self._start[self._at : self._at + len(buffer)] or self._fetch(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def _fetch(self, at: int, most: int) -> bytes:
        if (count := min(most, self._size - at)) <= 0:
            return b""
        with explained(self._path):
            data: bytes = self._object.read_at(count, at)
        if len(data) < count:
            raise InputError(f"{self._path}: the download ended after {at + len(data):,} bytes")
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _version(file: Any) -> tuple[int, list[bytes]]:
    return file.size(), [tag for name, tag in file.metadata().items() if name.lower() == "etag"]
