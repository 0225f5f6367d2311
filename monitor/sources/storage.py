"""Where logs are kept: on this machine's disks, or in a bucket."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import PurePath
from typing import Any, NamedTuple, Protocol

from monitor.errors import InputError

STDIN = "-"

Opened = AbstractContextManager[tuple[Any, int]]  # a buffered file, and its size: 0 for a pipe

# pathlib leaves one slash of a URL's two, and on Windows turns it round.
_BUCKET_URL = re.compile(r"(s3|gs|az):[/\\]+(.*)", re.IGNORECASE | re.DOTALL)
_OTHER_URL = re.compile(r"([a-z][a-z0-9+]+):[/\\]", re.IGNORECASE)


class FolderContents(NamedTuple):
    """The names in a folder."""

    folders: set[str]
    files: dict[str, int]  # with their sizes
    others: list[str]  # such as pipes, and links to folders


class Storage(Protocol):
    def exists(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...

    def has_folder(self, folder: str, name: str) -> bool:
        """False also where the user may not ask, as above the prefix that they may read."""

    def size(self, path: str) -> int: ...

    def contents(self, folder: str) -> FolderContents: ...

    def glob(self, pattern: str) -> list[str]: ...

    def join(self, folder: str, name: str) -> str: ...

    def ancestry(self, path: str) -> list[str]:
        """The path in its one true spelling, and then each folder above it."""

    def open(self, path: str) -> Opened: ...


def location(given: object) -> str:
    """A path as it is, or a bucket's URL in its usual form. No refusal repeats a URL.

    >>> location(PurePath("s3://logs/fraud/")), location("logs/fraud/")
    ('s3://logs/fraud', 'logs/fraud/')
    """
    name = str(given)
    if url := _BUCKET_URL.fullmatch(name):
        scheme, path = url[1].lower(), url[2].replace(os.sep, "/").rstrip("/")
        if re.search(r"^[^/]*[:@]|\?[\w-]+=", path) or not path:
            raise InputError(
                f"expected {scheme}://BUCKET/PATH, with no credentials or options in it, since "
                "reports and messages show it. Set those in the environment (docs/logs.md)."
            )
        return f"{scheme}://{path}"
    if (url := _OTHER_URL.match(name)) and not os.path.lexists(name):
        raise InputError(
            f"{url[1]}:// is not read. Give a path, or a URL with s3://, gs:// or az://; "
            "or pipe the content in, and give - as the file."
        )
    return name


def is_remote(path: str) -> bool:
    return path.startswith(("s3://", "gs://", "az://"))


def root_of(path: str) -> str:
    """The URL of its bucket, or nothing for a local path."""
    return "/".join(path.split("/")[:3]) if is_remote(path) else ""


def storage_of(path: str) -> Storage:
    if not is_remote(path):
        return Disk()
    from monitor.sources.buckets import Bucket  # which loads pyarrow

    return Bucket(root_of(path))


class Disk:
    def exists(self, path: str) -> bool:
        return path == STDIN or os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return path != STDIN and os.path.isdir(path)

    def has_folder(self, folder: str, name: str) -> bool:
        return os.path.isdir(os.path.join(folder, name))

    def size(self, path: str) -> int:
        return os.path.getsize(path) if path != STDIN and os.path.isfile(path) else 0

    def contents(self, folder: str) -> FolderContents:
        found = FolderContents(set(), {}, [])
        with _as_input_error(folder), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found.folders.add(entry.name)
                elif entry.is_file():
                    found.files[entry.name] = self.size(entry.path)
                else:
                    found.others.append(entry.name)
        return found

    def glob(self, pattern: str) -> list[str]:
        return glob.glob(pattern, recursive=True)

    def join(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)

    def ancestry(self, path: str) -> list[str]:
        real = PurePath(os.path.realpath(path))
        return [str(real), *map(str, real.parents)]

    @contextmanager
    def open(self, path: str) -> Iterator[tuple[Any, int]]:
        with (
            _as_input_error("stdin" if path == STDIN else path),
            nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file,
        ):
            yield file, os.fstat(file.fileno()).st_size if file.seekable() else 0


@contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
