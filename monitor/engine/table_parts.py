"""Cuts a table so that reading it takes memory in step with its size.

Scores are read into an array with a cell for every class and row, however few a row names.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from msgspec.structs import replace

from monitor.events.roles import IMPLIED, find_roles
from monitor.events.table import Table
from monitor.settings import Settings

_MOST_CELLS = 2_000_000
_NAMING = "scores", "prediction"  # the roles in which a row may name a few of many classes


def parts_of_table(table: Table, settings: Settings, classes: Callable[[], int]) -> Iterator[Table]:
    """`classes` gives the most of any model, as it is known from the parts so far."""
    start, stop = 0, max(_MOST_CELLS // settings.limits.classes, 1)
    if len(table) <= 2 * stop or not _names_classes(table, settings):
        yield table
        return
    whole = replace(table, fetch=cache(table.fetch), has_key=table.has_key and cache(table.has_key))
    while start < len(table):
        yield whole.take(np.arange(start, min(stop, len(table))))
        whole = replace(whole, rejected=[])
        start, stop = stop, stop + max(_MOST_CELLS // (classes() or settings.limits.classes), 1)


def _names_classes(table: Table, settings: Settings) -> bool:
    roles = find_roles(table.names, settings.fields)
    return any(roles.get(role) or IMPLIED + role in table.names for role in _NAMING)
