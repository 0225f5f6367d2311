"""Events, sketches and counters as the store's records, and back."""

from collections.abc import Sequence

from monitor.engine.blocks import Block, CompactedBlock
from monitor.engine.counters import Cause, Counters
from monitor.events.batch import Batch, BinaryScore, without_empty_version
from monitor.events.categorical import Categorical
from monitor.ids import ids_of
from monitor.store.records import StoredBlock, StoredCounters, StoredEvents, StoredSketch
from monitor.store.sketches import pack, unpack


def store_events(events: Batch) -> StoredEvents:
    return StoredEvents(
        events.label,
        events.predicted,
        events.scores,
        (events.binary.positive, events.binary.total) if events.binary else None,
        events.time,
        events.weight,
        None if events.id is None else [id.decode() or None for id in events.id.tolist()],
        [(each.codes, list(each.values)) for each in events.segments],
        events.serial,
        events.retracts,
    )


def restore_events(stored: StoredEvents) -> Batch:
    return Batch(
        label=stored.label,
        predicted=stored.predicted,
        scores=stored.scores,
        binary=BinaryScore(*stored.binary) if stored.binary else None,
        time=stored.time,
        weight=stored.weight,
        id=None if stored.id is None else ids_of(stored.id),
        segments=tuple(Categorical(*each) for each in stored.segments),
        serial=stored.serial,
        retracts=stored.retracts,
    )


def store_block(block: Block | CompactedBlock) -> StoredBlock:
    return store_events(block.events) if isinstance(block, Block) else store_sketch(block)


def store_sketch(block: CompactedBlock) -> StoredSketch:
    sketch = block.sketch
    kind = sketch.classes, sketch.positive, sketch.score_type
    return StoredSketch(
        pack(sketch), *kind, block.events, block.arrivals, block.times, block.serials
    )


def restore_block(stored: StoredBlock) -> Block | CompactedBlock:
    if isinstance(stored, StoredEvents):
        return Block(restore_events(stored))
    return restore_sketch(stored)


def restore_sketch(stored: StoredSketch) -> CompactedBlock:
    sketch = unpack(stored.sketch, stored.classes, stored.positive, stored.score_type)
    return CompactedBlock(sketch, stored.events, stored.arrivals, stored.times, stored.serials)


def store_counters(counters: Counters) -> StoredCounters:
    named = counters.as_dict()
    join = named.pop("join", {})
    return StoredCounters(named, join, dict(counters.causes))


def restore_counters(stored: StoredCounters) -> Counters:
    counters = Counters.of_dict({**stored.engine, "join": stored.join})
    counters.causes = {model: Cause(*cause) for model, cause in stored.causes.items()}
    return counters


def with_segments(events: Batch, stored: Sequence[str], wanted: Sequence[str]) -> Batch:
    """The segments of today's settings, from those of the settings that stored the events."""
    columns = dict(zip(stored, events.segments, strict=False))
    unknown = Categorical.constant(None, len(events))
    return events.but(segments=without_empty_version([columns.get(f, unknown) for f in wanted]))
