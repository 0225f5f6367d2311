"""Files, globs, folders and tables, here or in a bucket, as a list of files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.sources.entries import LogEntry, hive_keys
from monitor.sources.storage import STDIN, Storage, is_remote, location, root_of, storage_of

# Rotation and compression add endings of their own: app.log.2.gz, app.log-20270102.
_LOG = re.compile(
    r"[^.]*|.*\.(?:jsonl?|ndjson|csv|tsv|parquet|pq|arrows?|feather|ipc|log|gz|bz2|xz|zstd?)"
    r"(?:[-.].*)?",
    re.IGNORECASE,
)
# What Spark and Delta keep beside the rows. A shell's glob finds it, and `_temporary` has copies.
_BOOKKEEPING = re.compile(
    r"(?:^|[/\\])_(?:temporary|SUCCESS|delta_log|(?:common_|spark_)?metadata"
    r"|(?:started|committed)_\w+)(?:[/\\]|$)"
)
_SHOWN = 5  # names of skipped files
_NO_LOG, _REMOVED = "by name", "not in the Delta table's latest version"
_NO_CATALOG = (
    "{} is an {} table, which is not read: its folder also holds rows that were deleted or "
    "replaced. Export the rows that you need as Parquet."
)


def find_files(given: Sequence[str | Path]) -> list[str]:
    """Those that are on this machine."""
    local = [name for name in map(location, given) if not is_remote(name)]
    return [entry.path for entry in Listing().entries(local)]


class Listing:
    def __init__(self, fields: Mapping[str, str] | None = None) -> None:
        self._fields = fields or {}
        self._storages: dict[str, Storage] = {}
        self._found: dict[str, list[LogEntry]] = {}  # by what was given
        self._tables: dict[str, dict[str, LogEntry] | None] = {}  # by folder, then by file
        self._skipped: dict[str, dict[str, None]] = {_NO_LOG: {}, _REMOVED: {}}

    def entries(self, given: Sequence[str | Path], labels: Sequence[str] = ()) -> list[LogEntry]:
        """In the order given; within a glob or folder, by name. Each file comes once."""
        names = list(map(location, given))
        files = {_identity(entry): entry for name in names for entry in self._of(name)}
        if names and not files:
            raise InputError(f"no file is left to read: {'; '.join(self.skips())}")
        for entry in (entry for name in map(location, labels) for entry in self._of(name)):
            if (identity := _identity(entry)) in files:
                files[identity] = replace(files[identity], is_labels=True)
        read = {entry.path for entry in files.values()}
        self._skipped[_NO_LOG] = {path: None for path in self._skipped[_NO_LOG] if path not in read}
        return list(files.values())

    def skips(self) -> Iterator[str]:
        """A line for each reason for which files were left out."""
        for why, paths in self._skipped.items():
            if count := len(paths):
                shown = ", ".join(sorted(paths, key=_by_name)[:_SHOWN])
                more = f" and {count - _SHOWN:,} more" if count > _SHOWN else ""
                yield f"skipped {count:,} file{'s' * (count > 1)} {why}: {shown}{more}"

    def _of(self, name: str) -> list[LogEntry]:
        if name not in self._found:
            if (root := root_of(name)) not in self._storages:
                self._storages[root] = storage_of(name)
            self._found[name] = self._expand(self._storages[root], name)
        return self._found[name]

    def _expand(self, storage: Storage, name: str) -> list[LogEntry]:
        if not (matches := [name] if storage.exists(name) else storage.glob(name)):
            raise InputError(f"{name}: no such file or folder")
        found = [e for match in sorted(matches, key=_by_name) for e in self._at(storage, match)]
        is_left_out = any(name in paths for paths in self._skipped.values())
        if not (found or is_left_out):
            problem = f"{name}: no JSON, CSV, TSV, Parquet, Arrow or .log files there"
            raise InputError("; ".join([problem, *self.skips()]))
        return found

    def _at(self, storage: Storage, path: str) -> Iterator[LogEntry]:
        """A part of a table is read by the table's log too, as when a shell expands a glob."""
        if _BOOKKEEPING.search(path):
            self._skipped[_NO_LOG][path] = None
            return
        is_folder = storage.is_folder(path)
        if path.endswith(".metadata.json"):
            raise InputError(_NO_CATALOG.format(path, "Iceberg"))
        if is_folder or path.endswith(".parquet"):
            own, *above = storage.ancestry(path)
            for folder in [own] * is_folder + above:
                if (table := self._table(storage, folder, own)) is not None:
                    yield from self._part_of(storage, table, path, own)
                    return
        if is_folder:
            yield from self._below(storage, path, own)
        else:
            yield LogEntry(path, storage.size(path), hive_keys(path))

    def _below(self, storage: Storage, folder: str, true_path: str) -> Iterator[LogEntry]:
        folders, files, others = storage.contents(folder)
        # Spark, Hive and editors keep their own files under names like _SUCCESS and .part.crc.
        names = [name for name in {*folders, *files, *others} if name[0] not in "._"]
        names += [name for name in folders if name[0] == "_" and "=" in name]  # a partition
        for name in sorted(names, key=_by_name):
            path = storage.join(folder, name)
            if name in folders:
                own = storage.join(true_path, name)
                if (table := self._table(storage, own, own)) is None:
                    yield from self._below(storage, path, own)
                else:
                    yield from self._part_of(storage, table, path, own)
            elif name in files and _LOG.fullmatch(name):
                yield LogEntry(path, files[name], hive_keys(path))
            else:
                self._skipped[_NO_LOG][path] = None

    def _table(self, storage: Storage, folder: str, wanted: str) -> dict[str, LogEntry] | None:
        """The files of the table that has its root in `folder`, if there is one."""
        if folder not in self._tables:
            self._tables[folder] = None
            if storage.has_folder(folder, "_delta_log"):
                from monitor.sources.delta import delta_files

                files = delta_files(folder, self._fields)
                self._tables[folder] = {_joined(storage, folder, e.path): e for e in files}
            elif storage.has_folder(folder, ".hoodie"):
                raise InputError(_NO_CATALOG.format(folder, "Apache Hudi"))
        if self._tables[folder] is None and _is_iceberg(storage, folder, wanted):
            raise InputError(_NO_CATALOG.format(folder, "Iceberg"))
        return self._tables[folder]

    def _part_of(
        self, storage: Storage, table: dict[str, LogEntry], path: str, true_path: str
    ) -> Iterator[LogEntry]:
        if storage.is_folder(path):
            start = storage.join(true_path, "")
            files = {
                storage.join(path, file.removeprefix(start)): entry
                for file, entry in table.items()
                if file.startswith(start)
            }
        else:
            files = {path: table[true_path]} if true_path in table else {}
        if not files:
            self._skipped[_REMOVED][path] = None
        for file, entry in files.items():
            yield replace(entry, path=file, keys=hive_keys(file) | dict(entry.keys))


def _is_iceberg(storage: Storage, folder: str, wanted: str) -> bool:
    """Its files lie in `data`. No other folder above the `wanted` one is worth a request."""
    is_near = wanted == folder or wanted.startswith(storage.join(folder, "data"))
    if not (is_near and storage.has_folder(folder, "metadata")):
        return False
    return any(".metadata.json" in n for n in storage.contents(storage.join(folder, "metadata"))[1])


def _joined(storage: Storage, folder: str, below: str) -> str:
    for name in below.split("/"):
        folder = storage.join(folder, name)
    return folder


def _identity(entry: LogEntry) -> str:
    is_local = entry.path != STDIN and not is_remote(entry.path)
    return os.path.realpath(entry.path) if is_local else entry.path


def _by_name(path: str) -> list[str | int]:
    """Puts part-2 before part-10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", path))]
