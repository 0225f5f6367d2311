"""Each model at a glance."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.engine.evaluator import LiveResults
from monitor.engine.label_flow import LabelFlow
from monitor.events.names import natural_order
from monitor.outputs.findings.concerns import Concern, urgency
from monitor.outputs.findings.health import health_of
from monitor.stats.result import Result


class Card(NamedTuple):
    name: str
    concerns: list[Concern]
    result: Result | None  # of its first window that holds events
    silence: int | None
    waiting: int
    coverage: float | None


def cards_of(current: LiveResults, flow: LabelFlow | None, now: int) -> list[Card]:
    """The worst first."""
    whole = [result for result in reversed(current.results) if not result["segment"]]
    firsts = {each["model"]: each for each in sorted(whole, key=lambda r: bool(r["events"]))}
    counters, cards = current.counters, []
    for name, concerns in health_of(current, flow, now).items():
        result, last = firsts.get(name), counters.last_arrival.get(name)
        coverage = counters.coverage(name, result["seen"] if result else 0)
        silence, waiting = None if last is None else now - last, counters.join.waiting[name]
        cards.append(Card(name, concerns, result, silence, waiting, coverage))
    return sorted(cards, key=lambda card: (urgency(card.concerns), natural_order(card.name)))


def matching(cards: Sequence[Card], query: str) -> list[Card]:
    """Those that have each word in their name or their badges."""
    texts = (" ".join([own.name, *(each.badge for each in own.concerns)]) for own in cards)
    words = query.casefold().split()
    return [
        card
        for card, text in zip(cards, map(str.casefold, texts), strict=True)
        if all(word in text for word in words)
    ]
