"""Confidence-based performance estimation: what to expect of predictions that have no label yet.

The method is NannyML's CBPE (2022). A reference calibrates the scores, which gives each prediction
a chance c[k] of being of class k. It then counts for every class by that chance:

    expected confusion[k, j] = sum(w * c[k]) over the predictions of class j

and likewise as w * c[k] of a positive and w * (1 - c[k]) of a negative in class k's ranking. This
holds only while the chance of a label, given the scores, is as it was in the reference.
"""

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, ratio
from monitor.stats import ranking
from monitor.stats.histogram import ScoreHistogram
from monitor.stats.intervals import effective_size
from monitor.stats.sample import Sample
from monitor.stats.scores import LEFT_OUT, Scores, ScoreTable
from monitor.stats.sketch import Sketch, cell_numbers
from monitor.stats.sufficient import SufficientStats, has_enough_scores

_HUGE = 1e300


class Calibrator(Struct, frozen=True):
    """Isotonic regression of each class against the rest (Zadrozny and Elkan, 2002)."""

    curves: dict[int, tuple[Floats, Floats]]  # by class: scores, and the chances at them
    size: float  # the reference's effective number of events

    @classmethod
    def fit(cls, reference: Sample) -> "Calibrator | None":
        """None unless the reference has two classes, and scores for all that it has."""
        from sklearn.isotonic import IsotonicRegression

        reference = reference.scored()
        present = np.flatnonzero(support := reference.support()).tolist()
        if reference.scores is None or len(present) < 2:
            return None
        curves = {}
        for code in [reference.positive or 0] if reference.has_binary_score else present:
            if _has_gaps(reference, code):
                return None
            # By rank, since scikit-learn takes scores within 1e-15 of each other as equal.
            scores, ranks = np.unique(_finite(reference.column(code)), return_inverse=True)
            fitted = IsotonicRegression().fit(ranks, reference.label == code, reference.weight)
            curves[code] = scores[fitted.X_thresholds_.astype(np.intp)], fitted.y_thresholds_
        return cls(curves, float(effective_size(support.sum(), reference.support(power=2).sum())))

    def chances(self, sample: Sample) -> Floats | None:
        """A row a class, and each event's add up to 1. None if some event leaves a class out."""
        if sample.scores is None or any(_has_gaps(sample, code) for code in self.curves):
            return None
        chances = np.zeros((sample.classes, len(sample.label)))
        for code, curve in self.curves.items():
            if not sample.has_binary_score or code == sample.positive:
                chances[code] = np.interp(_finite(sample.column(code)), *curve)
        if sample.classes == 2 and (sample.has_binary_score or len(self.curves) == 1):
            positive = sample.positive or 0
            chances[1 - positive] = 1 - chances[positive]
        return ratio(chances, chances.sum(axis=0), otherwise=1 / sample.classes)


def expected(sample: Sample, calibrator: Calibrator) -> SufficientStats | None:
    """The statistics to expect of `sample`, whose labels are not looked at."""
    if not has_enough_scores(sample.unscored, sample.events):
        return None
    sample = sample.scored()
    if not len(sample.label) or (chances := calibrator.chances(sample)) is None:
        return None
    weight = np.ones(len(sample.label)) if sample.weight is None else sample.weight
    # Chance decides these events' labels, and it decided the reference's: the variances add up,
    # to 1/n + 1/n_reference = (1 + n / n_reference) / n.
    inflation = 1 + effective_size(weight.sum(), (weight**2).sum()) / calibrator.size
    shifted = sample.predicted.astype(np.intp) + 1
    sums = np.array(
        [
            [np.bincount(shifted, chance * factor, sample.classes + 1) for chance in chances]
            for factor in (1, weight, weight**2 * inflation)
        ]
    )
    label, column = np.nonzero(sums[0])
    codes = [sample.positive or 0] if sample.has_binary_score else calibrator.curves
    columns = {code: _column(sample, code, chances[code], weight) for code in codes}
    kind = sample.classes, sample.positive, sample.score_type, sample.has_binary_score
    return SufficientStats(
        Sketch(*kind, cell_numbers(label, column - 1), sums[:, label, column], columns, None)
    )


def score_drift(sample: Sample, reference: Sample) -> float:
    """The Kolmogorov-Smirnov distance between their scores, for the class where it is largest."""
    sample, reference = sample.scored(), reference.scored()
    if sample.scores is None or reference.scores is None:
        return np.nan
    distances = [
        ranking.ks(
            ScoreTable.of(
                *(Scores.sort(s.column(code).copy(), s.weight) for s in (sample, reference))
            )
        )
        for code in (
            [sample.positive or 0]
            if sample.has_binary_score or reference.has_binary_score
            else range(sample.classes)
        )
        if not (_has_gaps(sample, code) or _has_gaps(reference, code))
    ]
    return max(distances, default=np.nan)


def prediction_drift(sample: Sample, reference: Sample) -> float:
    """The total variation distance, sum(|now[k] - then[k]|) / 2: the share of the predictions that
    would have to change to give the reference's mix.
    """
    counts = [
        np.bincount(s.predicted + 1, s.weight, s.classes + 1)[1:] for s in (sample, reference)
    ]
    now, then = (ratio(each, each.sum()) for each in counts)
    return float(np.abs(now - then).sum() / 2)


def _has_gaps(sample: Sample, code: int) -> bool:
    return sample.has_gaps and not (sample.column(code) > LEFT_OUT).all()


def _finite(scores: Floats) -> Floats:
    """There is no interpolating up to an infinite score."""
    return scores.clip(-_HUGE, _HUGE)


def _column(sample: Sample, code: int, chance: Floats, weight: Floats) -> ScoreHistogram:
    sides = weight * chance, weight * (1 - chance)
    return ScoreHistogram.of_weights(sample.column(code), *sides, False, most_rows=len(weight))
