"""Writes a report's files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Protocol

from msgspec.structs import replace

from monitor.engine.blocks import WindowSlice
from monitor.engine.core import Engine
from monitor.engine.view import SeriesKey, View
from monitor.errors import InputError
from monitor.figures.catalog import FIGURES
from monitor.files import DATA_FILE
from monitor.outputs.findings.backtest import ReplayFindings
from monitor.outputs.findings.concerns import urgency
from monitor.outputs.report.chapters import Chapter, Chapters, place_of
from monitor.outputs.report.drawing_aside import DrawFiles, drawing_aside
from monitor.outputs.report.file import write_page
from monitor.outputs.report.inputs import Given, Inputs, LogCounts
from monitor.outputs.report.story import Stories, Story
from monitor.outputs.snapshot.document import write_snapshot
from monitor.settings.snapshots import IMAGE_FORMATS
from monitor.settings.spans import Span
from monitor.stats.alert_status import DRIFT, AlertEvent
from monitor.stats.result import Result
from monitor.stats.snapshot import Snapshot

MOST_DRAWN = 12  # models, since the figures of each take seconds and half a megabyte
_MOST_WITNESSES = 40  # each holds some megabytes of events


class Replayed(Protocol):
    """A replay whose log is read."""

    engine: Engine
    alerts: list[AlertEvent]
    on_alert: list[Callable[[AlertEvent], None]]

    @property
    def log(self) -> LogCounts: ...
    def losses(self) -> Iterator[str]: ...


class Report:
    def __init__(self, replay: Replayed, given: Given) -> None:
        self._replay, self._given, self._settings = replay, given, replay.engine.settings
        assert self._settings.report
        self._folder, self._stories = self._settings.report, Stories(self._settings)
        self.findings = ReplayFindings(replay.engine, replay.alerts)
        self._witnesses: list[View] = []
        replay.on_alert.append(self._witness)
        try:  # now, and not after a long replay
            self._folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise self._refusal(error) from None

    def add(self, view: View, result: Result) -> None:
        self._stories.add(replace(view, wrong=None), result)  # a report is passed around

    def write(self, floors: Iterable[str]) -> Path:
        """`floors` has a line for each."""
        replay, index = self._replay, self._folder / "index.html"
        by_model = defaultdict[str, list[Story]](list)
        for story in self._stories:
            by_model[story.result["model"]].append(story)
        models = sorted(by_model, key=self._rank)
        chapters = Chapters(replay.engine, self._stories, self.findings, replay.alerts)
        try:
            with drawing_aside() as draw:
                write_page(
                    index,
                    "report.html",
                    chapters=[
                        self._chapter(
                            chapters, by_model[model], draw if rank < MOST_DRAWN else None
                        )
                        for rank, model in enumerate(models)
                    ],
                    events=replay.alerts,
                    floors=list(floors),
                    inputs=Inputs.of(self._given, replay.log, replay.losses()),
                    settings=self._settings,
                )
        except OSError as error:
            raise self._refusal(error) from None
        return index

    def _witness(self, event: AlertEvent) -> None:
        """Now, the history still has the episode's single events."""
        if event["alert"] != DRIFT and len(self._witnesses) < _MOST_WITNESSES:
            view = self._replay.engine.series[SeriesKey(event["model"])].view(Span("all"))
            self._witnesses.append(replace(view, contents=WindowSlice(), cbpe=None))

    def _rank(self, model: str) -> tuple[float, ...]:
        """The worst first; and among those of which nothing worse is said, the weakest."""
        concerns, chronicle = self.findings[model]
        return *urgency(concerns), chronicle.usual if chronicle and chronicle.usual >= 0 else 1

    def _chapter(self, chapters: Chapters, stories: list[Story], draw: DrawFiles | None) -> Chapter:
        own = [view for view in self._witnesses if view.series == stories[0].view.series]
        chapter, snapshots = chapters.of_model(stories, own, is_drawn=bool(draw))
        for place, snapshot in enumerate(snapshots):
            folder = self._write_data(snapshot)
            if draw and place < len(stories):
                draw(snapshot, folder, self._settings.figure)
        return chapter

    def _write_data(self, snapshot: Snapshot) -> Path:
        folder = self._folder / place_of(snapshot["result"])
        folder.mkdir(parents=True, exist_ok=True)
        for kind in FIGURES:  # an earlier report's figure must not pass for this one's
            for format in IMAGE_FORMATS:
                (folder / f"{kind.name}.{format}").unlink(missing_ok=True)
        write_snapshot(snapshot, folder / DATA_FILE)
        return folder

    def _refusal(self, error: OSError) -> InputError:
        return InputError(f"cannot write the report in {self._folder}: {error.strerror}")
