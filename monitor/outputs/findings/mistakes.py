"""A fall's most confident mistakes, from whatever still has its single events."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from monitor.engine.history_steps import settled
from monitor.engine.mistakes import Mistakes
from monitor.engine.view import View
from monitor.events.batch import Batch
from monitor.outputs.findings.falls import Fall
from monitor.settings.spans import Span
from monitor.stats.mistake import Mistake
from monitor.units import instant_of

MOST_MISTAKES = 6


def in_histories(fall: Fall, views: Iterable[View], fields: Sequence[str]) -> list[Mistake]:
    """Without ids. `views` are of the model as it went on, and `fields` its events' segments."""
    parts, covered = list[Batch](), 0
    for view in views:
        history = settled(view).history
        assert history
        events, first = history.recent.events, history.end - len(history.recent)
        positions, times, during = first + np.arange(len(events)), events.times(), fall.during
        is_during = (positions >= during.start) & (positions < during.stop)
        for field, value in fall.view.series.segment:
            is_during = (times >= during.begin) & (times < during.end)
            is_during &= len(events.segments) > (place := fields.index(field))
            if is_during.any():
                is_during &= events.segments[place].apply(value.__eq__, bool)
        if fall.measure.code is not None:
            is_during &= events.label == fall.measure.code
        parts += filter(len, [events[is_during & (positions >= covered)]])
        covered = history.end
    if not parts:
        return []
    wrong, model = Mistakes(MOST_MISTAKES, fields, fall.view.settings.cut), fall.view.series.model
    wrong.add(events := Batch.concat(parts), fall.view.classes, len(events))
    return wrong.listed(model, Span("all"), None, len(events), fall.view.classes)


def with_ids(fall: Fall, model: View) -> list[Mistake]:
    """Of those that a live model keeps for its windows."""
    start, _, begin, end, _ = fall.during
    if fall.is_timed:
        window = Span("", duration=end - begin)
    elif fall.is_over or fall.segment:
        return []
    else:
        window = Span("", events=model.seen - start)
    return among(fall, replace(model, window=window, end=end).mistakes())


def among(fall: Fall, mistakes: Iterable[Mistake]) -> list[Mistake]:
    def is_of_fall(mistake: Mistake) -> bool:
        time, segment, code = mistake["time"], dict(fall.view.series.segment), fall.measure.code
        is_during = time is not None and fall.during.begin <= instant_of(time) < fall.during.end
        is_of_class = code is None or mistake["label"] == fall.view.classes.names[code]
        return is_during and is_of_class and segment.items() <= mistake["segments"].items()

    return list(filter(is_of_fall, mistakes))[:MOST_MISTAKES]
