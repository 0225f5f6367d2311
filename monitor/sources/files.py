"""Reads a set of log files, and refuses those that would be misread."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field

from monitor.errors import InputError, did_you_mean
from monitor.events.parsed import ParsedTable
from monitor.events.parsing import FieldReader
from monitor.events.table import Table
from monitor.settings import Settings
from monitor.settings.reading import ROLES
from monitor.sources.log_file import LogFile
from monitor.sources.parallel import workers_allowed
from monitor.sources.paths import find_files

Progress = Callable[[float], None]  # is told the share of the input that has been read

_LONG_LOG = 10_000_000  # rows; a start that would spoil even such a log is not read past


class FileInfo(Struct):
    """How one file was read."""

    name: str
    form: str = ""
    fields: dict[str, str] = field(default_factory=dict)  # by role
    names: list[str] = field(default_factory=list)  # the fields of its first rows
    notes: list[str] = field(default_factory=list)

    def roles(self) -> dict[str, str]:
        roles = {role: self.fields[role] for role in ROLES if role in self.fields}
        as_score = roles.get("prediction") in (roles.get("score"), roles.get("scores"))
        if as_score and roles.get("prediction") in self.names:
            del roles["prediction"]
        return roles

    def __str__(self) -> str:
        roles = ", ".join(f"{role} = {name}" for role, name in self.roles().items())
        shown = "; ".join(filter(None, [self.form, roles, *self.notes]))
        return "".join(c if c.isprintable() else "?" for c in shown)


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
    yield from logs.read(progress)
    if tell:
        for line in logs.how_read():
            tell(line)


class Logs:
    def __init__(
        self, files: Sequence[str | Path], settings: Settings, *, all_ids: bool = False
    ) -> None:
        self.file_infos: list[FileInfo] = []
        self._paths = find_files(files)
        self._settings, self._all_ids = settings, all_ids
        self._label_paths = set(find_files(settings.labels))
        self._orders: dict[str, bool | None] = {}  # by path: whether its dates are day first

    def read(self, progress: Progress | None = None) -> Iterator[ParsedTable]:
        for done, path in enumerate(self._paths):
            for parsed_table, share in self._read_file(path):
                yield parsed_table
                if progress:
                    progress((done + share) / len(self._paths))
        self.conclude()

    def conclude(self) -> None:
        """What can be said only of all the `file_infos` together. Raises InputError."""
        self._require_named_fields()
        label = self._settings.fields.get("label")
        if label and not any("label" in info.fields for info in self.file_infos):
            self.file_infos[0].notes.append(f"no field {label!r} holds a label")

    def how_read(self) -> Iterator[str]:
        """A line for each set of files that were read alike."""
        alike = defaultdict(list)
        for info in self.file_infos:
            alike[str(info)].append(info.name)
        for how, (first, *others) in alike.items():
            more = f" and {len(others):,} more" if others else ""
            yield f"read {first}{more} as {how}"

    def _read_file(self, path: str) -> Iterator[tuple[ParsedTable, float]]:
        settings = _labels_only(self._settings) if path in self._label_paths else self._settings
        file = LogFile(path, settings)
        reader = FieldReader(settings, all_ids=self._all_ids)
        self.file_infos.append(info := FileInfo(file.name))

        def read(table: Table) -> ParsedTable:
            nonlocal reader
            info.names = info.names or list(table.names)
            parsed_table = reader.read(table)
            if reader.times.lacks_order and (order := self._date_order(path)) is not None:
                reader = FieldReader(settings, all_ids=self._all_ids)
                reader.times.presume(order)
                return reader.read(table)
            return parsed_table

        bad_start: int | None = 0
        for parsed_table, share in file.read(read, workers_allowed()):
            info.fields |= parsed_table.fields
            self._refuse_misreading(parsed_table)
            if bad_start is not None:
                bad_start = self._refuse_bad_start(parsed_table, bad_start)
            yield parsed_table, share
        info.form = file.form
        if reader.times.day_first is not None:
            info.notes.append("day-first" if reader.times.day_first else "month-first")
        if reader.times.has_local_times:
            info.notes.append(f"times in {self._settings.timezone or 'the local zone'}")

    def _date_order(self, path: str) -> bool | None:
        """Look ahead for a date that tells the day from the month: in this file, then the rest."""
        for other in (path, *self._paths):
            if other not in self._orders:
                self._orders[other] = None
                if other != "-" and Path(other).is_file():
                    reader = FieldReader(self._settings)
                    for _ in LogFile(other, self._settings).read(reader.read):
                        if (order := reader.times.day_first) is not None:
                            self._orders[other] = order
                            break
            if self._orders[other] is not None:
                return self._orders[other]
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
        models = self._settings.every_model()
        if any([str(model.reference)] == self._paths for model in models):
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
    return settings.but(fields=settings.fields | no_predictions)
