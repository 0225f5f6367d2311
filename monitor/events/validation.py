"""From ParsedTable to Batches: the one gate that every event passes, whatever its source."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.arrays import Bools, Floats, Ints
from monitor.events import meaning
from monitor.events.admission import admit_classes
from monitor.events.batch import NO_CLASS, Batch, BinaryScore, Labels, versions_of
from monitor.events.classes import ClassError, Classes
from monitor.events.names import POOLED
from monitor.events.parsed import DEFAULT_MODEL, ParsedBatch, ParsedTable, Provisional
from monitor.events.predictions import completed, cut, highest, log_odds
from monitor.events.rejections import Rejected, quote
from monitor.events.schema import ENOUGH, HANDFUL, Schema
from monitor.settings import Settings
from monitor.settings.model import ModelSettings
from monitor.stats.sparse import compact

_MOST_STRAYS = 20
_ROUNDING = 1e-6  # float32 sums and softmax overshoot [0, 1] by about this much


class ValidationResult(Struct):
    """What validation made of some rows. `position` is each row's line."""

    batches: list[tuple[str, Batch]] = field(default_factory=list)  # NO_CLASS where unlabelled
    labels: list[tuple[str | None, Labels]] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    # A live model whose schema has given way starts over, from its evidence as it is read now.
    restarted: list[str] = field(default_factory=list)
    to_count: list[tuple[str, Batch]] = field(default_factory=list)  # that, and then `batches`
    revoked: list[Rejected] = field(default_factory=list)  # accepted before, but not now
    ignored: Ints | None = None  # the lines of accepted labels that were dated too early to count

    @classmethod
    def concat(cls, parts: list["ValidationResult"]) -> "ValidationResult":
        """What their sender is told."""
        if len(parts) == 1:
            return parts[0]
        ignored = [part.ignored for part in parts if part.ignored is not None]
        return cls(
            [each for part in parts for each in part.batches],
            [each for part in parts for each in part.labels],
            [each for part in parts for each in part.rejected],
            ignored=np.concatenate(ignored) if ignored else None,
        )

    @property
    def accepted(self) -> int:
        return sum(len(rows) for _, rows in (*self.batches, *self.labels))


class Validator:
    def __init__(self, settings: Settings, *, is_live: bool = False) -> None:
        self.settings, self._is_live = settings, is_live
        self.classes: dict[str, Classes] = {}
        self.schemas: dict[str, Schema] = {}  # which live readers share
        self.retired: set[str] = set()  # the models that hold no place
        self.versions = defaultdict[str, set[str]](set)  # of a log's models: enough to tell if two
        for model in (DEFAULT_MODEL, *settings.models):
            self.new_classes(model)  # so that bad settings fail before any event

    def new_classes(self, model: str) -> Classes:
        return Classes(self.settings.of_model(model), self.settings.limits.classes)

    def validate(self, parsed_table: ParsedTable) -> ValidationResult:
        validated = ValidationResult(rejected=list(parsed_table.rejected))
        for parsed in parsed_table.batches:
            if np.count_nonzero(parsed.answered) < len(parsed.answered):
                _take_labels(parsed, ~parsed.answered, validated)
            if parsed.provisional or np.count_nonzero(parsed.answered & parsed.validity.kept):
                self._take_predictions(parsed, validated)
            validated.rejected += parsed.validity.rejected
        if len(self.schemas) > len(self.classes):
            self._forget_strays()
        return validated

    def observe(self, model: str, batch: Batch) -> None:
        """Labelled events, once they are joined."""
        classes = self.classes[model]
        classes.usage.observe(batch, classes.now().names)
        if not self._is_live and len(self.versions[model]) < 2:
            versions = versions_of(batch.segments, self.settings.segment_fields)
            self.versions[model].update(filter(None, versions.compact().values if versions else ()))

    def doubt(self, model: str) -> str | None:
        schema = self.schemas.get(model) or Schema()
        return meaning.doubt(model, schema, self.classes[model], self.settings, self._is_live)

    def notes(self, model: str) -> Iterator[str]:
        return meaning.notes(
            model, self.schemas.get(model) or Schema(), self.classes[model], self.settings
        )

    def _take_predictions(self, parsed: ParsedBatch, validated: ValidationResult) -> None:
        model, limit = parsed.model or DEFAULT_MODEL, self.settings.limits.models
        if (model not in self.classes or model in self.retired) and self._places_taken() >= limit:
            message = f"model {quote(model)} is past the limit of {limit:,} models (limits.models)"
            parsed.validity.reject(parsed.answered, "too_many_models", message)
            return
        self.retired.discard(model)
        if self._is_live and parsed.provisional and self._may_give_way(model, parsed):
            classes = self._review(model, parsed, parsed.provisional, validated)
        else:
            classes = self.classes[model] if model in self.classes else self.new_classes(model)
            self._admit(model, [parsed], classes)
        if not self._is_live and parsed.provisional:
            known = self.schemas.get(model)
            if not (known and known.is_settled) or parsed.schema.doubt:
                self.schemas[model] = parsed.schema
        if batch := self._batch_of(model, parsed, classes):
            validated.batches.append((model, batch))
            validated.to_count.append((model, batch))

    def _places_taken(self) -> int:
        return len(self.classes) - sum(model in self.classes for model in self.retired)

    def _admit(self, model: str, batches: list[ParsedBatch], classes: Classes) -> None:
        settings = self.settings.of_model(model)
        for parsed in batches if settings.score_type == "probability" else ():
            _check_probabilities(parsed)
        known = self.classes.get(model, classes)
        labels_apart = Counter[str]() if known is classes else known.labels_apart
        admit_classes(batches, classes, self.settings.limits.name, labels_apart)
        for parsed in batches if classes.is_binary else ():
            _require_what_two_classes_need(parsed, classes, settings)

    def _batch_of(self, model: str, parsed: ParsedBatch, classes: Classes) -> Batch | None:
        if not (count := np.count_nonzero(kept := parsed.answered & parsed.validity.kept)):
            return None
        self.classes[model], settings = classes, self.settings.of_model(model)
        classes.events += int(count)
        logged = parsed.prediction.apply(classes.code, np.int16)
        if classes.is_binary and POOLED in parsed.prediction.values:
            wrong = 1 - parsed.label.apply(classes.code, np.int16)
            logged = np.where(_is_pooled(parsed), wrong, logged)
        if parsed.score is not None and classes.is_binary and settings.score_of == "predicted":
            other = (settings.score_type == "probability") - parsed.score
            parsed.score = np.where(logged == classes.now().positive, parsed.score, other)
        batch = _encode(parsed, logged, classes, settings)
        return batch if count == len(kept) else batch[kept]

    def _review(
        self, model: str, parsed: ParsedBatch, provisional: Provisional, validated: ValidationResult
    ) -> Classes:
        """Learns the classes from all the evidence. If that changes anything about its earlier
        rows, the model starts over with them, so that batching makes no difference."""
        earlier, schema, classes = provisional.earlier, parsed.schema, self.new_classes(model)
        self._admit(model, [earlier, parsed] if earlier else [parsed], classes)
        verdicts = _verdicts(earlier).tobytes() if earlier else b""
        added = _verdicts(parsed)[provisional.added].tobytes()
        kept = b"" if self.schemas[model].is_settled else verdicts + added
        self.schemas[model] = replace(self.schemas[model], verdicts=kept, inherited=0)
        is_same = verdicts == schema.verdicts and not (provisional.is_revised and any(verdicts))
        if is_same and not schema.inherited:
            if model not in self.classes:
                return classes
            with suppress(ClassError):
                (known := self.classes[model]).adopt(classes)
                # A trial's 0 and 1 must not leave a model of named classes with a positive one.
                if (
                    len(classes) < 4
                    or classes.now().positive is not None
                    or known.now().positive is None
                ):
                    return known
        if self.classes.pop(model, None) is not None:
            validated.restarted.append(model)
            self.schemas[model] = replace(self.schemas[model], fields=provisional.fields)
            validated.to_count = [each for each in validated.to_count if each[0] != model]
        if earlier:
            validated.revoked += _revoked(earlier, schema.verdicts)
            if batch := self._batch_of(model, earlier, classes):
                validated.to_count.append((model, batch))
        return classes

    def _may_give_way(self, model: str, parsed: ParsedBatch) -> bool:
        """Events that are no evidence cannot be read again. They are given up only if the evidence
        contradicts them, and they are fewer than it and few, or make no sense."""
        if not (inherited := parsed.schema.inherited) or model not in self.classes:
            return True
        assert parsed.provisional
        batches = [
            replace(each, validity=each.validity.part(slice(None), model))
            for each in (parsed.provisional.earlier, parsed)
            if each
        ]
        self._admit(model, batches, classes := self.new_classes(model))
        if self.classes[model].could_adopt(classes):
            return False
        against = sum(int(np.count_nonzero(_verdicts(each))) for each in batches)
        return inherited < min(against, ENOUGH // 2) or (
            against > HANDFUL and bool(self.doubt(model))
        )

    def _forget_strays(self) -> None:
        """The schemas of models that have no event: those that are settled, and any too many."""
        strays = [model for model in self.schemas if model not in self.classes]
        for place, model in enumerate(reversed(strays)):
            if place >= _MOST_STRAYS or self.schemas[model].is_settled:
                del self.schemas[model]


def _is_pooled(parsed: ParsedBatch) -> Bools:
    return parsed.prediction.apply(lambda name: name == POOLED, bool)


def _verdicts(parsed: ParsedBatch) -> Ints:
    """0 for a rejected row, 1 for an accepted one, and 2 if its prediction is pooled."""
    kept = parsed.answered & parsed.validity.kept
    return kept.astype(np.uint8) + (kept & _is_pooled(parsed))


def _revoked(earlier: ParsedBatch, verdicts: bytes) -> Iterator[Rejected]:
    accepted = np.flatnonzero(np.frombuffer(verdicts, np.uint8)) - len(earlier.label)
    for rejected in earlier.validity.rejected:
        if len(lines := np.intersect1d(rejected.lines, accepted)):
            yield replace(rejected, lines=lines)


def _require_what_two_classes_need(
    parsed: ParsedBatch, classes: Classes, settings: ModelSettings
) -> None:
    if POOLED in parsed.prediction.values:
        message = "a missing prediction can count as wrong only in a row with its label"
        unlabelled = ~parsed.label.apply(classes.is_label, bool)
        parsed.validity.reject(_is_pooled(parsed) & unlabelled, "missing_prediction", message)
    if parsed.score is not None and settings.score_of == "predicted":
        message = "--score-of predicted needs the predicted class. Add --field prediction=NAME."
        lacking = ~parsed.prediction.present() & ~np.isnan(parsed.score)
        parsed.validity.reject(lacking, "incomplete", message)


def _take_labels(parsed: ParsedBatch, rows: Bools, validated: ValidationResult) -> None:
    if (kept := rows & parsed.validity.kept).any():
        labels = Labels(
            label=parsed.logged_label,
            id=parsed.id,
            time=parsed.time,
            weight=parsed.weight,
            position=parsed.validity.lines,
        )
        validated.labels.append((parsed.model, labels[kept]))


def _check_probabilities(parsed: ParsedBatch) -> None:
    for scores in (parsed.score, parsed.scores.values if parsed.scores else None):
        if scores is None or (scores.min() >= 0 and scores.max() <= 1):
            continue
        values = np.atleast_2d(scores)
        outside = (values < -_ROUNDING) | (values > 1 + _ROUNDING)

        def explain(row: int, values: Floats = values, outside: Bools = outside) -> str:
            return (
                f"score {quote(values[outside[:, row], row][0])} is not a probability. "
                "For logits, add --score-type logit; for other scores, --score-type raw."
            )

        if outside.any():
            parsed.validity.reject(outside.any(axis=0), "score_out_of_range", explain)


def _encode(parsed: ParsedBatch, logged: Ints, classes: Classes, settings: ModelSettings) -> Batch:
    listed = classes.now()
    scores = binary = derived = None
    if parsed.score is not None and listed.positive is not None and len(classes) == 2:
        binary = BinaryScore(listed.positive, float(settings.score_type == "probability"))
        scores, derived = parsed.score, cut(parsed.score, listed.positive, settings.cut)
    if (by_class := _scores_by_code(parsed, classes)) is not None:
        by_class = log_odds(by_class) if settings.score_type == "logit" else by_class
        is_cut = settings.threshold is not None
        ruled = completed(by_class, settings.score_type) if is_cut else by_class
        top = highest(ruled, listed, settings.threshold)
        if binary:
            both = Batch(label=logged, predicted=logged, scores=scores, binary=binary).score_rows(2)
            by_class = np.where(top == NO_CLASS, both, by_class)
        scores, binary, derived = by_class, None, _either(top, derived)
    if derived is None or parsed.prediction.values == [None]:
        predicted = logged if derived is None else derived
    elif settings.threshold is not None and listed.positive is not None:
        predicted = _either(derived, logged)
    else:
        predicted = _either(logged, derived)
    return Batch(
        label=parsed.label.apply(classes.code, np.int16),
        predicted=predicted,
        scores=compact(scores),
        binary=binary,
        time=parsed.time,
        weight=parsed.weight,
        id=parsed.id,
        segments=parsed.segments,
        unobservable=parsed.unobservable
        if parsed.unobservable is not None and parsed.unobservable.any()
        else None,
        position=parsed.validity.lines,
    )


def _either(first: Ints, second: Ints | None) -> Ints:
    return first if second is None else np.where(first == NO_CLASS, second, first)


def _scores_by_code(parsed: ParsedBatch, classes: Classes) -> Floats | None:
    if parsed.scores is None:
        return None
    codes = [classes.code(name) for name in parsed.scores.names]
    if codes == list(range(len(classes))):
        return np.ascontiguousarray(parsed.scores.values)
    scores = np.full((len(classes), len(parsed.label)), np.nan)
    for code, values in zip(codes, parsed.scores.values, strict=True):
        if code != NO_CLASS:
            np.fmax(scores[code], values, out=scores[code])  # two spellings may share a code
    return None if np.isnan(scores).all() else scores
