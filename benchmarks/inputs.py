"""Seeded event logs of many shapes, made once and kept in the temporary folder."""

from dataclasses import astuple, dataclass
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import INPUTS

_START = 1_798_761_600  # 2027-01-01, in seconds


@dataclass(frozen=True)
class Shape:
    events: int
    classes: int = 2
    seed: int = 0
    decimals: int | None = None  # few of them make heavy ties
    times: bool = False  # 100 events a second, up to 5 s out of order
    weights: bool = False
    objects: bool = False  # scores by name
    other_fields: int = 0
    models: int = 1
    segments: int = 0
    days: int = 0  # with these, the times spread over them, and nights are quiet


def columns(shape: Shape) -> dict[str, np.ndarray]:
    random, count = np.random.default_rng(shape.seed), shape.events
    if shape.classes == 2:
        label = (random.random(count) < 0.3).astype(int)
        name, scores = "score", 1 / (1 + np.exp(1 - 1.5 * label - random.normal(size=count)))
    else:
        label = random.integers(shape.classes, size=count)
        odds = np.exp(random.normal(size=(count, shape.classes)))
        odds[np.arange(count), label] *= 7
        name, scores = "scores", odds / odds.sum(axis=1, keepdims=True)
    # Ten classes at six decimals make lines of about 120 bytes.
    decimals = shape.decimals or (None if shape.classes == 2 else 6)
    made = {"label": label, name: scores if decimals is None else scores.round(decimals)}
    if shape.times:
        made["time"] = (_START + np.arange(count) / 100 - random.random(count) * 5).round(3)
    if shape.days:
        hours = np.sort(
            random.integers(shape.days, size=count) * 24 + random.beta(2, 2, count) * 24
        )
        made["time"] = (_START + hours * 3600).round(3)
    if shape.weights:
        made["sample_weight"] = random.gamma(2, size=count).round(3)
    if shape.models > 1:
        made["model"] = np.char.add("model-", random.integers(shape.models, size=count).astype(str))
    if shape.segments:
        made["shop"] = np.char.add("shop-", random.integers(shape.segments, size=count).astype(str))
    for field in range(shape.other_fields):
        made[f"feature_{field}"] = random.normal(size=count).round(3)
    return made


def events(shape: Shape) -> list[dict[str, object]]:
    made = {name: column.tolist() for name, column in columns(shape).items()}
    if shape.objects:
        made["scores"] = [{str(code): s for code, s in enumerate(row)} for row in made["scores"]]
    return [dict(zip(made, row, strict=True)) for row in zip(*made.values(), strict=True)]


def log(shape: Shape, ending: str = "jsonl") -> Path:
    file = INPUTS / f"{'-'.join(map(str, astuple(shape)))}.{ending}"
    if not file.exists():
        INPUTS.mkdir(exist_ok=True)
        partial = file.with_suffix(".partial")
        if ending == "jsonl":
            partial.write_bytes(msgspec.json.Encoder().encode_lines(events(shape)))
        else:
            _write_frame(shape, ending, partial)
        partial.replace(file)
    return file


def _write_frame(shape: Shape, ending: str, file: Path) -> None:
    import polars

    made = columns(shape)
    if "scores" in made:
        made |= {f"prob_{code}": column for code, column in enumerate(made.pop("scores").T)}
    getattr(polars.DataFrame(made), f"write_{ending}")(file)
