"""What a report says of one model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from monitor.engine.core import Engine
from monitor.engine.history_steps import settled
from monitor.engine.view import View, evaluate
from monitor.events.description import describe
from monitor.files import folder_name
from monitor.outputs.findings.backtest import ReplayFindings
from monitor.outputs.findings.chronicle import TOLD_FALLS, Chronicle
from monitor.outputs.findings.concerns import Concern
from monitor.outputs.findings.mistakes import in_histories
from monitor.outputs.pages.pictures import Picture, of_snapshot
from monitor.outputs.report.story import Stories, Story, folds_of_column
from monitor.outputs.segment_table import SegmentTable, Told, ranked_tables
from monitor.outputs.snapshot.document import evaluated_window, snapshot_of
from monitor.outputs.wording import between
from monitor.settings.spans import Span
from monitor.stats.alert_status import AlertEvent
from monitor.stats.mistake import Mistake
from monitor.stats.result import Result
from monitor.stats.snapshot import Snapshot

_BESIDE = ("roc", "confusion", "reference")  # the figures of a last window
# Against its own latest week, a whole log says nothing.
_NOT_OF_WHOLE = ("reference",)


class LastWindow(NamedTuple):
    place: str  # of its files
    result: Result
    is_partial: bool  # else it is the whole log
    figure_names: list[str]
    figures: list[Picture]
    segments: SegmentTable | None
    versions: list[list[str]]

    @property
    def called(self) -> str:
        window = self.result["window"]
        return f"last {int(window):,} events" if window.isdecimal() else f"last {window}"


class Chapter(NamedTuple):
    model: str
    anchor: str
    is_drawn: bool
    concerns: list[Concern]
    chronicle: Chronicle | None
    mistakes: list[list[Mistake]]  # of its first falls
    whole_title: str
    span: str
    place: str
    whole: Result
    colours: dict[str, int]
    figure_names: list[str]
    figures: list[Picture]
    segments: SegmentTable | None
    versions: list[list[str]]
    windows: list[LastWindow]
    schema: dict[str, Any]


def place_of(result: Result) -> str:
    return "/".join(map(folder_name, (result["model"], result["window"])))


class Chapters:
    def __init__(
        self,
        engine: Engine,
        stories: Stories,
        findings: ReplayFindings,
        alerts: Sequence[AlertEvent],
    ) -> None:
        self._engine, self._settings = engine, engine.settings
        self._stories, self._findings, self._alerts = stories, findings, alerts

    def of_model(
        self, stories: list[Story], witnesses: list[View], is_drawn: bool
    ) -> tuple[Chapter, list[Snapshot]]:
        """With the snapshot of each window, and then the whole log's if that is none of them.
        `witnesses` are views of the model from when its alerts came."""
        model = stories[0].result["model"]
        snapshots = [self._stories.snapshot(s, self._alerts, self._engine) for s in stories]
        windows = [
            self._window(story, snapshot, is_drawn)
            for story, snapshot in zip(stories, snapshots, strict=True)
        ]
        concerns, chronicle = self._findings[model]
        told = _told(chronicle)
        place = next((at for at, own in enumerate(windows) if not own.is_partial), None)
        if place is None and chronicle:
            view, segments = self._from_history(chronicle.view, stories[0], snapshots, told)
            whole, versions = snapshots[-1], []
        else:
            view, whole = stories[place or 0].view, snapshots[place or 0]
            segments = self._stories.segments(stories[place or 0], told)
            versions = windows[place or 0].versions
            windows[place or 0] = windows[place or 0]._replace(is_partial=False)
        names = [name for name in whole["figures"] if name not in _NOT_OF_WHOLE]
        views, fields = [*witnesses, *[view] * bool(chronicle)], self._settings.segment_fields
        falls, result = chronicle.falls[:TOLD_FALLS] if chronicle else [], whole["result"]
        is_whole = result["events"] == result["seen"]
        chapter = Chapter(
            model=model,
            anchor=f"model-{folder_name(model)}",
            is_drawn=is_drawn,
            concerns=concerns,
            chronicle=chronicle,
            mistakes=[in_histories(fall, views, fields) for fall in falls],
            whole_title="The whole log" if is_whole else f"The last window {result['window']}",
            span=between(times[0], times[1] + 1) if (times := view.times()) else "",
            place=place_of(result),
            whole=result | {"confusion": None},  # large, and only the figures show it
            colours=dict(zip(result["classes"], whole["colours"], strict=True)),
            figure_names=names,
            figures=of_snapshot(whole, names * is_drawn, self._settings.figure.log_fpr),
            segments=segments,
            versions=versions,
            windows=windows,
            schema=describe(self._engine.validator, model),
        )
        return chapter, snapshots

    def _window(self, story: Story, snapshot: Snapshot, is_drawn: bool) -> LastWindow:
        result, names = snapshot["result"], snapshot["figures"]
        shown = [name for name in _BESIDE if name in names and is_drawn]
        return LastWindow(
            place_of(result),
            result | {"confusion": None},
            result["events"] < result["seen"],
            names,
            of_snapshot(snapshot, shown, self._settings.figure.log_fpr),
            self._stories.segments(story),
            self._stories.versions(story),
        )

    def _from_history(
        self, model: View, first: Story, snapshots: list[Snapshot], told: Told
    ) -> tuple[View, SegmentTable | None]:
        """Adds the whole log's snapshot."""
        view, field = _whole(model), self._settings.figure.fold_field
        every = list(map(_whole, self._findings.segments(view.series.model)))
        folds = {own.series.segment[0][1]: own for own in every if self._findings.is_fold(own)}
        window = evaluated_window(view, self._settings)
        snapshots.append(
            snapshot_of(
                window,
                alerts=snapshots[0]["alerts"],
                timeline=snapshots[0]["timeline"],
                folds=folds_of_column(field, folds) or first.folds(),
            )
        )
        segments = [own for own in every if not self._findings.is_fold(own)]
        selection = self._engine.selection.essential()
        results = evaluate(segments, selection) if segments else ()
        return view, next(ranked_tables([window.result, *results], told), None)


def _told(chronicle: Chronicle | None) -> Told:
    """The segments that fell. Over a whole log, a fall of days is nearly gone."""
    told = []
    for fall in chronicle.falls if chronicle else ():
        own = fall.blamed if fall.blamed in fall.segments else None
        if segment := own.segment if own else fall.view.series.segment:
            told.append((dict(segment), f"fell to {(own or fall).value:.2f} {fall.when}"))
    return told


def _whole(view: View) -> View:
    history = (view := settled(view)).history
    assert history
    contents = history.at(history.expired, history.end)
    return replace(view, window=Span("all"), contents=contents, cbpe=None, wrong=None)
