"""What the start of a CSV file shows: its separator, its header and its decimal mark."""

import csv
from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from monitor.events.numbers import decimal_mark
from monitor.events.roles import usual_role

_SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
_LINES = 200
_HEADER_WITHIN = 50


class Dialect(Struct, frozen=True):
    separator: str
    header_line: int  # counted from 1
    header: bytes
    names: list[str]  # one for each cell of a row; empty where the header has none
    decimal_mark: str | None
    padded: bool  # a space follows each separator

    def __str__(self) -> str:
        form = _SEPARATORS[self.separator]
        form += " and decimal commas" if self.decimal_mark == "," else ""
        return form + (f", header on line {self.header_line}" if self.header_line > 1 else "")


def sniff_dialect(head: bytes, mapped: Collection[str]) -> Dialect | None:
    """The header is the row that has the table's width and names the most roles."""
    lines = head.split(b"\n", _LINES)[:_LINES]
    texts = [line.decode(errors="replace") for line in lines]
    wanted = {name.casefold() for name in mapped}
    best = None
    for separator in _SEPARATORS:
        rows = [_cells(text, separator) for text in texts]
        for place, cells in enumerate(rows[:_HEADER_WITHIN]):
            is_row = len(cells) > 1 or (not place and any(_is_role(c, wanted) for c in cells))
            if is_row and any(cells) and not texts[place].lower().startswith("sep="):
                below = [row for row in rows[place + 1 : place + 30] if any(row)]
                width = Counter(map(len, below or [cells])).most_common(1)[0][0]
                roles = {usual_role(cell) or cell for cell in cells if _is_role(cell, wanted)}
                if not (below or roles):
                    continue
                fits = width > 1 and abs(width - len(cells)) <= 1
                rank = min(len(roles), 2), fits, len(roles), width == len(cells), -place, len(cells)
                if best is None or rank > best[0]:
                    best = rank, separator, place, rows, width
    if best is None:
        return None
    _, separator, place, rows, width = best
    body = [row for row in rows[place + 1 :] if len(row) == width and any(row)]
    return Dialect(
        separator=separator,
        header_line=place + 1,
        header=lines[place],
        names=_names(rows[place], body),
        decimal_mark=decimal_mark(cell for row in body for cell in row[:20]),
        padded=f"{separator} " in texts[place],
    )


def _is_role(cell: str, wanted: Collection[str]) -> bool:
    """Numbers are not worth looking up, and a lone `y` may be a label's value."""
    return cell.casefold() in wanted or (
        cell[1:3].strip("0123456789.,") != "" and usual_role(cell) is not None
    )


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip().lstrip("\ufeff") for cell in cells]


def _names(header: list[str], body: list[list[str]]) -> list[str]:
    names = [header[0].lstrip("# "), *header[1:]]  # numpy's savetxt comments its header out
    width = len(body[0]) if body else len(names)
    if width == len(names) + 1:
        if not any(row[-1] for row in body):
            names.append("")
        elif len({row[0] for row in body}) == len(body) > 2:  # R leaves its row names unnamed
            names.insert(0, "")
    elif width == len(names) - 1 and not names[-1]:
        names.pop()
    # A repeated name still counts as a candidate for its role.
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        names[place] = name and name + " " * seen[name]
        seen[name] += 1
    return names
