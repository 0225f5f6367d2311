"""What workers do: read some files, or join the rows of some ids; then merge the periods."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain

from msgspec import Struct, field

from monitor.engine.core import OTHER, Engine
from monitor.engine.view import SeriesKey
from monitor.errors import InputError
from monitor.events.batch import Batch
from monitor.events.categorical import Categorical
from monitor.ids import hashed
from monitor.offline.cluster.grid import Grid
from monitor.offline.cluster.numbering import Known, Renumbering
from monitor.offline.cluster.periods import PeriodSet
from monitor.offline.cluster.shares import Account, Share, ShareOfLogs, UnmatchedRows
from monitor.offline.partitions import scattered
from monitor.settings import Settings
from monitor.sources.entries import LogEntry
from monitor.sources.file_info import FileInfo

_MERGED_AT_ONCE = 4  # so each set of periods has that share of the memory


class Job(Struct, frozen=True):
    """What every task is told."""

    settings: Settings
    entries: Sequence[LogEntry]
    is_watched: bool  # whether the command runs the alerts
    segments: Sequence[SeriesKey] = ()  # the values that have room, once some are known to lack it
    seeks_labels: bool = False  # in what --since and --until skip


class Findings(Struct):
    """The small part of a task's outcome, which goes back to the command."""

    account: Account = field(default_factory=Account)
    classes: Known = field(default_factory=dict)
    file_infos: list[FileInfo] = field(default_factory=list)
    firsts: dict[SeriesKey, tuple[int, int]] = field(default_factory=dict)  # clock and position
    pooled: bool = False  # whether a segment had too many values
    unmatched: int = 0
    refusal: str | None = None


class Outcome(Struct):
    findings: Findings
    periods: PeriodSet
    unmatched: UnmatchedRows

    def __sizeof__(self) -> int:
        return self.periods.__sizeof__() + self.unmatched.__sizeof__()


def read(job: Job, files: range, known: Known) -> Outcome:
    def work(share: Share, findings: Findings, settings: Settings) -> None:
        logs = ShareOfLogs(job.entries, settings)
        findings.file_infos = logs.file_infos
        share.read_apart(logs.read_some(files, job.seeks_labels), files.start)

    return _outcome(job, known, work)


def split(
    outcome: Outcome, parts: int, renumberings: Mapping[str, Renumbering]
) -> list[UnmatchedRows]:
    """By id, so that a prediction and its label meet whichever files they are in."""
    shares = [UnmatchedRows() for _ in range(parts)]
    for model, rows in outcome.unmatched.streams:
        if isinstance(rows, Batch):
            rows = rows.recoded(renumberings[str(model)].codes)
        for part, own in Categorical.of((hashed(scattered(rows)) >> 32) % parts).groups():
            shares[int(part)].streams.append((model, rows[own]))
    return shares


def join(job: Job, read: Account, known: Known, *unmatched: UnmatchedRows) -> Outcome:
    return _outcome(job, known, lambda share, _, __: share.join_apart(unmatched, read.places))


def renumber(job: Job, outcome: Outcome, renumberings: Mapping[str, Renumbering]) -> PeriodSet:
    periods = _no_periods(job)
    periods.absorb(outcome.periods, renumberings)
    return periods


def merge(job: Job, *parts: PeriodSet) -> PeriodSet:
    periods = _no_periods(job)
    for part in parts:
        periods.absorb(part)
    periods.compact()
    return periods


def in_fours(items: Sequence[object]) -> Iterator[Sequence[object]]:
    return (items[at : at + _MERGED_AT_ONCE] for at in range(0, len(items), _MERGED_AT_ONCE))


def _outcome(job: Job, known: Known, work: Callable[[Share, Findings, Settings], None]) -> Outcome:
    settings = job.settings.for_replay()  # here, since the memory limit follows the machine
    engine, findings, periods = (
        Engine(settings, lambda model: None, with_history=lambda key: False),
        Findings(),
        _no_periods(job),
    )
    classes = findings.classes = engine.validator.classes
    classes |= deepcopy(known)
    share = Share(settings, engine.validator)
    try:
        work(share, findings, settings)
    except InputError as error:
        findings.refusal = str(error)
        return Outcome(findings, periods, UnmatchedRows())
    for key in job.segments:
        if key.model in classes:
            engine.series_of(key)
    for model, batch in chain.from_iterable(each.items() for each in share.rounds()):
        segments = [(series.key, own) for series, own in engine.segments(model, batch)]
        for key, _ in segments:  # first, since their number decides how finely each is cut
            periods.series_of(key)
        for key, own in chain([(SeriesKey(model), batch)], segments):
            periods.add(key, own, classes[model].now(), settings.of_model(model).score_type)
            if key.segment and key.segment[0][1] != OTHER and own.position is not None:
                findings.firsts.setdefault(key, (int(own.moments()[0]), int(own.position[0])))
    periods.compact()
    unmatched = share.unmatched()
    findings.account, findings.pooled = share.account(), engine.pooled.total() > 0
    findings.unmatched = sum(len(rows) for _, rows in unmatched.streams)
    return Outcome(findings, periods, unmatched)


def _no_periods(job: Job) -> PeriodSet:
    settings = job.settings.for_replay()
    assert settings.memory_limit is not None
    return PeriodSet(Grid(settings, job.is_watched), settings.memory_limit // _MERGED_AT_ONCE)
