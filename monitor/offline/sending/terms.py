"""Files are read with the sidecar's settings, and the command's own go over them."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from monitor.errors import InputError
from monitor.events.rejections import quote
from monitor.offline.sending.wire import ROLE, UNOBSERVABLE, ModelTerms, Terms
from monitor.settings import Settings
from monitor.settings.declare import flag_of
from monitor.settings.joining import Join
from monitor.settings.model import VERSION, ModelSettings, ScoreSettings
from monitor.settings.reading import ROLES, zone

_SCORE_SETTINGS = dict(ScoreSettings.declarations())
_APPLIED_THERE = ("positive", "threshold", "score_type", "score_of")
_LIMITS = ("classes", "models", "name", "request")


def terms_of(served: Settings) -> Terms:
    def of_model(own: ModelSettings) -> ModelTerms:
        return ModelTerms(
            **{key: getattr(own, key) for key in _SCORE_SETTINGS},
            segments=own.segments,
            default_label=own.join.default_label,
            default_unless=own.join.default_unless,
        )

    return Terms(
        served.fields,
        str(served.timezone) if served.timezone else _machines_zone(),
        served.time_format,
        {name: getattr(served.limits, name) for name in _LIMITS},
        of_model(served),
        {model: of_model(own) for model, own in served.models.items()},
    )


def _machines_zone() -> str | None:
    """In which a sidecar reads the times that are posted. None for UTC, or if it has no name."""
    given = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    name = (os.path.realpath(given) if os.path.isabs(given) else given).rpartition("zoneinfo/")[2]
    with suppress(ValueError):
        return None if name.endswith("UTC") else str(zone(name))
    return None


class AgreedSettings:
    """`flags` are the keys that the command line sets, perhaps to their defaults."""

    def __init__(
        self, own: Settings, flags: Collection[str], terms: Terms, with_segments: bool
    ) -> None:
        self._own, self._flags, self._terms, self._with_segments = own, flags, terms, with_segments
        models = terms.models.keys() | own.models.keys()
        self.settings = own.but(
            **self._values(None),
            models={model: ModelSettings(**self._values(model)) for model in sorted(models)},
            fields=terms.fields | own.fields,
            timezone=own.timezone or (zone(terms.timezone) if terms.timezone else None),
            time_format=own.time_format or terms.time_format,
            limits=own.limits.but(**terms.limits),
            keep_mistakes=1,  # so that whole events keep their ids
        ).for_replay(with_mistakes=True)

    def maps_labels_there(self, model: str) -> bool:
        return bool(self._theirs(model).map_labels)

    def refuse_conflict(self, model: str) -> None:
        theirs = self._theirs(model)
        for key in self._differing(model):
            if key in _APPLIED_THERE or (key == "map_labels" and theirs.map_labels):
                raise InputError(
                    f"{flag_of(key, _SCORE_SETTINGS[key])}: the sidecar applies this to all events "
                    f"of the model {quote(model)}, and has {getattr(theirs, key) or 'none'}. Leave "
                    "it out here, or restart the sidecar with it."
                )

    def _theirs(self, model: str | None) -> ModelTerms:
        return self._terms.models.get(model or "", self._terms.shared)

    def _differing(self, model: str | None) -> dict[str, Any]:
        ours, theirs = self._own.of_model(model or ""), self._theirs(model)
        return {
            key: value
            for key, declared in _SCORE_SETTINGS.items()
            if (value := getattr(ours, key)) != getattr(theirs, key)
            and (key in self._flags or value != declared.default)
        }

    def _values(self, model: str | None) -> dict[str, Any]:
        values = asdict(self._theirs(model)) | self._differing(model)
        label, unless = values.pop("default_label"), values.pop("default_unless")
        after = None if label is None else 0  # only the sidecar needs to know
        values["join"] = Join(default_label=label, default_after=after, default_unless=unless)
        return values | {"segments": values["segments"] * self._with_segments}


def for_parcels(served: Settings) -> Settings:
    """With which a sidecar checks rows that have been read already, and changes nothing in them."""

    def as_read(own: ModelSettings) -> dict[str, Any]:
        unless = ((UNOBSERVABLE, "1"),) * own.join.has_default
        join = own.join.but(default_unless=unless)
        return {
            "map_predictions": {},
            "score_of": None,
            "missing_prediction": "reject",
            "join": join,
        }

    fields = {role: ROLE + role for role in ROLES}
    fields["version"] = "" if served.fields.get("version") == "" else VERSION
    models = {model: own.but(**as_read(own)) for model, own in served.models.items()}
    return served.but(**as_read(served), models=models, fields=fields, time_format="us")
