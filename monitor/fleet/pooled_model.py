"""What the pooled series of one model share: the codes of its classes, and its thresholds."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.engine.class_agreement import MergedClasses, ModelClasses, agree
from monitor.events.classes import ClassList


class Numbering(Struct, frozen=True):
    """How pooled periods were made of the members'."""

    names: tuple[str, ...]  # by code
    positive: int | None
    score_type: str
    misfits: frozenset[ModelClasses]  # whose periods are left out

    @classmethod
    def of(cls, agreement: MergedClasses, kinds: Iterable[ModelClasses]) -> "Numbering":
        classes, misfits = agreement.classes, frozenset(agreement.misfits).intersection(kinds)
        return cls(classes.names, classes.positive, agreement.settings.score_type, misfits)

    def extends(self, earlier: "Numbering") -> bool:
        """Whether periods that were pooled with `earlier` still hold."""
        return replace(self, names=self.names[: len(earlier.names)]) == earlier


class PooledModel(Struct):
    name: str
    numbering: Numbering | None = None
    thresholds: list[tuple[int, float | None]] = field(default_factory=list)  # by contributor
    began: dict[str, int] = field(default_factory=dict)  # by version, since members come and go

    def votes(
        self, present: Mapping[ModelClasses, int], kinds: Iterable[ModelClasses]
    ) -> dict[ModelClasses, int]:
        """Stored periods add their classes, but have no say against the members that answer."""
        misfits = self.numbering.misfits if self.numbering else frozenset()
        absent = {kind: int(not present and kind not in misfits) for kind in kinds}
        return {**present, **{kind: n for kind, n in absent.items() if kind not in present}}

    def agreement(self, votes: Mapping[ModelClasses, int], most_classes: int) -> MergedClasses:
        """A class keeps its code, as in a sidecar: periods and the alerts' state depend on it."""
        agreed = agree(votes, most_classes)
        listed, positive = agreed.classes.names, agreed.classes.positive
        known = [
            name for name in (self.numbering.names if self.numbering else ()) if name in listed
        ]
        codes = {name: code for code, name in enumerate(dict.fromkeys([*known, *listed]))}
        order = tuple(codes[name] for name in listed)
        return replace(
            agreed,
            classes=ClassList(tuple(codes), order, None if positive is None else order[positive]),
            codes={kind: [order[place] for place in own] for kind, own in agreed.codes.items()},
        )

    def note_thresholds(self, thresholds: Mapping[int, float | None]) -> bool:
        """Says whether predictions are now cut otherwise: by a member with a new threshold, or
        since members with different ones have come or gone."""
        before = dict(self.thresholds)
        if not thresholds or thresholds == before:
            return False
        self.thresholds = list(thresholds.items())
        return bool(before) and len({*before.values(), *thresholds.values()}) > 1
