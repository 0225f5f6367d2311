"""A question for the mistakes, as HTTP, the command line and Python all ask it."""

from collections.abc import Sequence

from monitor.engine.view import View
from monitor.errors import InputError, did_you_mean
from monitor.events.rejections import quote
from monitor.settings import Settings
from monitor.stats.mistake import Mistake


def mistakes_of(
    views: Sequence[View],
    settings: Settings,
    limit: int | None = None,
    model: str | None = None,
    window: str | None = None,
) -> list[Mistake]:
    """So many of each model, from `window` or else from its first."""
    if not settings.keep_mistakes:
        raise InputError("no mistakes are kept, since keep_mistakes is 0")
    chosen = [view for view in views if not view.series.segment]
    if model is not None:
        _require("model", model, [view.series.model for view in chosen])
        chosen = [view for view in chosen if view.series.model == model]
    if window is not None and chosen:
        _require("window", window, [view.window.name for view in chosen])
        chosen = [view for view in chosen if view.window.name == window]
    if chosen and all(view.withheld for view in chosen):
        raise InputError(f"the results are withheld: {chosen[0].withheld}")
    firsts = {view.series.model: view for view in reversed(chosen)}
    return [each for name in sorted(firsts) for each in firsts[name].mistakes()[:limit]]


def _require(what: str, name: str, known: list[str]) -> None:
    if name not in known:
        hint = did_you_mean(name, dict.fromkeys(known)) if known else ""
        raise InputError(f"{what}: {quote(name)} has no results. {hint}".strip())
