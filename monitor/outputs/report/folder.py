"""Writes a report's files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from monitor.engine.core import Engine
from monitor.engine.view import View
from monitor.errors import InputError
from monitor.figures.catalog import FIGURES
from monitor.files import DATA_FILE, folder_name, write_atomically
from monitor.outputs.report.backtest import Backtest
from monitor.outputs.report.page import Chapter, page
from monitor.outputs.report.story import Stories, Story
from monitor.outputs.snapshot.document import write_snapshot
from monitor.settings import Settings
from monitor.settings.snapshots import IMAGE_FORMATS
from monitor.stats.alert_status import AlertEvent
from monitor.stats.result import Result
from monitor.stats.snapshot import Snapshot

MOST_DRAWN = 12  # windows, since the figures of each take seconds and a megabyte


class Report:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._settings = settings
        self._stories = Stories(settings)
        try:  # now, and not after a long replay
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise self._refusal(error) from None

    def add(self, view: View, result: Result) -> None:
        self._stories.add(replace(view, wrong=None), result)  # a report is passed around

    def write(self, alerts: Sequence[AlertEvent], engine: Engine, notes: Iterable[str]) -> Path:
        """`notes` are further sentences for the section on alerts."""
        statuses = {
            key.model: series.watch.status() if series.watch else None
            for key, series in sorted(engine.series.items())
            if not key.segment
        }
        fired = Counter(event["model"] for event in alerts if event["state"] == "firing")
        stories, index = list(self._stories), self._folder / "index.html"
        drawn = sorted(stories, key=lambda s: (not fired[s.result["model"]], -s.result["seen"]))
        try:
            chapters = [
                self._chapter(s, self._stories.snapshot(s, alerts, engine), s in drawn[:MOST_DRAWN])
                for s in stories
            ]
            write_atomically(
                index, page(chapters, Backtest(alerts, statuses, list(notes))).encode()
            )
        except OSError as error:
            raise self._refusal(error) from None
        return index

    def _chapter(self, story: Story, snapshot: Snapshot, is_drawn: bool) -> Chapter:
        from monitor.figures.drawing import save

        place = "/".join(map(folder_name, (story.result["model"], story.result["window"])))
        folder = self._folder / place
        folder.mkdir(parents=True, exist_ok=True)
        for kind in FIGURES:  # an earlier report's figure must not pass for this one's
            for format in IMAGE_FORMATS:
                (folder / f"{kind.name}.{format}").unlink(missing_ok=True)
        write_snapshot(snapshot, folder / DATA_FILE)
        names = snapshot["figures"] if is_drawn else []
        images = {name: save(snapshot, name, folder, self._settings.figure) for name in names}
        result = snapshot["result"] | {"confusion": None}  # large, and only the figures show it
        return Chapter(
            place,
            result,
            snapshot["colours"],
            story.results,
            images,
            self._stories.segments(story),
        )

    def _refusal(self, error: OSError) -> InputError:
        return InputError(f"cannot write the report in {self._folder}: {error.strerror}")
