"""What a replay has read, and what it has left out."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol

from monitor.events.rejections import RejectionCounts
from monitor.outputs.wording import capitalised, percent

_NOTABLE = 0.01  # of the rows
_NAMED = 3  # logs
# A report is passed around, and an address may hold a password or a signature.
_SECRET = re.compile(r"(?<=://)[^/@\s]*@|(?<=\w)\?[^\s'\"]*=[^\s'\"]*")


class LogCounts(Protocol):
    rows: int
    labelled: int
    predictions: int
    immature: int
    rejections: RejectionCounts

    @property
    def unlabelled(self) -> int: ...


class Given(NamedTuple):
    """What a replay was asked."""

    logs: Sequence[str]
    call: str  # as it was typed
    how_read: Sequence[str] = ()


class Inputs(NamedTuple):
    names: str
    given: str
    counts: dict[str, int]
    remarks: list[str]
    warning: str  # where so much is left out that the results may mislead

    @classmethod
    def of(cls, given: Given, log: LogCounts, losses: Iterable[str]) -> "Inputs":
        rejected, more = log.rejections.counts.total(), len(given.logs) - _NAMED
        names = [PurePath(_SECRET.sub("", name)).name or name for name in given.logs[:_NAMED]]
        counts = {"Rows": log.rows, "Labelled events": log.labelled, "Rejected": rejected}
        counts |= {"Without a label": log.unlabelled, "Immature": log.immature}
        shares = {
            "of the rows are rejected": rejected / max(log.rows, 1),
            "of the predictions have no label": log.unlabelled / max(log.predictions, 1),
            "of the predictions are too recent to count": log.immature / max(log.predictions, 1),
        }
        said = [f"{percent(share)} {what}" for what, share in shares.items() if share > _NOTABLE]
        return cls(
            ", ".join(names) + f" and {more:,} more" * (more > 0),
            _SECRET.sub("", given.call),
            counts,
            [_SECRET.sub("", line) for line in (*given.how_read, *losses)],
            f"{capitalised(', and '.join(said))}. The results are of the rest." * bool(said),
        )
