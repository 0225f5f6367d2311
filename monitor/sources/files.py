"""Reads a set of log files, and refuses those that would be misread."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.errors import InputError, did_you_mean, printable
from monitor.events.parsed import ParsedTable
from monitor.events.parsing import FieldReader
from monitor.events.table import Table
from monitor.events.time_range import LogReader, TimeRange, at_all_times
from monitor.settings import Settings
from monitor.sources.entries import ChooseGroups, LogEntry
from monitor.sources.file_info import FileInfo, may_miss_labels
from monitor.sources.log_file import LogFile
from monitor.sources.parallel import workers_allowed
from monitor.sources.paths import Listing
from monitor.sources.storage import Opened, is_remote, storage_of
from monitor.threads import in_threads

if TYPE_CHECKING:
    from monitor.sources.pruning import Pruning

Progress = Callable[[float], None]  # is told the share of the input that has been read

_LONG_LOG = 10_000_000  # rows; a start that would spoil even such a log is not read past


def read_logs(
    files: Sequence[str | Path],
    settings: Settings,
    progress: Progress | None = None,
    tell: Callable[[str], None] | None = None,
    *,
    all_ids: bool = False,
) -> Iterator[ParsedTable]:
    """The rows of files, globs and folders, in order. `tell` gets a line on how they were read."""
    logs = Logs(files, settings, all_ids=all_ids)
    for line in logs.skips:
        (tell or _warn)(line)
    yield from logs.read(progress)
    if tell:
        for line in logs.how_read():
            tell(line)


def _warn(line: str) -> None:
    import logging

    logging.getLogger("evalmon").warning("%s", printable(line))


class Logs:
    def __init__(
        self, files: Sequence[str | Path], settings: Settings, *, all_ids: bool = False
    ) -> None:
        self._given, self._range = list(map(Path, files)), TimeRange.of(settings)
        listing = Listing(settings.fields)
        self.entries = listing.entries(files, settings.labels if files else ())
        self.skips = list(listing.skips())
        self.file_infos: list[FileInfo] = []
        self._settings, self._all_ids = settings, all_ids
        self._orders: dict[str, bool | None] = {}  # by path: whether its dates are day first
        self._put_off: list[tuple[LogEntry, FileInfo, Pruning]] = []

    def read(self, progress: Progress | None = None) -> Iterator[ParsedTable]:
        yield from self._read_files(self.entries, progress)
        if may_miss_labels(self.file_infos, self._settings):
            yield from self._search_for_labels()
        self.conclude()

    def conclude(self) -> None:
        """What can be said only of all the `file_infos` together. Raises InputError."""
        self._require_named_fields()
        label = self._settings.fields.get("label")
        if label and not any("label" in info.fields for info in self.file_infos):
            self.file_infos[0].notes.append(f"no field {label!r} holds a label")

    def infos_in_range(self) -> list[FileInfo]:
        """A file with no row within --since and --until has not shown its roles."""
        return [info for info in self.file_infos if info.fields or not self._range]

    def how_read(self) -> Iterator[str]:
        """A line for each set of files that were read alike."""
        alike = defaultdict(list)
        for info in self.infos_in_range():
            alike[str(info)].append(info.name)
        for how, (first, *others) in alike.items():
            more = f" and {len(others):,} more" if others else ""
            yield f"read {first}{more} as {how}"
        yield from self.how_pruned()

    def how_pruned(self) -> Iterator[str]:
        infos = self.file_infos
        files = sum(info.is_skipped for info in infos)
        groups = sum(info.skipped_groups for info in infos if not info.is_skipped)
        parts = [f"{files:,} of {len(infos):,} files"] if files else []
        parts += [f"{groups:,} row group{'s' * (groups > 1)}"] if groups else []
        if parts:
            yield f"skipped {' and '.join(parts)}, which hold no prediction {self._range}"
        if count := sum(info.is_read_in_vain for info in infos):
            yield (
                f"read {count:,} of {len(infos):,} files in vain. If each row's time is within a "
                "day of its partition's date, --partition-margin 1d skips such files."
            )

    def _read_files(
        self, entries: Sequence[LogEntry], progress: Progress | None = None
    ) -> Iterator[ParsedTable]:
        # The next objects are opened meanwhile, since for small ones the wait is all the cost.
        begun = in_threads(self._begin, entries, any(is_remote(each.path) for each in entries))
        for done, (entry, pruning, opened) in enumerate(begun):
            self.file_infos.append(info := FileInfo(entry.name))
            choose = pruning.groups_in_range if pruning else None
            for parsed_table, share in self._read(entry, info, choose, opened) if opened else ():
                yield parsed_table
                if progress:
                    progress((done + share) / len(entries))
            if pruning:
                pruning.note_in(info)
                self._put_off += [(entry, info, pruning)] * pruning.is_put_off

    def _begin(self, entry: LogEntry) -> "tuple[LogEntry, Pruning | None, Opened | None]":
        pruning = None
        if self._range and entry.size and not entry.is_labels:  # a pipe has no second reading
            from monitor.sources.pruning import Pruning

            if not (pruning := Pruning(entry, self._settings, self._range)).wants_file():
                return entry, pruning, None
        return entry, pruning, storage_of(entry.path).open(entry.path)

    def _search_for_labels(self) -> Iterator[ParsedTable]:
        for entry, info, pruning in self._put_off:
            for parsed_table, _ in self._read(entry, info, pruning.groups_with_labels):
                yield parsed_table
            pruning.note_in(info)

    def _read(
        self,
        entry: LogEntry,
        info: FileInfo,
        choose: ChooseGroups | None,
        opened: Opened | None = None,
    ) -> Iterator[tuple[ParsedTable, float]]:
        settings = _labels_only(self._settings) if entry.is_labels else self._settings
        file = LogFile(entry, settings)
        reader = LogReader(settings, all_ids=self._all_ids)

        def read(table: Table) -> ParsedTable:
            nonlocal reader
            info.names = info.names or list(table.names)
            parsed_table = reader.read(table)
            if reader.times.lacks_order and (order := self._date_order(entry)) is not None:
                reader = LogReader(settings, all_ids=self._all_ids)
                reader.times.presume(order)
                return reader.read(table)
            return parsed_table

        bad_start: int | None = 0
        for parsed_table, share in file.read(read, workers_allowed(), choose, opened):
            info.fields |= parsed_table.fields
            if self._range:
                info.count_predictions(parsed_table)
            self._refuse_misreading(parsed_table)
            if bad_start is not None:
                bad_start = self._refuse_bad_start(parsed_table, bad_start)
            yield parsed_table, share
        info.form, notes = file.form, []
        if reader.times.day_first is not None:
            notes.append("day-first" if reader.times.day_first else "month-first")
        if reader.times.has_local_times:
            notes.append(f"times in {self._settings.timezone or 'the local zone'}")
        info.notes = info.notes or notes

    def _date_order(self, entry: LogEntry) -> bool | None:
        """Look ahead for a date that tells the day from the month: in this file, then the rest."""
        for other in (entry, *self.entries):
            if other.path not in self._orders:
                self._orders[other.path] = None
                if other.size:  # a pipe cannot be read twice
                    reader = FieldReader(self._settings)
                    for _ in LogFile(other, self._settings).read(reader.read):
                        if (order := reader.times.day_first) is not None:
                            self._orders[other.path] = order
                            break
            if self._orders[other.path] is not None:
                return self._orders[other.path]
        return None

    def _refuse_misreading(self, parsed_table: ParsedTable) -> None:
        if parsed_table.revision:
            raise InputError(str(parsed_table.revision))
        limit = self._settings.limits.classes
        for parsed in parsed_table.batches:
            if len(parsed.label.values) > limit + 1 and parsed.answered.any():
                labels = parsed.label[parsed.validity.kept & parsed.answered].compact().values
                if len({label.casefold() for label in labels if label}) > limit + 1:
                    raise InputError(
                        f"{parsed.validity.source}: the labels are past the limit of {limit:,} "
                        "classes (limits.classes). If the field holds ids, name the right one "
                        "with --field label=NAME."
                    )

    def _refuse_bad_start(self, parsed_table: ParsedTable, before: int) -> int | None:
        """How many rows were rejected before the first good one; None once that has come."""
        if any(parsed.validity.kept.any() for parsed in parsed_table.batches):
            return None
        rejected = [
            *parsed_table.rejected,
            *(r for parsed in parsed_table.batches for r in parsed.validity.rejected),
        ]
        count = before + sum(map(len, rejected))
        if rejected and count > max(self._settings.max_rejected, 0.001) * _LONG_LOG:
            commonest = max(rejected, key=len)
            raise InputError(
                f"{next(iter(commonest))}\nThe first {count:,} rows are all rejected. "
                "To read on, raise --max-rejected."
            )
        return count

    def _require_named_fields(self) -> None:
        """A misspelt weight or segment must not go unnoticed.

        A reference file may lack any field.
        """
        references = (own.reference for own in self._settings.every_model())
        if any([each] == self._given for each in references):
            return
        predicting = [
            i for i in self.file_infos if i.fields.keys() & {"score", "scores", "prediction"}
        ]
        if not any("label" in info.fields for info in self.file_infos) or not predicting:
            return  # what is missing then has a message of its own
        info = predicting[0]
        found = {role for each in self.file_infos for role in each.fields}
        fields, conditions = self._settings.fields, self._settings.join.default_unless
        named = [(r, n, f"--field {r}={n}") for r, n in fields.items() if n and r != "id"]
        named += [(f"segment {n}", n, f"--segment {n}") for n in self._settings.segments]
        named += [(f"condition {n}", n, f"--default-unless {n}={v}") for n, v in conditions]
        for role, name, flag in named:
            if role not in found and name not in info.names and "*" not in name:
                raise InputError(
                    f"{info.name} has no field {name!r} ({flag}). "
                    + did_you_mean(name, info.names[:300])
                )


def _labels_only(settings: Settings) -> Settings:
    """A `score` in a file of labels, such as a reviewer's, is not the model's."""
    no_predictions = dict.fromkeys(("score", "scores", "prediction"), "")
    return at_all_times(settings).but(fields=settings.fields | no_predictions)
