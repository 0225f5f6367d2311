"""Hands out the tasks, and sees to it that together they do what one machine would have."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.engine.view import SeriesKey
from monitor.errors import InputError
from monitor.events.classes import ClassError
from monitor.offline.cluster import tasks
from monitor.offline.cluster.numbering import Known, renumberings, states, together
from monitor.offline.cluster.periods import PeriodSet
from monitor.offline.cluster.shares import Account
from monitor.offline.cluster.tasks import Findings, Job
from monitor.sources.file_info import may_miss_labels
from monitor.sources.files import Progress
from monitor.units import MIB

Future = Any
Launch = Callable[[Known], Future]  # starts a task that knows these classes already

_BYTES_A_TASK = 256 * MIB
_UNMATCHED_A_TASK = 2_000_000
_TASKS_A_THREAD = 2
_OF_CLASSES = {"unknown_class", "no_positive_class"}  # reasons of rejection


class Done(Struct):
    outcome: Future
    findings: Findings


class Plan:
    def __init__(self, client: Any, job: Job, progress: Progress) -> None:
        self.known: Known = {}
        self.done: list[Done] = []
        self._client, self._job, self._progress = client, job, progress
        self._threads = max(sum(client.nthreads().values()), 1)

    def run(self) -> PeriodSet:
        self._read_and_join()
        if segments := self._segments_with_room():
            self._job = replace(self._job, segments=segments)
            self._read_and_join()
        parts = [
            self._submit(partial(tasks.renumber, self._job, **self._codes(each)), each.outcome)
            for each in self.done
        ]
        for each in self.done:
            each.outcome = None  # so that the workers may forget it
        while len(parts) > 1:
            merge = partial(tasks.merge, self._job)
            parts = [self._submit(merge, *few) for few in tasks.in_fours(parts)]
        periods: PeriodSet = parts[0].result()
        return periods

    def _read_and_join(self) -> None:
        self.known, self.done = {}, []
        shares = _shares([each.size for each in self._job.entries], self._threads * _TASKS_A_THREAD)
        self._settle([partial(self._read, files) for files in shares])
        infos = [info for each in self.done for info in each.findings.file_infos]
        if not self._job.seeks_labels and may_miss_labels(infos, self._job.settings):
            self._job = replace(self._job, seeks_labels=True)
            self._read_and_join()
            return
        settings, end = self._job.settings, max(each.findings.account.end for each in self.done)
        if settings.as_of is None and any(own.join.lag for own in settings.every_model()):
            self._job = replace(self._job, settings=settings.but(as_of=end))
            if any(own.join.delay for own in settings.every_model()):
                self._read_and_join()  # since whole events, too, were judged by each share's end
                return
        if not any(each.findings.unmatched for each in self.done):
            return
        unmatched = sum(each.findings.unmatched for each in self.done)
        parts = max(self._threads, unmatched // _UNMATCHED_A_TASK)
        splits = [
            self._submit(partial(tasks.split, parts=parts, **self._codes(each)), each.outcome)
            for each in self.done
            if each.findings.unmatched
        ]
        read = Account(places=[p for each in self.done for p in each.findings.account.places])
        pieces = [[self._submit(itemgetter(part), own) for own in splits] for part in range(parts)]
        del splits
        self._settle([partial(self._join, read, own) for own in pieces])

    def _read(self, files: range, known: Known) -> Future:
        return self._submit(partial(tasks.read, self._job, files, known))

    def _join(self, read: Account, pieces: list[Future], known: Known) -> Future:
        return self._submit(partial(tasks.join, self._job, read, known), *pieces)

    def _settle(self, launches: Sequence[Launch]) -> None:
        """Which rows a task rejects may depend on the classes that earlier tasks have found. Such
        a task runs again, knowing them."""

        def start(launch: Launch) -> tuple[Future, Future, object]:
            outcome = launch(self.known)
            return outcome, self._submit(attrgetter("findings"), outcome), states(self.known)

        started = list(map(start, launches))
        for place in range(len(launches)):
            if self._is_doubtful(*started[place][1:]):
                for later in range(place, len(launches)):
                    if self._is_doubtful(*started[later][1:]):
                        started[later] = start(launches[later])
            findings: Findings = started[place][1].result()
            if findings.refusal:
                raise InputError(findings.refusal)
            self.known = together(self.known, findings.classes)
            if len(self.known) > (limit := self._job.settings.limits.models):
                raise InputError(f"the logs are past the limit of {limit:,} models (limits.models)")
            self.done.append(Done(started[place][0], findings))
            self._progress((place + 1) / len(launches))

    def _is_doubtful(self, future: Future, knew: object) -> bool:
        findings: Findings = future.result()
        if knew == states(self.known):
            return False
        with suppress(ClassError):
            together(self.known, findings.classes)
            return bool(findings.refusal or _OF_CLASSES & findings.account.rejections.counts.keys())
        return True

    def _segments_with_room(self) -> list[SeriesKey]:
        """The values that came first, if a segment has too many. Otherwise none."""
        everything = [each.findings for each in self.done]
        firsts = sorted((first, key) for each in everything for key, first in each.firsts.items())
        keys, values, kept = dict.fromkeys(key for _, key in firsts), Counter[object](), []
        for key in keys:
            values[field := (key.model, key.segment[0][0])] += 1
            kept += [key] * (values[field] <= self._job.settings.limits.segment_values)
        return kept if len(kept) < len(keys) or any(each.pooled for each in everything) else []

    def _codes(self, done: Done) -> dict[str, Any]:
        return {"renumberings": renumberings(done.findings.classes, self.known)}

    def _submit(self, work: Callable[..., object], *futures: Future) -> Future:
        return self._client.submit(work, *futures, pure=False)


def _shares(sizes: Sequence[int], fewest: int) -> list[range]:
    """Runs of files of about equal size."""
    ends = np.cumsum([size + 1 for size in sizes])
    count = max(fewest, int(ends[-1]) // _BYTES_A_TASK)
    middles = ends - np.diff(ends, prepend=0) / 2
    edges = np.unique(middles.searchsorted(np.linspace(0, ends[-1], count + 1)))
    return [range(*pair) for pair in pairwise(edges.tolist())]
