"""A whole replay, on a cluster."""

import heapq
import os
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from monitor.engine.view import SeriesKey
from monitor.errors import InputError
from monitor.events.rejections import quote
from monitor.offline.cluster.feeding import PeriodStepper
from monitor.offline.cluster.grid import Grid
from monitor.offline.cluster.periods import SeriesPeriods
from monitor.offline.cluster.planning import Plan
from monitor.offline.cluster.shares import Share
from monitor.offline.cluster.tasks import Job
from monitor.offline.replay import Replay
from monitor.offline.steps import Due, when
from monitor.settings import Settings
from monitor.settings.following import Kafka
from monitor.sources.entries import LogEntry
from monitor.sources.files import Logs, Progress
from monitor.sources.storage import STDIN, is_remote
from monitor.stats.selection import Selection
from monitor.units import NO_TIME

_IN_ORDER = "the events in one order, which a cluster does not have."


class ClusterReplay(Replay):
    def __init__(self, settings: Settings) -> None:
        _refuse_what_needs_order(settings.for_replay())
        super().__init__(settings)
        self.log = self._share = Share(self.settings, self.engine.validator)
        self._for_workers = settings.but(token=None, kafka=Kafka())  # without secrets
        self._grid = Grid(self.settings, bool(self.engine.alerts))
        self._periods: dict[SeriesKey, SeriesPeriods] = {}

    def read(self, files: Sequence[str], progress: Progress, tell: Callable[[str], None]) -> None:
        try:
            import cryptography  # noqa: F401

            from monitor.offline.cluster.connecting import LOCAL, connected
        except ModuleNotFoundError:
            raise InputError("--cluster needs an extra: pip install 'evalmon[cluster]'") from None
        address, logs = str(self.settings.cluster), Logs(files, self.settings)
        for line in logs.skips:
            tell(line)
        entries = [_for_workers(entry, address == LOCAL) for entry in logs.entries]
        job = Job(self._for_workers, entries, bool(self.engine.alerts))
        with connected(address, most_workers=len(entries)) as client:
            if not client.nthreads():
                tell(f"waiting for {address} to have a worker")
            self._periods = (plan := Plan(client, job, progress)).run().series
        self.engine.validator.classes |= plan.known
        for key in self._periods:
            if version := self.engine.series_of(key).version:
                self.engine.validator.versions[key.model].add(version)
        for each in plan.done:
            self._share.add(each.findings.account)
        logs.file_infos = [info for each in plan.done for info in each.findings.file_infos]
        logs.conclude()
        for line in logs.how_read():
            tell(line)
        self._share.conclude()
        starts = [place.start for own in self._periods.values() for place in own.periods]
        self._share.duration = max(starts) - min(starts)
        self._require_order()

    def _dues(self, swept: Selection | None, may_encode: bool) -> Iterator[Due]:
        every = [self.engine.series[key] for key in sorted(self._periods)]
        every = [series for series in every if not self._is_only_version(series)]
        steppers = [
            PeriodStepper(self.engine, series, self._periods.pop(series.key), self._grid)
            for series in every
        ]
        yield from heapq.merge(*(each.run() for each in steppers), key=when)
        for series, stepper in zip(every, steppers, strict=True):
            yield from stepper.finish()
            series.catch_up()

    def _require_order(self) -> None:
        for key, own in self._periods.items():
            series = self.engine.series_of(key)
            if series.history and any(place.start == NO_TIME for place in own.periods):
                raise InputError(
                    f"model {quote(key.model)} has events without a time, so "
                    f"{'its alerts' if series.watch else 'its history'} would need {_IN_ORDER} "
                    "Name their field with --field time=NAME, or leave out --cluster."
                )


def _for_workers(entry: LogEntry, are_local: bool) -> LogEntry:
    """They open an object themselves, with credentials of their own."""
    if is_remote(entry.path):
        return entry
    if entry.path == STDIN or not os.path.isfile(entry.path):
        raise InputError(f"{entry.path}: --cluster needs files that every worker can open")
    return entry if are_local else replace(entry, path=os.path.abspath(entry.path))


def _refuse_what_needs_order(settings: Settings) -> None:
    for flag, spans in (("--window", settings.every_window()), ("--step", [settings.step])):
        for span in spans:
            if span and span.events:
                raise InputError(
                    f"{flag} {span.name} counts events, so it needs {_IN_ORDER} "
                    "Give a duration such as 1h, or 'all'; or leave out --cluster."
                )
    if settings.mistakes_file:
        raise InputError("--mistakes needs single events, which a cluster does not return.")
    if settings.estimate:
        raise InputError(
            "--estimate is calibrated on the first events, so it needs "
            f"{_IN_ORDER} Leave out it or --cluster."
        )
