"""Compares live models, or versions of one, in each window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from monitor.engine.blocks import WindowSlice, sample_of
from monitor.engine.matching import as_pairs, model_sample, notes_on_times, part_and_whole
from monitor.engine.pairing_buffer import MatchedEvents, PairingBuffer, WindowPairs, events_of
from monitor.engine.versions import model_and_version, of_version, segment_of
from monitor.engine.view import View
from monitor.errors import InputError
from monitor.events.batch import Batch
from monitor.events.classes import Classes, ClassList
from monitor.settings import Settings
from monitor.settings.spans import Span
from monitor.stats.comparison import Comparison
from monitor.stats.differences import ModelSample, compare_events
from monitor.stats.sufficient import SufficientStats

_NO_CLASSES = ClassList(("",), (0,), None)  # a sample needs one; no real class has this name


class _ModelState(Struct, frozen=True):
    """One model, or one version of it, at one moment."""

    name: str
    model: str
    views: dict[str, View]  # by window; none before its first labelled event
    classes: ClassList
    score_type: str
    buffer: WindowSlice
    revision: int
    is_full: bool

    def unpaired(self, window: Span) -> ModelSample:
        view = self.views.get(window.name)
        if view is None or view.withheld:
            return ModelSample(
                self.name, _NO_CLASSES.listed, SufficientStats(sample_of([], _NO_CLASSES, "raw")), 0
            )
        stats, events = view.stats(), view.contents.events
        return ModelSample(self.name, view.classes.listed, stats, events, parts=view.parts(stats))

    def paired(self, events: Batch) -> ModelSample:
        return model_sample(self.name, events, self.classes, self.score_type, paired=True)


class LiveComparisons:
    def __init__(self, settings: Settings, classes: Mapping[str, Classes]) -> None:
        self._settings, self._classes = settings, classes
        models = {model for pair in settings.compare for model in pair}
        self._buffers = {model: PairingBuffer(settings.compare_memory) for model in models}
        for a, b in settings.compare:
            if not self._shared_windows(a, b):
                raise InputError(f"--compare {a},{b}: the models need a window in common")
        self._known: dict[object, Any] = {}  # what the last evaluation worked out, by its inputs

    @property
    def nbytes(self) -> int:
        """At most."""
        return len(self._buffers) * self._settings.compare_memory

    def observe(self, model: str, batch: Batch, backlog_until: int | None) -> None:
        """Labelled events and corrections."""
        for name, version in self._sides_of(model) if not self._settings.unpaired else ():
            if own := of_version(batch, self._settings.segment_fields, version):
                self._buffers[name].add(own, backlog_until)

    def take(self, views: Sequence[View]) -> Callable[[], list[Comparison]]:
        """Runs under the engine's lock; what it returns does the work, outside it."""
        return partial(self._compare, {name: self._state(name, views) for name in self._buffers})

    def forget(self, model: str) -> None:
        for name, _ in self._sides_of(model):
            self._buffers[name] = PairingBuffer(self._settings.compare_memory)

    def events(self) -> dict[str, Batch]:
        """Those that are kept for pairing, by model."""
        kept = {model: events_of(buffer.contents()) for model, buffer in self._buffers.items()}
        return {model: events for model, events in kept.items() if events}

    def extend(self, events: Mapping[str, Batch]) -> None:
        """With what `events` gave."""
        for model in self._buffers.keys() & events.keys() if not self._settings.unpaired else ():
            self._buffers[model].extend(events[model])

    def _side(self, name: str, *models: str) -> tuple[str, str | None]:
        return model_and_version(name, [*self._classes, *self._settings.models, *models])

    def _sides_of(self, model: str) -> list[tuple[str, str | None]]:
        """The compared names that stand for a model or for a version of it."""
        sides = {name: self._side(name, model) for name in self._buffers if name.startswith(model)}
        return [(name, version) for name, (own, version) in sides.items() if own == model]

    def _state(self, name: str, views: Sequence[View]) -> _ModelState:
        (model, version), buffer = self._side(name), self._buffers[name]
        key = model, segment_of(version) if version else ()
        return _ModelState(
            name,
            model,
            {view.window.name: view for view in views if view.series == key},
            self._classes[model].now() if model in self._classes else _NO_CLASSES,
            self._settings.of_model(model).score_type,
            buffer.contents(),
            buffer.revision,
            buffer.is_full,
        )

    def _shared_windows(self, a: str, b: str) -> list[Span]:
        ours, theirs = (self._settings.of_model(self._side(name)[0]).windows for name in (a, b))
        return [window for window in dict.fromkeys(ours) if window in theirs]

    def _compare(self, models: dict[str, _ModelState]) -> list[Comparison]:
        before, self._known = self._known, {}

        def once(inputs: object, compute: Callable[[], Any]) -> Any:
            if inputs not in self._known:
                self._known[inputs] = before[inputs] if inputs in before else compute()
            return self._known[inputs]

        pairs = ((models[a], models[b]) for a, b in self._settings.compare)
        return [each for a, b in pairs for each in self._in_each_window(a, b, once)]

    def _in_each_window(
        self, a: _ModelState, b: _ModelState, once: Callable[[object, Callable[[], Any]], Any]
    ) -> Iterator[Comparison]:
        buffers = a.name, a.revision, a.classes, b.name, b.revision, b.classes
        pairs: MatchedEvents | None = once(buffers, partial(_pairs, a, b))
        for window in self._shared_windows(a.name, b.name):
            views = [view for side in (a, b) if (view := side.views.get(window.name))]
            withheld = [view.series.model for view in views if view.withheld]
            chosen = pairs.within(window, views[0].end) if pairs and views else None
            if pairs and chosen and chosen.is_paired and not withheld:
                # Windows that hold the same pairs are worked out once.
                rows = buffers, len(chosen.a), int(chosen.a[0]), int(chosen.a[-1])
                comparison = once(rows, partial(_paired, a, b, pairs, chosen)).copy()
                comparison["left_out"] = {"a": chosen.left_out[0], "b": chosen.left_out[1]}
            else:
                contents = a.name, b.name, window, *(view.fingerprint for view in views)
                comparison = once(contents, partial(_unpaired, a, b, window)).copy()
            if withheld:
                comparison["verdict"] = f"No verdict: the results of {withheld[0]} are withheld."
            elif a.name == b.model or b.name == a.model:
                why = part_and_whole(a.name, b.name)
                comparison["verdict"], comparison["better"] = f"No verdict: {why}", None
            comparison["window"] = window.name
            notes = _notes(chosen, window, a.is_full or b.is_full) if chosen else []
            comparison["notes"] = comparison["notes"] + notes
            yield comparison


def _pairs(a: _ModelState, b: _ModelState) -> MatchedEvents | None:
    ours, theirs = events_of(a.buffer), events_of(b.buffer)
    return MatchedEvents.of(ours, theirs, a.classes, b.classes) if ours and theirs else None


def _paired(
    a: _ModelState, b: _ModelState, pairs: MatchedEvents, chosen: WindowPairs
) -> Comparison:
    ours, theirs = as_pairs(pairs.a.but(serial=None)[chosen.a], pairs.b.but(serial=None)[chosen.b])
    return compare_events(a.paired(ours), b.paired(theirs), paired=True)


def _unpaired(a: _ModelState, b: _ModelState, window: Span) -> Comparison:
    comparison = compare_events(a.unpaired(window), b.unpaired(window), paired=False)
    views = (side.views.get(window.name) for side in (a, b))
    comparison["notes"] += notes_on_times(*(view.times() if view else None for view in views))
    return comparison


def _notes(chosen: WindowPairs, window: Span, is_full: bool) -> list[str]:
    notes = []
    if chosen.disagreeing:
        outcome = "they are left out" if chosen.is_paired else "so the test is unpaired"
        notes.append(f"The labels of {chosen.disagreeing:,} shared ids disagree; {outcome}.")
    is_short = len(chosen.a) + chosen.disagreeing != window.events
    if chosen.is_paired and is_full and chosen.has_oldest and is_short:
        notes.append("These are the window's newest pairs: compare_memory holds no more.")
    return notes
