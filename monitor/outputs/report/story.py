"""What a report remembers of a replay, in memory that does not grow with the results."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from monitor.engine.core import Engine
from monitor.engine.view import View
from monitor.events.names import natural_order
from monitor.outputs.segment_table import SegmentTable, Told, ranked_tables
from monitor.outputs.snapshot.document import evaluated_window, snapshot_of
from monitor.outputs.snapshot.estimates import (
    MOST_ESTIMATES,
    Estimated,
    estimated_in,
    with_estimates,
)
from monitor.outputs.snapshot.folds import Fold, fold_of, mean_over
from monitor.outputs.snapshot.timeline import timeline_of
from monitor.outputs.version_table import version_rows
from monitor.settings import Settings
from monitor.stats.alert_status import DRIFT, AlertEvent
from monitor.stats.result import Result
from monitor.stats.snapshot import FoldsSection, Snapshot

_MOST_WINDOWS = 12  # as folds
_MOST_FOLDS = 100  # of a column


class Story:
    """One window of one model."""

    def __init__(self, view: View, result: Result) -> None:
        self.view, self.result = view, result  # the last ones
        self.results = 0
        self._estimates: list[Estimated] = []  # of every so many results
        self._every = 1
        self._folds: list[Fold | None] = []
        self._apart = 0  # how many windows did not overlap
        self._stride = 1
        self._covered = 0  # events, up to the end of the last of those

    def add(self, view: View, result: Result) -> None:
        if self.results and self.results % self._every == 0:
            self._estimates += estimated_in(self.result)
        if len(self._estimates) == MOST_ESTIMATES:
            self._estimates, self._every = self._estimates[1::2], self._every * 2
        self.results += 1
        if _start(view) > _start(self.view):  # else the window was still filling
            self._add_fold(self.view)
        self.view, self.result = view, result

    def estimates(self) -> list[Estimated]:
        return self._estimates + estimated_in(self.result)

    def folds(self) -> FoldsSection | None:
        """Once the replay is over."""
        if self._apart:
            self._add_fold(self.view)
        count = f"{len(self._folds)} of the" if self._stride > 1 else "The"
        source = f"{count} replay's {self._apart:,} windows that do not overlap"
        return mean_over(self._folds, source + ", evenly spread" * (self._stride > 1))

    def _add_fold(self, view: View) -> None:
        if _start(view) < self._covered:
            return
        if self._apart % self._stride == 0:
            if len(self._folds) == _MOST_WINDOWS:
                self._folds, self._stride = self._folds[::2], self._stride * 2
            name = f"events {_start(view) + 1:,} to {view.seen:,}"
            self._folds.append(fold_of(name, view))
        self._apart += 1
        self._covered = view.seen


def _start(view: View) -> int:
    return view.seen - view.contents.events


class Stories:
    """Is told every result of a replay, in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stories: dict[tuple[str, str], Story] = {}
        self._fold_views: dict[tuple[str, str], dict[str, View]] = {}  # the last of each value
        self._segments: dict[tuple[str, str], dict[tuple[str, str], Result]] = {}  # the same
        self._fold_field = settings.figure.fold_field.casefold()

    def __iter__(self) -> Iterator[Story]:
        windows = [window.name for window in self._settings.every_window()]
        keys = sorted(self._stories, key=lambda key: (natural_order(key[0]), windows.index(key[1])))
        return (self._stories[key] for key in keys)

    def add(self, view: View, result: Result) -> None:
        key = result["model"], result["window"]
        if not result["segment"]:
            if key not in self._stories:
                self._stories[key] = Story(view, result)
            self._stories[key].add(view, result)
        for field, value in result["segment"].items():
            if field.casefold() != self._fold_field:
                self._segments.setdefault(key, {})[field, value] = result
            else:
                views = self._fold_views.setdefault(key, {})
                if value in views or len(views) < _MOST_FOLDS:
                    views[value] = view

    def segments(self, story: Story, told: Told = ()) -> SegmentTable | None:
        own = self._segments.get((story.result["model"], story.result["window"]), {})
        return next(ranked_tables([story.result, *own.values()], told), None)

    def versions(self, story: Story) -> list[list[str]]:
        own = self._segments.get((story.result["model"], story.result["window"]), {})
        results = [result for result in own.values() if "version" in result]
        return version_rows(results) if results else []

    def snapshot(self, story: Story, alerts: Sequence[AlertEvent], engine: Engine) -> Snapshot:
        """Of the story's last window, with the timeline and the folds of the whole replay."""
        model, series = story.result["model"], engine.series[story.view.series]
        view = replace(story.view, reference=series.watch.usual_events if series.watch else None)
        timeline = timeline_of(replace(view, history=series.history), engine.selection)
        views = self._fold_views.get((model, story.result["window"]), {})
        own_alerts = (event for event in alerts if event["model"] == model and not event["segment"])
        return snapshot_of(
            evaluated_window(view, self._settings),
            alerts=[event for event in own_alerts if event["alert"] != DRIFT],
            timeline=with_estimates(timeline, story.estimates()),
            folds=folds_of_column(self._settings.figure.fold_field, views) or story.folds(),
        )


def folds_of_column(field: str, views: Mapping[str, View]) -> FoldsSection | None:
    """`views` are by the column's value."""
    values = sorted(views, key=natural_order)[:_MOST_FOLDS]
    which = "the first " * (len(values) == _MOST_FOLDS)
    column = [fold_of(f"{field} {value}", views[value]) for value in values]
    folds = mean_over(column, f"The folds are {which}{len(values)} values of {field}")
    return folds and folds | {"field": field}
