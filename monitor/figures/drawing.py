"""From a snapshot to a matplotlib figure, or to a file."""

from collections.abc import Callable, Iterable
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from monitor.errors import InputError
from monitor.figures import timeline
from monitor.figures.canvas import Canvas
from monitor.figures.catalog import BY_NAME, title_in
from monitor.figures.fonts import fallbacks_for
from monitor.figures.layout import FigureLayout
from monitor.figures.sheets import FILE, Sheet
from monitor.figures.theme import DPI
from monitor.figures.theme import styled as styled
from monitor.files import write_atomically
from monitor.settings.snapshots import Figures
from monitor.stats.snapshot import Snapshot, TimelineSection


def draw(snapshot: Snapshot, name: str = "roc", *, log_fpr: bool = False) -> Figure:
    """Draw one figure of a snapshot.

    Parameters
    ----------
    snapshot : Snapshot
        From `Monitor.snapshot`, `replay_snapshots`, or a snapshot.json.
    name : str, default="roc"
        One of `snapshot["figures"]`.
    log_fpr : bool, default=False
        A logarithmic axis for the false positive rate, for rare positives.

    Returns
    -------
    matplotlib.figure.Figure
        Not known to pyplot, so it needs no closing.

    Raises
    ------
    InputError
        If the snapshot has no such figure.

    Examples
    --------
    >>> from monitor import replay_snapshots
    >>> [snapshot] = replay_snapshots({"label": [0, 1, 0, 1], "score": [0.1, 0.8, 0.4, 0.35]})
    >>> draw(snapshot, "confusion")
    <Figure size 1040x728 with 1 Axes>
    """
    if name not in snapshot["figures"] or name not in BY_NAME:
        known = ", ".join(snapshot["figures"]) or "none"
        raise InputError(f"this snapshot has no figure {name!r}. It has: {known}.")
    return laid_out(snapshot, name, log_fpr, FILE).figure


def draw_all(snapshot: Snapshot, *, log_fpr: bool = False) -> dict[str, Figure]:
    return {name: draw(snapshot, name, log_fpr=log_fpr) for name in snapshot["figures"]}


def save(snapshot: Snapshot, name: str, folder: Path, options: Figures) -> Path:
    file = folder / f"{name}.{options.format}"
    write_figure(lambda: draw(snapshot, name, log_fpr=options.log_fpr), file)
    return file


def laid_out(snapshot: Snapshot, name: str, log_fpr: bool, sheet: Sheet, **more: Any) -> Canvas:
    """`more` is for the figure's function."""
    kind, result = BY_NAME[name], snapshot["result"]
    module, function = kind.function.split(".")
    folds = [fold["name"] for fold in (snapshot["folds"] or {"folds": []})["folds"]]
    said = [alert.get("summary", "") for alert in snapshot["alerts"]]
    fonts, warning = fonts_for([result["model"], *result["classes"], *folds, *said], sheet)
    with styled(fonts):
        canvas = Canvas(snapshot, log_fpr, sheet)
        note = getattr(import_module(f"monitor.figures.{module}"), function)(canvas, **more)
        canvas.finish(title_in(snapshot, name), note + warning)
    return canvas


def timeline_laid_out(data: TimelineSection, sheet: Sheet) -> FigureLayout:
    """One that is of no snapshot."""
    with styled():
        layout = FigureLayout(0, False, sheet)
        layout.caption("", [], timeline.plot(layout, data))
    return layout


def remark(words: str, sheet: Sheet) -> FigureLayout:
    """In the place of a figure that cannot be drawn."""
    with styled():
        layout = FigureLayout(0, False, sheet)
        layout.caption("", [], words)
    return layout


def fonts_for(names: Iterable[str], sheet: Sheet) -> tuple[list[str], str]:
    """And a warning, if they are not enough. On a page, the browser has fonts of its own."""
    found = fallbacks_for("".join(names))
    return found.fonts, "" if sheet.is_of_page else found.warning


def page_svg(layout: FigureLayout) -> bytes:
    """Its text stays text: small, sharp, and in any script that the browser has."""
    image = BytesIO()
    with styled(), rc_context({"svg.fonttype": "none"}):
        bare = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        layout.figure.savefig(image, format="svg", bbox_inches=layout.extent, metadata=bare)
    return image.getvalue()


def write_figure(make: Callable[[], Figure], file: Path) -> None:
    """In the format that the file's name ends with."""
    image = BytesIO()
    with styled():
        make().savefig(image, format=file.suffix[1:].lower(), dpi=DPI, metadata={"Date": None})
    write_atomically(file, image.getvalue())
