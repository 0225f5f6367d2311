"""Text for a terminal."""

from collections.abc import Sequence

from monitor.stats.headlines import exactly, is_asked, is_threshold


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if abs(value) < 1e6 else f"{value:.4g}"


def metric_value(name: str, value: float | None) -> str:
    """Four decimals would tell little of a small cost, and a threshold needs them all.

    >>> [metric_value(name, 0.000123456) for name in ("recall", "cost", "threshold_at_top_0_1")]
    ['0.0001', '0.000123', '0.000123456']
    """
    if value is not None and is_threshold(name):
        return exactly(value)
    if value is not None and is_asked(name) and 0 < value < 0.01:
        return f"{value:#.3g}"
    return number(value)


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.4f}"


def amount(value: float | None) -> str:
    """A count of events, or a sum of their weights."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


def grid(rows: Sequence[Sequence[str]], texts: int = 1) -> str:
    """Aligned columns: the first `texts` to the left, the rest to the right."""
    widths = column_widths(rows)
    return "\n".join(aligned(row, widths, texts) for row in rows)


def cell_len(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def aligned(row: Sequence[str], widths: Sequence[int], texts: int) -> str:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    cells = [cell + gaps[i] if i < texts else gaps[i] + cell for i, cell in enumerate(row)]
    return "  ".join(cells).rstrip()
