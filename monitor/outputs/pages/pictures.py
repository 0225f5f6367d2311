"""The figures of a page, each as a call that can be made later, and in another process.

Only those calls import matplotlib.
"""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.engine.blocks import WindowSlice
from monitor.engine.view import View
from monitor.figures.catalog import BY_NAME, title_in
from monitor.figures.sheets import NARROW, Sheet
from monitor.outputs.findings.falls import Fall
from monitor.outputs.snapshot.document import bare_snapshot, read_snapshot
from monitor.outputs.snapshot.window import EvaluatedWindow
from monitor.settings import Settings
from monitor.stats.comparison import Comparison
from monitor.stats.result import Result
from monitor.stats.selection import select
from monitor.stats.snapshot import Snapshot, TimelineSection


class Picture(NamedTuple):
    title: str
    identity: Hashable  # equal for two that look the same
    function: Callable[..., bytes]  # of a sheet and the arguments
    arguments: tuple[Any, ...]

    def svg(self, sheet: Sheet = NARROW) -> bytes:
        return self.function(sheet, *self.arguments)


def of_timeline(data: TimelineSection) -> Picture:
    return Picture("Quality over time", msgspec.json.encode(data), _timeline, (data,))


def of_snapshot(snapshot: Snapshot | Path, names: Sequence[str], log_fpr: bool) -> list[Picture]:
    """A snapshot in a file is read only for drawing."""
    identity, pictures = snapshot if isinstance(snapshot, Path) else id(snapshot), []
    for name in filter(BY_NAME.__contains__, names):
        title = BY_NAME[name].title if isinstance(snapshot, Path) else title_in(snapshot, name)
        pictures.append(Picture(title, (identity, name), _figure, (snapshot, name, log_fpr)))
    return pictures


def of_fall(fall: Fall, settings: Settings) -> list[Picture]:
    """The ROC before and during it; or without scores, the confusion matrices."""
    during = fall.during.view(fall.view)
    before = fall.before.view(fall.view).contents if fall.before else None
    roc, *matrices = against(during, before, ("during", "before"), settings)
    return [roc] if fall.has_roc else matrices


def against(
    view: View, usual: WindowSlice | None, names: tuple[str, str], settings: Settings
) -> list[Picture]:
    """The ROC of some events over the usual one, and the confusion matrix of each."""
    own = replace(view, history=None, earlier=None, wrong=None, cbpe=None, reference=None)
    sides = [own, replace(own, contents=usual)] if usual and usual.events else [own]
    both = replace(own, reference=usual) if len(sides) > 1 else own
    identities = [
        (view.series, name, _identity(side)) for side, name in zip(sides, names, strict=False)
    ]
    title = "ROC, " + " and ".join(names[: len(sides)])
    return [
        Picture(title, tuple(identities), _of_events, (both, "reference", names, settings)),
        *(
            Picture(
                f"Confusion matrix, {name}",
                identity,
                _of_events,
                (side, "confusion_rates", names, settings),
            )
            for side, name, identity in zip(sides, names, identities, strict=False)
        ),
    ]


def of_comparison(comparison: Comparison, log_fpr: bool) -> Picture:
    identity = msgspec.json.encode([comparison.get(key) for key in ("a", "b", "curves")])
    return Picture("Both ROC curves", identity, _comparison, (comparison, log_fpr))


def why_no_curves(result: Result) -> str:
    if result["unscored"] * 10 > result["events"]:
        some = "the events have no scores"
        return some if result["unscored"] == result["events"] else "over 10% of them have no score"
    return "the events are all of one class"


def _identity(view: View) -> Hashable:
    """Of events that are in their places, only the labels can change."""
    labels = [hash(batch.label.tobytes()) for batch in view.contents.batches()]
    sums = [hash(each.sketch.sums.tobytes()) for each in view.contents.compacted]
    return view.times(), hash((*labels, *sums))


def _timeline(sheet: Sheet, data: TimelineSection) -> bytes:
    from monitor.figures.drawing import page_svg, timeline_laid_out

    return page_svg(timeline_laid_out(data, sheet))


def _figure(
    sheet: Sheet, snapshot: Snapshot | Path, name: str, log_fpr: bool, **more: Any
) -> bytes:
    from monitor.figures.drawing import laid_out, page_svg

    snapshot = read_snapshot(snapshot) if isinstance(snapshot, Path) else snapshot
    return page_svg(laid_out(snapshot, name, log_fpr, sheet, **more))


def _of_events(
    sheet: Sheet, view: View, name: str, names: tuple[str, str], settings: Settings
) -> bytes:
    from monitor.figures.drawing import page_svg, remark

    stats, log_fpr = view.stats(), settings.figure.log_fpr
    names_of_metrics = "roc_auc", "roc_auc_micro", "recall", "specificity", "intervals"
    result = view.evaluate(select(names_of_metrics), stats)
    snapshot = bare_snapshot(EvaluatedWindow(view, stats, result, settings), name == "reference")
    if name in snapshot["figures"]:
        more = {"names": names} if name == "reference" else {}
        return _figure(sheet, snapshot, name, log_fpr, **more)
    if name == "reference" and snapshot["roc"]:  # nothing is usual yet
        return _figure(sheet, snapshot, "roc", log_fpr)
    why = why_no_curves(result) if name == "reference" else "the events have no predictions"
    return page_svg(remark(f"Left out, since {why}.", sheet))


def _comparison(sheet: Sheet, comparison: Comparison, log_fpr: bool) -> bytes:
    from monitor.figures.comparison import comparison_laid_out
    from monitor.figures.drawing import page_svg

    return page_svg(comparison_laid_out(comparison, log_fpr, sheet))
