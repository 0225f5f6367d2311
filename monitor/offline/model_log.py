"""One model's labelled events in a log, with where each of them stood."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Ints, ascends, order_by
from monitor.engine.matching import model_sample
from monitor.events.batch import NO_SERIAL, Batch, versions_of
from monitor.events.classes import ClassList
from monitor.events.parsed import ParsedTable
from monitor.ids import is_given
from monitor.offline.log import Log
from monitor.offline.replay import Replay
from monitor.settings import Settings
from monitor.stats.differences import ModelSample


class _NumberedLog(Log):
    """Also knows each row's place among all the rows, so that a bad row shifts no other."""

    _keeps_ids = True
    _tables: list[tuple[int, Ints]]  # each one's first position, and the lines of all its rows

    def read(self, tables: Iterable[ParsedTable]) -> None:
        self._tables = []
        super().read(self._noted(tables))

    def place(self, position: int) -> str:
        return "{}:{}".format(*self.origin(position))

    def row_numbers(self, positions: Ints) -> Ints:
        """`positions` ascend."""
        numbers, before, places = [], 0, iter(self._places)
        for usable, lines in self._tables:
            if usable:
                start, line, _ = next(places)
                first, last = positions.searchsorted([start, start + usable])
                numbers.append(before + lines.searchsorted(positions[first:last] - start + line))
            before += len(lines)
        return np.concatenate(numbers)

    def _noted(self, tables: Iterable[ParsedTable]) -> Iterator[ParsedTable]:
        for parsed_table in tables:
            start = self._position
            yield parsed_table
            parts = [each.validity.lines for each in parsed_table.batches]
            parts += [each.lines for each in parsed_table.rejected]
            lines = parts[0] if len(parts) == 1 else np.unique(np.concatenate([[], *parts]))
            self._tables.append((self._position - start, lines))


class ModelLog(Struct, frozen=True):
    name: str
    events: Batch  # in the order of the log
    classes: ClassList
    score_type: str
    log: _NumberedLog
    is_alone: bool  # whether it is the log's only model
    fields: Sequence[str]  # of the events' segments
    version: str | None = None  # if these are only one version's events

    @property
    def has_ids(self) -> bool:
        return self.events.id is not None and bool(is_given(self.events.id).any())

    def versions(self) -> list["ModelLog"]:
        """Each under a name such as `fraud@v2`."""
        versions = versions_of(self.events.segments, self.fields)
        return [
            replace(
                self, name=f"{self.name}@{v}", events=self.events[rows], is_alone=False, version=v
            )
            for v, rows in (versions.groups() if versions else ())
            if v is not None
        ]

    def place(self, row: int) -> str:
        assert self.events.position is not None
        return self.log.place(int(self.events.position[row]))

    def row_numbers(self) -> tuple[Ints, int]:
        """Each event's place among the model's rows, and how many of those there are."""
        if not self.is_alone:
            return np.arange(len(self.events)), len(self.events)
        assert self.events.position is not None
        return self.log.row_numbers(self.events.position), self.log.rows

    def sample(self, events: Batch, paired: bool) -> ModelSample:
        return model_sample(self.name, events, self.classes, self.score_type, paired)


def for_comparing(settings: Settings) -> Settings:
    """Whole logs are compared, whatever else a shared file of settings asks for."""
    models = {name: own.but(windows=(), segments=()) for name, own in settings.models.items()}
    whole = settings.but(windows=(), step=None, segments=(), estimate=False, models=models)
    return whole.but(report=None, alerts_file=None, mistakes_file=None, format="table").for_replay()


def read_model_logs(
    tables: Iterable[ParsedTable], settings: Settings
) -> tuple[list[ModelLog], list[str]]:
    """Every model of a log, and what was left out of them."""
    replay = Replay(settings)
    validator = replay.engine.validator
    replay.log = log = _NumberedLog(replay.settings, validator)
    log.read(tables)
    parts = defaultdict(list)
    for batches in log.rounds():
        for model, batch in batches.items():
            parts[model].append(replace(batch, clock=None))
    model_logs = []
    for model, own in parts.items():
        events = _in_log_order(_corrected(Batch.concat(own)))
        classes, score_type = validator.classes[model].now(), settings.of_model(model).score_type
        is_alone, fields = len(parts) == 1, settings.segment_fields
        model_logs.append(ModelLog(model, events, classes, score_type, log, is_alone, fields))
    return sorted(model_logs, key=lambda each: each.name), list(replay.losses())


def _corrected(events: Batch) -> Batch:
    """Of the rows of one joined pair, the last has the label that stands."""
    if events.retracts is None or events.serial is None:
        return events
    _, from_end = np.unique(events.serial[::-1], return_index=True)
    stands = events.serial == NO_SERIAL
    stands[len(events) - 1 - from_end] = True
    return replace(events[stands], retracts=None)


def _in_log_order(events: Batch) -> Batch:
    assert events.position is not None
    if ascends(events.position):
        return events
    return events[order_by(events.position)]
