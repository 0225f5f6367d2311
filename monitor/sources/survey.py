"""What `evalmon check` tells about logs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from monitor.events.batch import NO_CLASS, Rows
from monitor.events.description import model_settings
from monitor.events.parsed import ParsedTable
from monitor.events.rejections import Rejection, RejectionCounts, quote
from monitor.events.validation import Validator
from monitor.settings import Settings
from monitor.settings.reading import ROLES
from monitor.sources.file_info import FileInfo
from monitor.units import NO_TIME, format_time

_SHOWN = 10  # files, models and classes
_SHOWN_REJECTIONS = 3  # of each reason


class Survey:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._validator = Validator(settings)
        self._labels: dict[str, Counter[int]] = defaultdict(Counter)  # by model and class code
        self._labels_apart = 0
        self._times: list[int] = []
        self._rejections = RejectionCounts()
        self._first: dict[str, list[Rejection]] = defaultdict(list)

    def add(self, parsed_table: ParsedTable) -> None:
        validated = self._validator.validate(parsed_table)
        for model, batch in validated.batches:
            codes, counts = np.unique(batch.label, return_counts=True)
            self._labels[model].update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
            self._add_times(batch)
            self._validator.observe(model, batch[batch.label != NO_CLASS])
        for _, labels in validated.labels:
            self._labels_apart += len(labels)
            self._add_times(labels)
        for rejected in validated.rejected:
            self._rejections.add(rejected)
            first = self._first[rejected.reason]
            first += islice(rejected, _SHOWN_REJECTIONS - len(first))

    @property
    def is_usable(self) -> bool:
        """Whether a replay would accept these rows."""
        accepted = self._labels_apart + sum(counts.total() for counts in self._labels.values())
        rows = accepted + self._rejections.counts.total()
        is_biased = self._rejections.too_many(rows, self._settings.max_rejected)
        return bool(accepted) and not (is_biased or any(map(self._validator.doubt, self._labels)))

    def report(self, file_infos: Sequence[FileInfo]) -> Iterator[str]:
        for info in file_infos[:_SHOWN]:
            yield from _describe(info)
        yield from _more(len(file_infos), "files")
        yield ""
        yield from self._counts()
        for model in list(self._labels)[:_SHOWN]:
            yield self._classes(model)
            yield from (f"  Note: {note}" for note in self._validator.notes(model))
            if doubt := self._validator.doubt(model):
                yield f"  A replay would stop: {doubt}"
        yield from _more(len(self._labels), "models")
        for reason, count in self._rejections.counts.most_common():
            yield f"\nRejected: {count:,} ({reason})"
            yield from (f"  {rejection}" for rejection in self._first[reason])
        if self.is_usable:
            import yaml

            yield "\nSettings to paste into a --config file:\n"
            yield yaml.safe_dump(
                self._to_paste(file_infos), allow_unicode=True, sort_keys=False
            ).rstrip()

    def _add_times(self, rows: Rows) -> None:
        if rows.time is not None and len(times := rows.time[rows.time != NO_TIME]):
            known = [*self._times, int(times.min()), int(times.max())]
            self._times = [min(known), max(known)]

    def _counts(self) -> Iterator[str]:
        unlabelled = sum(counts[NO_CLASS] for counts in self._labels.values())
        whole = sum(counts.total() for counts in self._labels.values()) - unlabelled
        unmatched = {"predictions without a label": unlabelled, "labels alone": self._labels_apart}
        parts = [f"{count:,} {kind}" for kind, count in unmatched.items() if count]
        rejected = self._rejections.counts.total()
        parts = [f"{whole:,} labelled events", *parts, f"{rejected:,} rejected"]
        yield f"Rows: {', '.join(parts)}"
        yield f"Times: {' to '.join(map(format_time, self._times)) or 'none'}"

    def _classes(self, model: str) -> str:
        classes, counts = self._validator.classes[model].now(), self._labels[model]
        listed = [f"{quote(classes.names[code])} ({counts[code]:,})" for code in classes.order]
        shown = ", ".join([*listed[:_SHOWN], *_more(len(listed), "classes")])
        positive = "none" if classes.positive is None else quote(classes.names[classes.positive])
        return f"Model {quote(model)}: classes {shown}; positive {positive}"

    def _to_paste(self, file_infos: Sequence[FileInfo]) -> dict[str, Any]:
        """What was found, so that it no longer depends on being found."""
        fields = {}
        for role in ROLES:
            taken = {name for i in file_infos if (name := i.roles().get(role)) in i.names}
            if len(taken) == 1:
                fields[role] = taken.pop()
        if "score" in fields and any("scores" in info.roles() for info in file_infos):
            del fields["score"]  # to name it would hide the others
        pasted: dict[str, Any] = {"fields": fields | self._settings.fields}
        orders = {note for info in file_infos for note in info.notes if note.endswith("-first")}
        if time_format := self._settings.time_format or (len(orders) == 1 and orders.pop()):
            pasted["time_format"] = time_format
        if any(note.startswith("times in") for info in file_infos for note in info.notes):
            pasted["timezone"] = str(self._settings.timezone)
        if self._settings.encoding:
            pasted["encoding"] = self._settings.encoding
        models = {model: model_settings(self._validator, model) for model in self._labels}
        return pasted | (next(iter(models.values()), {}) if len(models) < 2 else {"models": models})


def _describe(info: FileInfo) -> Iterator[str]:
    yield f"{info.name}: {'; '.join([info.form, *info.notes])}"
    roles = info.roles()
    yield from (f"  {role:<11} {_printable(name)}" for role, name in roles.items())
    taken = {part for name in roles.values() for part in (name, *name.split(", "))}
    if others := [name for name in info.names if name not in taken and ":" not in name]:
        shown = ", ".join([*map(_printable, others[:_SHOWN]), *_more(len(others), "fields")])
        yield f"  {'(others)':<11} {shown}"


def _printable(name: str) -> str:
    return name if name.isprintable() and len(name) < 300 else quote(name)


def _more(count: int, things: str) -> Iterator[str]:
    if count > _SHOWN:
        yield f"and {count - _SHOWN:,} more {things}"
