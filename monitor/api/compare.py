"""`evalmon compare` as a function."""

import logging
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, Unpack

from msgspec.structs import replace

from monitor.api.columns import table_of
from monitor.engine.matching import part_and_whole
from monitor.errors import InputError, did_you_mean
from monitor.events.parsed import DEFAULT_MODEL, ParsedTable
from monitor.events.time_range import LogReader
from monitor.offline.compare import compare_model_logs
from monitor.offline.model_log import ModelLog, for_comparing, read_model_logs
from monitor.settings import Settings
from monitor.settings.calls import COMPARE
from monitor.settings.keywords import (
    CompareKeywords,
)
from monitor.sources.files import Progress, read_logs
from monitor.sources.storage import location
from monitor.stats.comparison import Comparison

Tell = Callable[[str], None]

log = logging.getLogger("evalmon")

_ENDINGS = {".gz", ".zst", ".bz2", ".xz", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
_ENDINGS |= {".arrow", ".feather"}


def compare(
    a: Any,
    b: Any,
    *logs: Any,
    columns: bool = False,
    by_position: bool = False,
    config: str | Path | None = None,
    **settings: Unpack[CompareKeywords],
) -> Comparison:
    """Test whether model `a` is better than model `b`, as `evalmon compare` does.

    Parameters
    ----------
    a, b : path, glob, folder, data frame, mapping of columns, or str
        A log of each model; or, with `logs`, the two models' names in those.
    *logs : path, glob, folder, data frame or mapping of columns
        Logs that hold both models.
    columns : bool, default=False
        `a` and `b` name fields of `logs` that hold a model's scores each.
    by_position : bool, default=False
        Pair the rows by their order, even where they have ids or that order looks doubtful.
    config : str or Path, optional
        A YAML file of settings. It may hold keys that this call has no use for.
    **settings
        Settings by their keys in docs/settings.md, such as `unpaired=True`.
        They beat the file. One that this call would ignore is refused.

    Returns
    -------
    Comparison
        The differences in ROC AUC, MCC, F1 and accuracy with their 95% intervals, and a verdict.

    Raises
    ------
    InputError
        For bad settings or input, where the command exits with status 2.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach. Biometrics 44(3).

    Examples
    --------
    >>> label = [0, 0, 1, 1] * 10
    >>> new, old = [0.1, 0.4, 0.6, 0.9] * 10, [0.1, 0.6, 0.4, 0.9] * 10
    >>> result = compare({"label": label, "score": new}, {"label": label, "score": old})
    >>> result["better"], result["roc_auc"]["difference"]
    ('a', 0.25)
    """
    loaded = COMPARE.load(settings, config)
    reader = LogPairReader(loaded, warn=lambda line: log.warning("%s", line))
    pair = reader.named(str(a), str(b), logs, columns) if logs else reader.two_logs(a, b)
    comparison = compare_model_logs(*pair, loaded.unpaired, by_position or columns)
    if loaded.report:
        from monitor.outputs.report.comparison import write_comparison

        write_comparison(comparison, loaded.report, loaded.figure)
    return comparison


class LogPairReader:
    """Finds the two models that a caller means."""

    def __init__(
        self,
        settings: Settings,
        warn: Tell,
        tell: Tell | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._settings = for_comparing(settings)
        self._warn, self._tell, self._progress = warn, tell, progress

    def two_logs(self, a: Any, b: Any) -> tuple[ModelLog, ModelLog]:
        names = _names_of(a, b)
        ours, theirs = (
            self._only(self._read([one], self._settings, name), side, name)
            for side, (one, name) in enumerate(zip((a, b), names, strict=True))
        )
        if len({ours.name, theirs.name, DEFAULT_MODEL}) == 3:
            return ours, theirs
        return replace(ours, name=names[0]), replace(theirs, name=names[1])

    def one_log(self, one: Any) -> tuple[ModelLog, ModelLog]:
        if len(self._settings.compare) == 1:
            return self.named(*self._settings.compare[0], [one])
        if len(models := self._read([one], self._settings)) != 2:
            raise InputError(
                f"{one} holds {_listed(models)}. Give two logs (evalmon compare A B), or name "
                "two of a log's models (evalmon compare A B LOG)."
            )
        return models[0], models[1]

    def named(
        self, a: str, b: str, logs: Sequence[Any], columns: bool = False
    ) -> tuple[ModelLog, ModelLog]:
        if a == b:
            raise InputError(f"{a!r} is named twice; expected two different models")
        if columns:
            return self._column(a, logs), self._column(b, logs)
        models = self._read(logs, self._settings)
        ours, theirs = _chosen(models, a), _chosen(models, b)
        if a == f"{b}@{ours.version}" or b == f"{a}@{theirs.version}":
            raise InputError(part_and_whole(a, b))
        return ours, theirs

    def _column(self, name: str, logs: Sequence[Any]) -> ModelLog:
        """No other field may answer for it. A pattern names a column for each class."""
        fields = dict.fromkeys(("score", "scores", "prediction", "confidence", "model"), "")
        fields["scores" if "*" in name else "score"] = name
        settings = self._settings.but(fields=self._settings.fields | fields)
        return replace(self._only(self._read(logs, settings, name), 0, name), name=name)

    def _only(self, models: list[ModelLog], side: int, name: str) -> ModelLog:
        wanted = self._settings.compare[0][side] if len(self._settings.compare) == 1 else ""
        if len(models) == 1 and not wanted.startswith(f"{models[0].name}@"):
            return models[0]
        if wanted:
            return _chosen(models, wanted)
        raise InputError(
            f"{name} holds {_listed(models)}. Say which to take from each log with --compare A,B."
        )

    def _read(self, logs: Sequence[Any], settings: Settings, name: str = "") -> list[ModelLog]:
        whose = f"{name}: " if name else ""
        try:
            models, losses = read_model_logs(
                self._tables([*settings.labels, *logs], settings), settings
            )
        except InputError as error:
            raise InputError(f"{whose * (name not in str(error).split(':')[0])}{error}") from None
        for loss in losses:
            self._warn(whose + loss)
        return models

    def _tables(self, logs: Sequence[Any], settings: Settings) -> Iterator[ParsedTable]:
        if all(isinstance(one, str | PathLike) for one in logs):
            files = list(map(str, logs))
            yield from read_logs(files, settings, self._progress, self._tell, all_ids=True)
            return
        for one in logs:
            if isinstance(one, str | PathLike | list | tuple):
                yield from self._tables(one if isinstance(one, list | tuple) else [one], settings)
            else:
                yield LogReader(settings, all_ids=True).read(table_of(one, {}))


def _chosen(models: list[ModelLog], name: str) -> ModelLog:
    if "@" in name:
        models = [*models, *(version for model in models for version in model.versions())]
    for model in models:
        if model.name == name:
            return model
    known = [model.name for model in models]
    hint = did_you_mean(name, known)
    if known == [DEFAULT_MODEL]:
        hint = "Name the models' field with --field model=NAME; for score fields, add --columns."
    if "@" in name and not any(model.version for model in models):
        hint = "No event has a version. Name its field with --field version=NAME."
    raise InputError(f"the log has no labelled events of a model {name!r}. {hint}")


def _listed(models: list[ModelLog]) -> str:
    names = ", ".join(repr(model.name) for model in models[:10]) + ", ..." * (len(models) > 10)
    return f"{len(models):,} model{'s' * (len(models) != 1)} with labels ({names})"


def _names_of(a: Any, b: Any) -> tuple[str, str]:
    """The shortest of stem, name and path that tells two logs apart."""
    if isinstance(a, str | PathLike) and isinstance(b, str | PathLike):
        ours, theirs = PurePath(location(a)), PurePath(location(b))  # refuses credentials
        for shown in (_stem, lambda path: path.name, _with_folder, str):
            if shown(ours) and shown(theirs) and shown(ours) != shown(theirs):
                return shown(ours), shown(theirs)
    return "a", "b"


def _stem(path: PurePath) -> str:
    if str(path) == "-":
        return "stdin"
    while path.suffix.lower() in _ENDINGS:
        path = path.with_suffix("")
    return path.name


def _with_folder(path: PurePath) -> str:
    return f"{path.parent.name}/{_stem(path)}".lstrip("/")
