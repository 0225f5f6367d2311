"""A window's predictions that came without a label, and the estimate made of them."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.engine.blocks import WindowSlice, sample_of
from monitor.engine.results import ResultHeader, build_results
from monitor.events.batch import Batch
from monitor.events.classes import ClassList
from monitor.lazy import cached_property
from monitor.stats.cbpe import Calibrator, expected, prediction_drift, score_drift
from monitor.stats.result import Estimate, defined
from monitor.stats.sample import Sample
from monitor.stats.selection import Selection
from monitor.stats.sufficient import SufficientStats

_MOST_EVENTS = 100_000
_MOST_SCORES = 1_000_000


def most_estimated(classes: int) -> int:
    """An estimate is of this many of the latest predictions at most. More would add nothing,
    since the reference is smaller, and the estimate is never surer than that."""
    return min(_MOST_EVENTS, _MOST_SCORES // max(classes, 1))


class CalibratedReference(Struct, frozen=True, eq=False, dict=True):
    """A reference, calibrated when it is first needed."""

    events: Batch
    classes: ClassList
    score_type: str

    def sample_of(self, batches: Sequence[Batch]) -> Sample:
        most, latest = most_estimated(len(self.classes.names)), list[Batch]()
        for batch in reversed(batches):
            if most > 0:
                latest.insert(0, batch[-most:])
                most -= len(batch)
        return sample_of(latest, self.classes, self.score_type)

    @cached_property
    def sample(self) -> Sample:
        return sample_of([self.events], self.classes, self.score_type)

    @cached_property
    def calibrator(self) -> Calibrator | None:
        return Calibrator.fit(self.sample)


class CbpeInput(Struct, frozen=True):
    baseline: CalibratedReference
    predictions: WindowSlice

    def estimate(
        self, labelled: WindowSlice, header: ResultHeader, selection: Selection
    ) -> Estimate | None:
        baseline, calibrator = self.baseline, self.baseline.calibrator
        sample = baseline.sample_of(list(map(_scored, self.predictions.batches())))
        if calibrator is None or (stats := expected(sample, calibrator)) is None:
            return None
        selection = replace(selection.essential(), intervals=selection.intervals)
        [result] = build_results([header], baseline.classes, stats, selection)
        known = baseline.sample_of(labelled.batches())
        measured, foreseen = SufficientStats(known), expected(known, calibrator)
        return Estimate(
            events=len(sample.label),
            confusion=result["confusion"],
            metrics=result["metrics"],
            per_class=result["per_class"],
            intervals=result["intervals"],
            gap={
                metric.name: None
                if foreseen is None
                else defined(np.subtract(metric.value(measured), metric.value(foreseen)))
                for metric in selection.metrics
                if metric.interval
            },
            drift={
                "scores": defined(score_drift(sample, baseline.sample)),
                "predictions": defined(prediction_drift(sample, baseline.sample)),
            },
        )


def _scored(batch: Batch) -> Batch:
    """A prediction without any score is left out, so that it costs only itself."""
    if batch.scores is None:
        return batch[:0]
    return batch[np.asarray(~np.isnan(np.atleast_2d(batch.scores)).all(axis=0))]
