"""Which classes a model gains from some rows, and which rows its classes cannot take.

The many outvote the few: rows are taken by the form of their scores, the commonest form first, and
names by how many rows have them. So an odd row decides nothing, wherever it stands.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, filterfalse
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.events import free_text
from monitor.events.categorical import Categorical
from monitor.events.classes import ClassError, Classes
from monitor.events.names import POOLED
from monitor.events.parsed import ParsedBatch
from monitor.events.rejections import quote, typed
from monitor.events.schema import ENOUGH, HANDFUL, most_strays

_UNSCORED, _BINARY, _NAMED = -2, -1, 0  # forms of scores; that of a list is its length
_MOSTLY = 0.9
_COMMON = 0.2
_NO_STRAY = 0.01  # of all the events
_CANDIDATES = 4  # names, for a binary score's two classes
_FEWEST_DENSE = 5  # rows that score the same classes, before no others are expected

Refusals = dict[str, ClassError]  # by name


class _Part(NamedTuple):
    parsed: ParsedBatch
    of_form: Bools

    @property
    def rows(self) -> Bools:
        return self.of_form & self.parsed.validity.kept

    def scored_names(self) -> Counter[str]:
        assert self.parsed.scores
        names, votes = self.parsed.scores.names, Counter[str]()
        counts = (~np.isnan(self.parsed.scores.values) & self.rows).sum(axis=1)
        for place in np.flatnonzero(counts).tolist():
            votes[names[place]] += int(counts[place])
        return votes

    def scoring(self, names: set[str]) -> Bools:
        """The rows that score any of these names."""
        assert self.parsed.scores
        places = [place for place, name in enumerate(self.parsed.scores.names) if name in names]
        return self.rows & ~np.isnan(self.parsed.scores.values[places]).all(axis=0)


def admit_classes(
    batches: Sequence[ParsedBatch], classes: Classes, longest_name: int, labels_apart: Counter[str]
) -> None:
    """`labels_apart` vote too. They belong to rows that have no label of their own."""
    if all(_teaches_nothing(parsed, classes) for parsed in batches):
        return
    forms: dict[int, list[_Part]] = {}
    for parsed in batches:
        own = _forms(parsed)
        for form in dict.fromkeys(own[parsed.answered & parsed.validity.kept].tolist()):
            forms.setdefault(form, []).append(_Part(parsed, parsed.answered & (own == form)))
    sizes = {form: sum(int(p.rows.sum()) for p in parts) for form, parts in forms.items()}
    events = classes.events + sum(sizes.values())
    for form in sorted(forms, key=lambda form: -sizes[form]):
        parts = forms[form]
        if form >= _NAMED:
            _admit_scored(parts, classes, form, events, longest_name)
        true, predicted = (_votes(parts, role, classes) for role in ("label", "prediction"))
        if form != _BINARY or not predicted:  # else the model's own two names stand
            true, labels_apart = true + labels_apart, Counter()
        if form != _BINARY:
            _pool(_outside(true, predicted, classes, parts), predicted, classes, parts)
        if form == _BINARY and not classes.is_binary:
            _become_binary(true + predicted, classes, parts)
        refusals = (
            admit_names(classes, true, predicted, events)
            if any(p.rows.any() for p in parts)
            else {}
        )
        for part in parts:
            _apply(part, refusals)
    # Last, so that it is never one of two classes; nor needed there, as the wrong one is known.
    if not classes.is_binary and any(POOLED in parsed.prediction.values for parsed in batches):
        classes.admit([POOLED])


def admit_names(
    classes: Classes, true: Counter[str], predicted: Counter[str], events: int
) -> Refusals:
    """`true` and `predicted` count the rows that have each name."""
    votes, refusals = true + predicted, Refusals()
    del votes[POOLED]
    for name, _ in votes.most_common():
        try:
            if not (classes.is_settled(name) or classes.is_binary):
                _require_no_stray(name, classes, true[name], predicted[name], events)
            classes.admit([name])
            # What the model itself names is beyond doubt.
            classes.support(name, HANDFUL + 1 if predicted[name] else true[name])
        except ClassError as error:
            if not (classes.is_binary and classes.give_way(name, votes[name])):
                refusals[name] = error
                classes.refuse(name, true[name], predicted[name])
    return refusals


def _teaches_nothing(parsed: ParsedBatch, classes: Classes) -> bool:
    scores = parsed.scores
    return (
        (parsed.score is None or classes.is_binary)
        and all(classes.is_settled(n) or not classes.is_label(n) for n in parsed.label.values)
        and all(map(classes.is_settled, parsed.prediction.values))
        and (scores is None or classes.scored.issuperset(scores.names))
        and (scores is None or scores.listed is None or (scores.listed == classes.places).all())
        and (scores is None or classes.events >= ENOUGH)
    )


def _forms(parsed: ParsedBatch) -> Ints:
    forms = np.full(len(parsed.label), _UNSCORED)
    if parsed.score is not None:
        forms[~np.isnan(parsed.score)] = _BINARY
    if (scores := parsed.scores) is not None:
        scored = ~np.isnan(scores.values).all(axis=0)
        forms = np.where(scored, _NAMED if scores.listed is None else scores.listed, forms)
    return forms


def _votes(parts: list[_Part], role: str, classes: Classes) -> Counter[str]:
    """Spellings of a new class vote together, under the first of them."""
    votes, spelt = Counter[str](), dict[str, str]()
    for part in parts:
        for name, count in getattr(part.parsed, role)[part.rows].counts().items():
            if classes.is_label(name):
                votes[spelt.setdefault(name.casefold(), name)] += count
    return votes


def _admit_scored(
    parts: list[_Part], classes: Classes, listed: int, events: int, longest_name: int
) -> None:
    if classes.is_dense and classes.events >= ENOUGH and not listed:
        message = "the scores are of none of the model's classes"
        for part in parts:
            own = {name for name in part.scored_names() if name in classes}
            part.parsed.validity.reject(part.rows & ~part.scoring(own), "unknown_class", message)
    rows, votes = sum(int(part.rows.sum()) for part in parts), Counter[str]()
    for part in parts:
        votes += part.scored_names()
    is_other_length = listed and classes.places not in (0, listed)
    stays_two = classes.places == 2 and classes.events >= ENOUGH
    if is_other_length and (stays_two or not _is_common(f"[{listed}]", rows, classes, events)):
        message = f"the model's lists have {classes.places} scores, and this one has {listed}"
        for part in parts:
            part.parsed.validity.reject(part.rows, "bad_scores", message)
        return
    core = [name for name, count in votes.items() if count >= _MOSTLY * rows]
    rest = [name for name, _ in votes.most_common() if votes[name] < _MOSTLY * rows]
    is_closed = len(classes.named) == 2 or classes.is_dense
    if rows >= _FEWEST_DENSE and rows > classes.events / 2:
        others = sum(int(part.scoring(set(rest)).sum()) for part in parts)
        classes.is_dense = len(core) > 1 and others <= most_strays(events)
    refused: dict[tuple[str, str], set[str]] = defaultdict(set)
    for names in [core, *([name] for name in rest)]:
        try:
            for name in filterfalse(classes.is_settled, () if listed else names):
                if len(name.encode()) > longest_name:
                    why = f"a score's name is longer than {longest_name} bytes (limits.name)"
                    raise ClassError("name_too_long", why)
                needs_votes = is_closed or (classes.is_dense and names is not core)
                if needs_votes and not _is_common(name, votes[name], classes, events):
                    raise ClassError("unknown_class", f"the model does not score {quote(name)}")
            classes.admit(names, listed=listed)
            classes.add_scored(names)
        except ClassError as error:
            refused[error.reason, str(error)].update(names)
    for (reason, message), own in refused.items():
        for part in parts:
            part.parsed.validity.reject(part.scoring(own), reason, message)


def _is_common(name: str, votes: int, classes: Classes, events: int) -> bool:
    """Counts the votes, with those that the name has had before."""
    return classes.vote(name, votes) > most_strays(events)


def _become_binary(votes: Counter[str], classes: Classes, parts: list[_Part]) -> None:
    """With the two names that have the most votes between them, and can be a binary score's."""
    ranked = [name for name, _ in votes.most_common(_CANDIDATES) if name != POOLED]
    choices = [*map(list, combinations(ranked, 2)), *([name] for name in ranked), []]
    choices.sort(key=lambda names: -sum(votes[n] for n in names))
    fitting = next(filter(classes.could_be_binary, choices), [])
    against = sum(votes[name] for name in ranked[:2] if name not in fitting)
    unnamed = sum(int(part.rows.sum()) for part in parts) - votes.total()
    is_outvoted = against > sum(votes[name] for name in fitting) + max(unnamed, 0)
    try:
        classes.admit(ranked[:2] if is_outvoted else fitting, binary_score=True)
    except ClassError as error:
        for part in parts:
            part.parsed.validity.reject(part.rows, error.reason, str(error))


def _require_no_stray(name: str, classes: Classes, true: int, predicted: int, events: int) -> None:
    """A model of two classes stays one, unless it names a third itself, or many labels do."""
    if len(named := classes.named) != 2 or classes.is_declared:
        return
    if classes.is_dense:
        is_third = bool(predicted) and _is_common(name, predicted, classes, events)
    elif classes.usage.events < ENOUGH:
        is_both = min(true, predicted) > 0 and true + predicted > 2
        is_third = is_both or _is_common(name, true + predicted, classes, events)
    else:
        is_predicted = bool(predicted or classes.vote(name, 0))
        is_third = is_predicted and _is_common(name, true + predicted, classes, events)
        # To reject a label that the model never gets right would flatter it.
        refused = classes.refused_labels[name.casefold()] + true
        is_third |= refused > max(HANDFUL, _NO_STRAY * events)
    if not is_third:
        raise ClassError(
            "unknown_class",
            f"{quote(name)} is a third class beside {quote(named[0])} and {quote(named[1])}. If "
            "the model has more, name them with --classes; if it is a code for one of the two, "
            f"add --map-{'labels' if true else 'predictions'}={typed(f'{name}=CLASS')}",
        )


def _pool(names: list[str], predicted: Counter[str], classes: Classes, parts: list[_Part]) -> None:
    folded = {name.casefold() for name in names}
    for name in names:
        classes.vote(name, predicted.pop(name))  # in case it comes as a label after all
        classes.pool(name)
    for parsed, _ in parts if names else ():
        parsed.prediction = parsed.prediction.map(
            lambda name: POOLED if name and name.casefold() in folded else name
        )


def _outside(
    true: Counter[str], predicted: Counter[str], classes: Classes, parts: list[_Part]
) -> list[str]:
    """The predictions that are none of the classes, such as a language model's free text."""
    labels = {name.casefold() for name in true}
    outside = [n for n in predicted if not classes.is_settled(n) and n.casefold() not in labels]
    outside = [name for name in outside if name != POOLED]
    if classes.is_declared or not outside:
        return outside
    seen = classes.usage.true + true
    # A name as common as a class is another code for one, and so is a number among many.
    common = max(_COMMON * (predicted.total() + classes.events), 2)
    is_of_two = len(seen) == len(classes.named or seen) == 2
    texts = [n for n in outside if predicted[n] < common and (is_of_two or not _is_number(n))]
    changes = sum(np.count_nonzero(np.diff(part.parsed.label.codes)) for part in parts)
    if true.total() > ENOUGH and changes < 2 * len(true):  # sorted, so more are to come
        return []
    sentences = free_text.sentences(texts, seen)
    if not free_text.are_all_classes(seen):
        # Beside its label, such an answer is wrong whatever it is called.
        return sentences if true.total() >= predicted.total() and seen.total() > HANDFUL else []
    never_true = len(classes) - len(classes.usage.true) if classes.usage.true else 0
    is_many = free_text.are_too_many(len(texts) + never_true, seen)
    return texts if POOLED in classes or is_of_two or is_many or sentences else []


def _is_number(name: str) -> bool:
    return name.lstrip("-").isdecimal()


def _apply(part: _Part, refusals: Refusals) -> None:
    parsed = part.parsed
    refused = {name.casefold(): error for name, error in refusals.items()}

    def reject(names: Categorical) -> None:
        errors = [refused.get(name.casefold()) if name else None for name in names.values]
        for reason in dict.fromkeys(error.reason for error in errors if error):
            is_bad = np.array([bool(error and error.reason == reason) for error in errors])
            parsed.validity.reject(
                part.rows & is_bad[names.codes], reason, lambda row: str(errors[names.codes[row]])
            )

    reject(parsed.label)
    reject(parsed.prediction)
