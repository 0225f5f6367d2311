"""A reference that the user keeps in a file."""

from pathlib import Path

import numpy as np

from monitor.arrays import Floats
from monitor.errors import InputError
from monitor.events.batch import NO_CLASS, Batch
from monitor.events.parsed import DEFAULT_MODEL
from monitor.events.reference import FileReference
from monitor.events.rejections import RejectionCounts
from monitor.events.time_range import at_all_times
from monitor.events.validation import Validator
from monitor.settings import Settings
from monitor.settings.alerts import FEWEST_EVENTS
from monitor.settings.model import ModelSettings
from monitor.sources.storage import is_remote, location
from monitor.units import MIB

_MOST_BYTES = 32 * MIB  # for a model; of a larger file, a random sample is kept


class ReferenceFiles:
    """Reads them all at once, so that a bad one fails before any event is taken."""

    def __init__(self, settings: Settings) -> None:
        self._shared = _read_models(settings, settings)
        self._own = {model: _read_own(model, settings) for model in settings.models}

    def of(self, model: str) -> FileReference | None:
        if model in self._own:
            return self._own[model]
        return self._shared.get(model) or self._shared.get(DEFAULT_MODEL)


def _read_own(model: str, settings: Settings) -> FileReference | None:
    """For a model with settings of its own. Rows that name no model are read as this one's."""
    own = settings.models[model]
    found = _read_models(own, settings.but(models=settings.models | {DEFAULT_MODEL: own}))
    reference = found.get(model) or found.get(DEFAULT_MODEL)
    if reference or not found or own.reference == settings.reference:
        return reference
    if len(found) > 1:
        file = location(own.reference)
        raise InputError(f"--reference: {file} has several models, but not {model!r}")
    return next(iter(found.values()))


def _read_models(own: ModelSettings, settings: Settings) -> dict[str, FileReference]:
    if not (own.alert.enabled and isinstance(file := own.reference, Path)):
        return {}
    name = None
    try:
        name = location(file)
        return _read(name, at_all_times(settings).but(labels=()))
    except InputError as error:
        is_unknown = name and not (is_remote(name) or file.exists())
        hint = ". It takes a number of events, a duration or a file." if is_unknown else ""
        raise InputError(f"--reference: {error}{hint}") from None


def _read(file: str, settings: Settings) -> dict[str, FileReference]:
    from monitor.sources.files import read_logs

    validator, rejections, accepted = Validator(settings), RejectionCounts(), 0
    samples: dict[str, _Reservoir] = {}
    for parsed_table in read_logs([file], settings):
        validated = validator.validate(parsed_table)
        accepted += validated.accepted
        for rejected in validated.rejected:
            rejections.add(rejected)
        for model, batch in validated.batches:
            labelled = batch.but(time=None, id=None, segments=(), position=None)[
                batch.label != NO_CLASS
            ]
            samples.setdefault(model, _Reservoir()).add(labelled)
    rejections.raise_if_too_many(accepted + rejections.counts.total(), settings.max_rejected)
    references = {
        model: FileReference(validator.classes[model].now().names, events)
        for model, sample in samples.items()
        if len(events := sample.shuffled()) >= FEWEST_EVENTS
    }
    if not references:
        raise InputError(
            f"{file} has fewer than {FEWEST_EVENTS} events of a model with both a label and a "
            "score or prediction, too few to compare with."
        )
    return references


class _Reservoir:
    """Each event draws a random key, and those with the lowest keys stay."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._parts: list[Batch] = []
        self._keys: list[Floats] = []
        self._highest = 1.0

    def add(self, events: Batch) -> None:
        keys = self._random.random(len(events))
        self._parts.append(events[keys < self._highest])
        self._keys.append(keys[keys < self._highest])
        while sum(part.nbytes for part in self._parts) > _MOST_BYTES:
            self._highest /= 2
            self._parts = [
                p[k < self._highest] for p, k in zip(self._parts, self._keys, strict=True)
            ]
            self._keys = [keys[keys < self._highest] for keys in self._keys]

    def shuffled(self) -> Batch:
        return Batch.concat(self._parts)[np.concatenate(self._keys).argsort()]
