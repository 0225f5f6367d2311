"""A series as the store's record, and back. Its blocks are stored apart, and named by number."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from monitor.engine.block_records import restore_events, store_events, with_segments
from monitor.engine.blocks import Block, CompactedBlock
from monitor.engine.core import Engine
from monitor.engine.detector_records import restore_detector, store_detector
from monitor.engine.drift import Drift
from monitor.engine.history import History
from monitor.engine.history_watch import HistoryWatch
from monitor.engine.mistakes import Wrong
from monitor.engine.periods import Resolution
from monitor.engine.reference import ReferenceSample
from monitor.engine.series import Series
from monitor.engine.versions import VersionSpan
from monitor.engine.view import SeriesKey
from monitor.engine.watch import Watch
from monitor.events.batch import Batch
from monitor.store.records import (
    StoredDrift,
    StoredHistory,
    StoredMistakes,
    StoredReference,
    StoredSeries,
)

Number = Callable[[Block | CompactedBlock], int]
Blocks = Mapping[int, Any]

_OF_BOTH = "label", "predicted", "time", "id", "segments", "serial"  # a batch, and mistakes


def store_series(engine: Engine, series: Series, number: Number) -> StoredSeries:
    buffer, key = series.buffer, series.key
    for each in filter(None, (buffer, series.predictions)):
        each.merge()
    fields = () if key.segment else engine.settings.segment_fields
    return StoredSeries(
        key.model,
        list(key.segment),
        series.seen,
        series.latest,
        series.last_arrival,
        compacted=list(map(number, buffer.compacted)),
        blocks=list(map(number, buffer.blocks)),
        predictions=list(map(number, series.predictions.blocks if series.predictions else ())),
        history=store_history(series.history, series.watch, fields, number)
        if series.history
        else None,
        origin=engine.origin(key),
        is_reset=series.is_reset,
        reference=_store_reference(series.reference) if series.reference else None,
        mistakes=_store_mistakes(series, fields),
        versions=dict(series.versions.marks) if series.versions else {},
    )


def _store_mistakes(series: Series, fields: Sequence[str]) -> StoredMistakes | None:
    if series.mistakes:
        series.mistakes.prune(series.buffer)
    for wrong in series.mistakes.parts if series.mistakes else ():
        assert wrong.position is not None
        shared = {name: getattr(wrong, name) for name in _OF_BOTH}
        events = store_events(Batch(**shared, scores=wrong.score))
        return StoredMistakes(events, list(fields), wrong.confidence, wrong.position)
    return None


def _restore_mistakes(stored: StoredMistakes, fields: Sequence[str]) -> Wrong:
    events = with_segments(restore_events(stored.events), stored.segments, fields)
    shared = {name: getattr(events, name) for name in _OF_BOTH}
    score = np.asarray(events.scores)
    return Wrong(**shared, score=score, confidence=stored.confidence, position=stored.position)


def _store_reference(sample: ReferenceSample) -> StoredReference:
    parts = list(map(store_events, sample.parts))
    return StoredReference(parts, sample.published, sample.is_open, sample.seen, sample.end)


def restore_series(engine: Engine, stored: StoredSeries, blocks: Blocks) -> Series:
    """With another --reference, the alerts and the estimate start again."""
    series = engine.series_of(SeriesKey(stored.model, tuple(stored.segment)))
    series.latest, series.last_arrival = stored.latest, stored.last_arrival
    series.buffer.seen = stored.seen
    series.buffer.compacted = [blocks[number] for number in stored.compacted]
    series.buffer.blocks = [blocks[number] for number in stored.blocks]
    if series.versions:
        series.versions.marks = {name: VersionSpan(*own) for name, own in stored.versions.items()}
    if series.predictions:
        series.predictions.blocks = [blocks[number] for number in stored.predictions]
        series.predictions.seen = sum(map(len, series.predictions.blocks))

    goes_on = stored.origin == engine.origin(series.key)
    if goes_on and stored.is_reset:
        engine.reset(series)
    if goes_on and (sample := series.reference) and (kept := stored.reference):
        sample.parts = list(map(restore_events, kept.parts))
        sample.published, sample.is_open = kept.published, kept.is_open
        sample.seen, sample.end = kept.seen, kept.end

    fields = () if stored.segment else engine.settings.segment_fields
    if series.mistakes and stored.mistakes:
        series.mistakes.parts = [_restore_mistakes(stored.mistakes, fields)]
    if history := series.history:
        if stored.history:
            restore_history(
                history, series.watch if goes_on else None, stored.history, fields, blocks
            )
        else:
            history.periods = history.resolution.merged(
                series.buffer.compacted, 0, stored.latest or 0
            )
            for block in series.buffer.blocks:
                history.add(with_segments(block.events, (), fields))
            history.compact()
        if series.watch and not (goes_on and stored.history and stored.history.detector):
            series.watch.start_here()
    return series


def store_drift(drift: Drift, number: Number) -> Iterator[StoredDrift]:
    for model, watch in drift.watches.items():
        yield StoredDrift(model, store_history(watch.history, watch, (), number))


def restore_drift(drift: Drift, stored: StoredDrift, blocks: Blocks) -> None:
    if drift.is_on(stored.model):
        watch = drift.watch_of(stored.model)
        restore_history(watch.history, watch, stored.history, (), blocks)
        watch.seen = watch.history.end


def store_history(
    history: History, watch: HistoryWatch | None, fields: Sequence[str], number: Number
) -> StoredHistory:
    if watch or history.corrections:
        history.settle()
    return StoredHistory(
        list(map(number, history.periods)),
        number(history.recent),
        list(map(number, history.new)),
        list(fields),
        history.expired,
        history.resolution.coarseness,
        store_detector(watch.state) if watch else None,
        watch.cause if isinstance(watch, Watch) else {},
        list(watch.lifts.items()) if isinstance(watch, Watch) else [],
    )


def restore_history(
    history: History,
    watch: HistoryWatch | None,
    stored: StoredHistory,
    fields: Sequence[str],
    blocks: Blocks,
) -> None:
    def events(number: int) -> Block:
        block: Block = blocks[number]
        same = stored.segments == list(fields)
        return block if same else Block(with_segments(block.events, stored.segments, fields))

    history.periods = [blocks[number] for number in stored.periods]
    history.recent, history.new = events(stored.recent), list(map(events, stored.new))
    history.unsettled = sum(map(len, history.new))
    history.expired, history.resolution = stored.expired, Resolution(stored.coarseness)
    if watch and stored.detector:
        watch.resume(restore_detector(stored.detector))
    if isinstance(watch, Watch) and stored.detector:
        watch.cause = stored.cause
        watch.lifts = dict(stored.lifts) if stored.segments == list(fields) else {}
