"""The counted members' windows, as the views of one engine."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from monitor.engine.blocks import CompactedBlock, WindowSlice, slice_of
from monitor.engine.class_agreement import MergedClasses, ModelClasses, translated
from monitor.engine.core import OTHER
from monitor.engine.history import History
from monitor.engine.versions import Marks, Versions, VersionSpan
from monitor.engine.view import SeriesKey, View
from monitor.events.rejections import quote
from monitor.fleet.counters import SEEN, Amounts
from monitor.fleet.deduplication import Membership
from monitor.fleet.history import SeriesPast
from monitor.fleet.validation import MemberSummary, Size
from monitor.settings import Settings
from monitor.settings.model import VERSION
from monitor.settings.spans import PER_MEMBER, Span
from monitor.stats.sketch import merged
from monitor.units import NO_TIME

_ALIKE = 0.2  # the share by which two counts of events may differ

Share = tuple[MemberSummary, SeriesKey]  # one member's series
# From a model, the votes of its members, and the classes of the periods that they offer.
Agree = Callable[[str, Mapping[ModelClasses, int], Sequence[ModelClasses]], MergedClasses]


def windows_of(memberships: Sequence[Membership], chosen: Sequence[Span]) -> dict[Size, Span]:
    """Those of `--window`, or else everyone's, each under its commonest spelling."""
    spellings: dict[Size, Counter[str]] = defaultdict(Counter)
    offered = [
        pair
        for membership in memberships
        if membership.summary
        for pair in membership.summary.windows.items()
    ]
    for size, name in [((s.events, s.duration), s.name) for s in chosen] or offered:
        spellings[size][name] += 1
    return {
        size: Span(names.most_common(1)[0][0] + PER_MEMBER * bool(size[0]), *size)
        for size, names in spellings.items()
    }


class AgreedModel(NamedTuple):
    agreement: MergedClasses
    summaries: list[MemberSummary]  # whose events go into its windows
    withheld: str | None  # why, if every member withholds it


def agreed_models(
    memberships: Sequence[Membership], stored: Iterable[str], agree: Agree
) -> dict[str, AgreedModel]:
    """The members' models, and the `stored` ones. Notes in each membership what is left out."""
    by_model: dict[str, list[tuple[Membership, MemberSummary]]] = {model: [] for model in stored}
    for membership in memberships:
        if summary := membership.summary:
            for model in summary.record.models:
                by_model.setdefault(model, []).append((membership, summary))
    return {model: _agreed(model, own, agree) for model, own in by_model.items()}


def _agreed(
    model: str, summaries: list[tuple[Membership, MemberSummary]], agree: Agree
) -> AgreedModel:
    sound = [pair for pair in summaries if model not in pair[1].withheld]
    # Of two equal parties the older wins, so that a new member changes nothing.
    voters = sorted(sound or summaries, key=lambda pair: pair[1].record.started)
    votes = Counter(summary.record.models[model] for _, summary in voters)
    offered = [summary.coded[model] for _, summary in summaries if model in summary.coded]
    agreement, fitting = agree(model, votes, offered), []
    for membership, summary in voters:
        if why := agreement.misfits.get(summary.record.models[model]):
            membership.faults.append(f"model {quote(model)} is left out: it {why}")
        else:
            fitting.append(summary)
    withheld = summaries[0][1].withheld[model] if summaries and not sound else None
    return AgreedModel(agreement, fitting, withheld)


def series_seen(summaries: Iterable[MemberSummary], counts: Amounts) -> Counter[SeriesKey]:
    """Of the series that some member has."""
    seen = Counter[SeriesKey]()
    for summary in summaries:
        seen.update(summary.seen)
    return Counter({key: n if key.segment else counts[SEEN, key.model] for key, n in seen.items()})


def pooled_versions(
    summaries: Iterable[MemberSummary], stored: Mapping[str, Mapping[str, int]]
) -> dict[str, Marks]:
    """By model. `stored` has when the versions of earlier rounds began."""
    pooled = defaultdict[str, Versions](lambda: Versions(()))
    for model, began in stored.items():
        for version, time in began.items():
            pooled[model].note(version, VersionSpan(time, time, 0, 0))
    for summary in summaries:
        for model, versions in summary.record.versions.items():
            for version, (first, last, events) in versions.items():
                pooled[model].note(version, VersionSpan(first, last, 0, events))
    return {model: versions.marks for model, versions in pooled.items()}


class Merger:
    """Merges a window again only when some member's share of it has changed."""

    def __init__(self, settings: Settings) -> None:
        self._limits, self._wants_history = settings.limits, settings.history.keep != 0
        self._known: dict[tuple[SeriesKey, Size], tuple[Any, View]] = {}
        self._revisions = itertools.count()

    def views(
        self,
        memberships: Sequence[Membership],
        models: Mapping[str, AgreedModel],
        windows: dict[Size, Span],
        counts: Amounts,
        pasts: Mapping[SeriesKey, SeriesPast],
        versions: Mapping[str, Marks],
    ) -> list[View]:
        """Notes in each membership what it lacks. A model that no member has any more keeps
        its windows, empty, as that of a sidecar does."""
        known: dict[tuple[SeriesKey, Size], tuple[Any, View]] = {}
        summaries = [
            (membership, membership.summary) for membership in memberships if membership.summary
        ]
        _note_gaps(summaries, windows, self._wants_history)
        # Where a member asks for the version as a segment, it is one.
        is_segment = any(VERSION in summary.record.segments for _, summary in summaries)
        shares: dict[str, list[Share]] = {name: [] for name in models}
        counted = {name: set(model.summaries) for name, model in models.items()}
        for _, summary in summaries:
            for key in summary.seen:
                if summary in counted[key.model]:
                    shares[key.model].append((summary, key))
        for name, (agreement, _, withheld) in models.items():
            for key, own in (self._by_series(shares[name]) or {SeriesKey(name): []}).items():
                seen = sum(a.seen[k] for a, k in own) if key.segment else counts[SEEN, name]
                marks = {} if key.segment else versions.get(name, {})
                version = None if is_segment else dict(key.segment).get(VERSION)
                for size, window in windows.items():
                    if own and all(size in a.windows and (k, size) not in a.parts for a, k in own):
                        continue  # it is another model's
                    fingerprint, view = self._view(key, window, seen, own, agreement, withheld)
                    view = replace(view, versions=marks, version=version)
                    known[key, size] = fingerprint, self._with_past(view, pasts.get(key))
        last = {key: view for (key, _), (_, view) in self._known.items() if not key.segment}
        for key, view in list(last.items())[-self._limits.models :]:
            for size, window in windows.items() if key.model not in models else ():
                empty = replace(
                    view, window=window, contents=WindowSlice(), withheld=None, revision=-1
                )
                known.setdefault((key, size), (None, self._with_past(empty, None)))
        self._known = known
        return sorted((view for _, view in known.values()), key=lambda view: view.series)

    def _with_past(self, view: View, past: SeriesPast | None) -> View:
        history = reference = earlier = None
        if past and past.classes == view.classes:
            history, reference, earlier = past.history, past.reference, past.earlier
        if view.history is not history:
            contents = replace(view.contents, outline=_outline(view, history) if history else ())
            view = replace(view, history=history, contents=contents, revision=next(self._revisions))
        return replace(view, reference=reference, earlier=earlier)

    def _by_series(self, shares: list[Share]) -> dict[SeriesKey, list[Share]]:
        """Past the limit of a segment's values, the rarest pool."""
        seen, values = Counter[SeriesKey](), Counter[str]()
        for summary, key in shares:
            seen[key] += summary.seen[key]
        pooled = {}
        for key, _ in seen.most_common():
            for field, value in key.segment:
                values[field] += value != OTHER
                if values[field] > self._limits.segment_values:
                    pooled[key] = SeriesKey(key.model, ((field, OTHER),))
        series = defaultdict(list)
        for summary, key in shares:
            series[pooled.get(key, key)].append((summary, key))
        return series

    def _view(
        self,
        key: SeriesKey,
        window: Span,
        seen: int,
        shares: list[Share],
        agreement: MergedClasses,
        withheld: str | None,
    ) -> tuple[Any, View]:
        size = window.events, window.duration
        parts = [(a, part) for a, own in shares if (part := a.parts.get((own, size)))]
        end = max((part.end for _, part in parts if part.end is not None), default=None)
        serials = [(summary.record.run, part.serial) for summary, part in parts]
        fingerprint = serials, seen, window, agreement, withheld
        before, view = self._known.get((key, size), (None, None))
        if view and before == fingerprint:
            return fingerprint, replace(view, end=end)
        classes, settings, revision = agreement.classes, agreement.settings, next(self._revisions)
        sketches = (
            translated(part.sketch, agreement.codes[summary.record.models[key.model]], classes)
            for summary, part in parts
            if part.sketch
        )
        contents = slice_of(merged(sketches), sum(part.events for _, part in parts))
        return fingerprint, View(
            key, window, end, seen, revision, classes, settings, contents, withheld
        )


def _outline(view: View, history: History) -> list[CompactedBlock]:
    """The pooled periods that stand for a window, whose own sketch has no times. None where they
    hold quite other events, as after a member has left."""
    start = view.end - view.window.duration if view.end and view.window.duration else NO_TIME
    periods = [each for each in history.periods if each.times[0] >= start]
    gap = abs(sum(each.events for each in periods) - view.contents.events)
    return periods if not view.window.events and gap <= _ALIKE * view.contents.events else []


def _note_gaps(
    summaries: list[tuple[Membership, MemberSummary]],
    windows: dict[Size, Span],
    wants_history: bool,
) -> None:
    fields = {field for _, summary in summaries for field in summary.record.segments}
    for membership, summary in summaries:
        for model, why in summary.withheld.items():
            membership.faults.append(f"model {quote(model)} is withheld, and left out: {why}")
        lacking = [window.name for size, window in windows.items() if size not in summary.windows]
        membership.notes += [f"has no window {name.removesuffix(PER_MEMBER)}" for name in lacking]
        membership.notes += [
            f"has no segment {name}" for name in sorted(fields - {*summary.record.segments})
        ]
        if wants_history and summary.record.history is None:
            membership.notes.append("has no history: upgrade it, or give it a history.keep")
