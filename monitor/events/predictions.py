"""A model's predictions: scores in the form they are ranked in, and the predicted class."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.events.batch import NO_CLASS
from monitor.events.classes import ClassList

_HUGE = 1e300  # stands in for an infinite logit, since differences of those are undefined


def log_odds(logits: Floats) -> Floats:
    """Each class against the rest, `z - logsumexp(the others)`: a row's offset drops out.
    A row's only logit is taken as its class's log-odds already."""
    logits = logits.clip(-_HUGE, _HUGE)
    known = np.where(np.isnan(logits), -np.inf, logits)
    is_top = np.arange(len(known))[:, None] == known.argmax(axis=0)
    rest = np.where(is_top, -np.inf, known)
    top, second = known.max(axis=0), rest.max(axis=0)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        shares = np.exp(known - top)
        # cumsum adds in one order whatever the shape, so equal rows tie across batches too.
        others = np.log(shares.cumsum(axis=0)[-1] - shares)
        others_of_top = np.log(np.exp(rest - second).cumsum(axis=0)[-1])
        odds: Floats = np.where(is_top, (top - second) - others_of_top, (logits - top) - others)
    is_alone = second == -np.inf
    return np.where(is_alone, logits, odds) if is_alone.any() else odds


def completed(scores: Floats, score_type: str) -> Floats:
    """Of two classes, the probability that a row leaves out is 1 less the one that it names.
    This is not stored, since a third class may yet appear."""
    if len(scores) != 2 or score_type != "probability" or not (missing := np.isnan(scores)).any():
        return scores
    return np.where(missing, 1 - scores[::-1], scores)


def highest(scores: Floats, classes: ClassList, threshold: float | None) -> Ints:
    """The class with the highest score, the first of equals; a threshold rules the positive."""
    if threshold is not None and classes.positive is not None:
        own, scores = scores[classes.positive], scores.copy()
        scores[classes.positive] = np.where(own >= threshold, np.inf, np.nan)
    # Each class gets a rank that falls along the listed order: argmax over rows is far slower.
    by_rank = np.array([NO_CLASS, *classes.order[::-1]], dtype=np.int16)
    ranks = (by_rank[1:].argsort() + 1).astype(np.int16)
    is_top = scores == np.fmax.reduce(scores, axis=0)
    best: Ints = by_rank.take((is_top * ranks[:, None]).max(axis=0))
    return best


def cut(score: Floats, positive: int, threshold: float | None) -> Ints:
    """The class that a binary score stands for."""
    if threshold is None:
        return np.full(len(score), NO_CLASS, dtype=np.int16)
    predicted: Ints = (score >= threshold if positive else score < threshold).astype(np.int16)
    predicted[np.isnan(score)] = NO_CLASS
    return predicted
