"""Wrong predictions as a table, JSON Lines or CSV."""

import csv
from collections.abc import Sequence
from typing import TextIO

import msgspec

from monitor.errors import printable
from monitor.outputs.records import as_text
from monitor.outputs.terminal import grid
from monitor.stats.mistake import Mistake

_TEXTS = ("model", "window", "id", "time", "label", "prediction")


def write_mistakes(mistakes: Sequence[Mistake], form: str, out: TextIO) -> None:
    if form == "json":
        out.write(msgspec.json.Encoder().encode_lines(mistakes).decode())
        return
    fields = list(dict.fromkeys(field for each in mistakes for field in each["segments"]))
    texts = [[*_TEXTS, *fields]]
    for each in mistakes:
        cells = [*map(each.get, _TEXTS), *map(each["segments"].get, fields)]
        texts.append(["" if cell is None else str(cell) for cell in cells])
    scores = [each["score"] for each in mistakes]
    if form == "csv":
        rows = zip(texts, ["score", *scores], strict=True)
        csv.writer(out, lineterminator="\n").writerows([*map(as_text, a), b] for a, b in rows)
    else:
        shown = ["score", *("-" if score is None else f"{score:.6g}" for score in scores)]
        lines = [[*(printable(c) or "-" for c in a), b] for a, b in zip(texts, shown, strict=True)]
        print(grid(lines, texts=len(texts[0])), file=out)
