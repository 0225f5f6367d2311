"""Settings for comparing two models."""

from typing import Any

from monitor.settings.declare import setting, several, switch, text
from monitor.settings.group import Group
from monitor.units import MIB, parse_size


def model_pairs(value: Any) -> tuple[tuple[str, str], ...]:
    """
    >>> model_pairs("a,b"), model_pairs(["a", "b"]), model_pairs(["a,b", ["a", "c"]])
    ((('a', 'b'),), (('a', 'b'),), (('a', 'b'), ('a', 'c')))
    """
    groups = several(several(text))(value)
    names = [name for group in groups for name in group]
    if len(names) % 2 or {len(group) for group in groups} - {2} not in (set(), {1}):
        raise ValueError("expected two model names, such as new,old. Repeat it for more pairs.")
    pairs = tuple(dict.fromkeys(zip(names[::2], names[1::2], strict=True)))
    for a, b in pairs:
        if a == b:
            raise ValueError(f"{a!r} is named twice; expected two different models")
    return pairs


class PairSettings(Group):
    """Comparing models."""

    compare: tuple[tuple[str, str], ...] = setting(
        (),
        model_pairs,
        "two models to compare, by name; or two versions, as in fraud@v2,fraud@v1",
        metavar="A,B",
        repeatable=True,
    )
    unpaired: bool = setting(
        False, switch, "the models scored different events, whatever their ids or order suggest"
    )


class CompareSettings(PairSettings):
    """Comparing models."""

    compare_memory: int = setting(
        4 * MIB,
        parse_size,
        "for the newest events of each compared model, kept to pair them by id (4MiB)",
        metavar="SIZE",
    )
