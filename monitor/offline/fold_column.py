"""A log's column of folds, which a report draws without being asked."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from monitor.errors import InputError
from monitor.settings import Settings
from monitor.sources.files import Logs
from monitor.sources.paths import find_files
from monitor.stats.result import Result


def first_fields(files: Sequence[str | Path], settings: Settings) -> list[str]:
    """None of a pipe, which cannot be read twice. What is wrong is left to the real reading."""
    with suppress(InputError):
        for first in filter(os.path.isfile, map(str, find_files(files[:1])[:1])):
            next((logs := Logs([first], settings)).read(), None)
            return [name for info in logs.file_infos for name in info.names]
    return []


def with_folds(settings: Settings, fields: Iterable[str]) -> Settings:
    """As if the column were given as a --segment, where the log has it."""
    field = settings.figure.fold_field
    if _names_folds(settings.segment_fields, field) or not _names_folds(fields, field):
        return settings
    models = {
        name: own.but(segments=(*own.segments, field)) for name, own in settings.models.items()
    }
    return settings.but(segments=(*settings.segments, field), models=models)


def as_asked(results: Iterable[Result], settings: Settings) -> Iterator[Result]:
    """Without those that only `with_folds` has added to these settings."""
    field = settings.figure.fold_field
    if field in settings.segment_fields:
        return iter(results)
    return (result for result in results if field not in result["segment"])


def _names_folds(fields: Iterable[str], field: str) -> bool:
    return field.casefold() in (str(name).casefold() for name in fields)
