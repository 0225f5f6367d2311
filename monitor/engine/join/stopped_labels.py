"""With a default label, silence means the default class only for as long as labels come at all."""

from monitor.engine.join.counts import JoinCounts
from monitor.events.classes import Classes
from monitor.settings.joining import Join

_MISSED = 10  # labels. By chance, none comes in place of so many once in 22,000 times
_LEAST_GRACE = 0.2  # of --default-after, since labels may come in batches


def complete_until(
    model: str, counts: JoinCounts, classes: Classes, join: Join, label: int, prediction: int
) -> int | None:
    """If predictions have gone on without labels: the time after which those that mature would
    lack theirs. `label` and `prediction` are the times of the last of each."""
    if not join.maturity or not (reported := counts.reported[model]):
        return None
    grace = int(max(join.maturity - counts.usual_delay(model), _LEAST_GRACE * join.maturity))
    silence, waiting = prediction - label, counts.waiting[model]
    # Those that wait span --default-after at least.
    unanswered = waiting * min(silence / join.maturity, 1)
    missed = unanswered * reported / max(classes.usage.events + waiting, 1)
    return label + grace if silence > grace and missed >= _MISSED else None
