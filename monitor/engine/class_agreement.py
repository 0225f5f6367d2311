"""What one engine knows of a model, and the one set of classes that several engines agree on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Self, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from monitor.events.classes import ClassError, Classes, ClassList
from monitor.events.rejections import quote
from monitor.settings.model import ModelSettings
from monitor.stats.sketch import Sketch

T = TypeVar("T", bound=Hashable)


class ModelClasses(Struct, frozen=True):
    classes: tuple[str, ...]  # as listed
    assumed: tuple[str, ...]  # those that a binary score implies, but no event has named
    declared: bool
    binary: bool  # whether it has had a binary score
    positive: str | None
    chosen: str | None  # `--positive`
    score_type: Annotated[str, Meta(pattern=r"\A(probability|logit|raw)\Z")]
    threshold: Annotated[float, Meta(ge=-1e308, le=1e308)] | None

    @classmethod
    def of(cls, classes: Classes, settings: ModelSettings) -> Self:
        now = classes.now()
        return cls(
            tuple(now.listed),
            tuple(name for name in now.listed if not classes.is_settled(name)),
            bool(settings.classes),
            classes.is_binary,
            None if now.positive is None else now.names[now.positive],
            settings.positive,
            settings.score_type,
            settings.threshold,
        )

    @property
    def named(self) -> list[str]:
        return [name for name in self.classes if name not in self.assumed]


class MergedClasses(Struct, frozen=True):
    classes: ClassList  # numbered as they are listed
    settings: ModelSettings
    codes: dict[ModelClasses, list[int]]  # of each one's classes, among `classes`
    misfits: dict[ModelClasses, str]  # why the others cannot be merged


def translated(sketch: Sketch, codes: Sequence[int], classes: ClassList) -> Sketch:
    """With its class `c` as `codes[c]` of `classes`."""
    count, positive = len(classes.names), classes.positive
    # Calibration is binned by the positive class of two, and otherwise by the highest score.
    own = codes[sketch.positive] if sketch.positive is not None and len(codes) == 2 else None
    if own != (positive if count == 2 else None):
        sketch = replace(sketch, calibration_sums=None)
    return sketch.recoded(codes, count, positive)


def agree(votes: Mapping[ModelClasses, int], most_classes: int) -> MergedClasses:
    """The classes that one engine would have learnt from everyone's events. Where models
    contradict each other, most votes win; of equals, the first."""
    score_type = _commonest((model.score_type, count) for model, count in votes.items())
    misfits = {
        model: f"has --score-type {model.score_type}, and the others {score_type}"
        for model in votes
        if model.score_type != score_type
    }
    alike = sorted((model for model in votes if model not in misfits), key=lambda m: -votes[m])
    binary = _commonest((m.positive, votes[m]) for m in alike if m.binary)
    positive = binary or _commonest((m.chosen, votes[m]) for m in alike if m.chosen)
    classes = Classes(ModelSettings(positive=positive), most_classes)
    if declared := next((m for m in alike if m.declared and _covers(m, alike)), None):
        classes.load(classes.dump() | {"names": declared.classes})
    for model in alike:
        if model.binary and str(model.positive).casefold() != str(binary).casefold():
            misfits[model] = f"scores class {quote(model.positive)}, and the others {quote(binary)}"
            continue
        try:
            classes.admit(model.named, model.binary)
        except ClassError as error:
            misfits[model] = f"has classes that do not fit the others': {error}"
    now = classes.now()
    order = sorted(now.order) if declared else list(now.order)
    place = {code: at for at, code in enumerate(order)}
    codes = {
        m: [place.get(c, -1) for c in codes_among(m, classes)] for m in alike if m not in misfits
    }
    for model, own in list(codes.items()):
        if len(set(own) - {-1}) < len(own):
            misfits[model] = "tells classes apart by their letter case, and the others do not"
            del codes[model]
    if misfits and codes:  # they must have no say in the positive class, nor add any other
        rest = agree({model: votes[model] for model in codes}, most_classes)
        return replace(rest, misfits=misfits | rest.misfits)
    listed = tuple(now.names[code] for code in order)
    thresholds = {model.threshold for model in codes if votes[model]}
    return MergedClasses(
        ClassList(
            listed, tuple(range(len(listed))), None if now.positive is None else place[now.positive]
        ),
        ModelSettings(
            score_type=str(score_type), threshold=thresholds.pop() if len(thresholds) == 1 else None
        ),
        codes,
        misfits,
    )


def codes_among(model: ModelClasses, classes: Classes) -> list[int]:
    """Of a binary score's two classes only the role counts, since a name may be assumed."""
    if model.binary and (positive := classes.now().positive) is not None:
        return [positive if name == model.positive else 1 - positive for name in model.classes]
    return [classes.code(name) for name in model.classes]


def _covers(model: ModelClasses, others: Iterable[ModelClasses]) -> bool:
    known = {name.casefold() for name in model.classes}
    return all(name.casefold() in known for other in others for name in other.named)


def _commonest(votes: Iterable[tuple[T, int]]) -> T | None:
    totals = Counter[T]()
    for choice, count in votes:
        totals[choice] += count
    return max(totals, key=totals.__getitem__, default=None)
