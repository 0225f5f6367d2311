"""The confusion matrix, as counts and as shares of each true class."""

import numpy as np
from matplotlib.colors import PowerNorm

from monitor.arrays import Floats, ratio
from monitor.figures.canvas import Canvas
from monitor.figures.heatmap import heat_map, room_of
from monitor.figures.labels import compact

_TITLES = "True class", "Predicted class"
_GAMMA = 0.6  # errors are few beside the diagonal, and must still show


def counts(canvas: Canvas) -> str:
    cells, labels, note = _shown(canvas)
    is_roomy = _is_roomy(canvas, cells)
    is_whole = bool((cells % 1 == 0).all())

    def text(row: int, column: int) -> str:
        count = cells[row, column]
        if is_roomy and count < 1e9:
            return f"{count:,.0f}" if is_whole or count >= 1000 else f"{count:.4g}"
        return compact(count) if count else ""

    heat_map(canvas, cells, labels, _TITLES, ("Blues", PowerNorm(_GAMMA, 0, cells.max())), text)
    return note + ("Each cell counts events." if is_whole else "Each cell adds up events' weights.")


def rates(canvas: Canvas) -> str:
    cells, labels, note = _shown(canvas)
    shares = ratio(cells, cells.sum(axis=1, keepdims=True))

    def text(row: int, column: int) -> str:
        share = shares[row, column]
        if _is_roomy(canvas, cells):
            return f"{share:.1%}"
        words = "" if not share else "<1%" if share < 0.005 else f"{share:.0%}"
        return words.rstrip("%") if canvas.is_narrow and len(cells) > 6 else words

    heat_map(canvas, shares, labels, _TITLES, ("Blues", PowerNorm(_GAMMA, 0, 1)), text)
    return note + "Each row adds up to 100%, so the diagonal is each class's recall."


def _is_roomy(canvas: Canvas, cells: Floats) -> bool:
    """Whether a cell has room for every digit, and for a zero."""
    return len(cells) <= (3 if canvas.is_narrow else 6)


def _shown(canvas: Canvas) -> tuple[Floats, tuple[list[str], list[str]], str]:
    matrix = np.array(canvas.result["confusion"], dtype=float)
    most, letters = room_of(canvas)
    labels = [canvas.label(name, letters) for name in canvas.classes]
    if len(matrix) <= most:
        return matrix, (labels, labels), ""
    errors = matrix.sum(axis=0) + matrix.sum(axis=1) - 2 * matrix.diagonal()
    worst = np.sort(np.argsort(-errors, kind="stable")[:most])
    rest = np.delete(matrix[worst], worst, axis=1).sum(axis=1)
    names = [labels[code] for code in worst]
    note = f"The {most} of {len(matrix):,} classes with the most errors. "
    return np.column_stack([matrix[np.ix_(worst, worst)], rest]), (names, [*names, "rest"]), note
