"""Names and numbers, short enough for a figure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from os.path import commonprefix
from unicodedata import east_asian_width

from monitor.errors import printable
from monitor.stats.result import Interval


def short(name: str, room: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends.

    >>> short("electronics/computers/laptops", 16)
    'electro…/laptops'
    """
    name = printable(name)
    if width(name) <= room:
        return name
    head = _fitting(name, (room - 1) // 2)
    return name[:head] + "…" + name[len(name) - _fitting(name[::-1], room // 2) :]


def distinct(names: Sequence[str], room: int) -> list[str]:
    """Shortened, and without a start that all share. Those that then look alike show where they
    differ, or else get a number.

    >>> distinct(["shop/home/lamps/for sale", "shop/home/rugs/for sale", "toys"], 12)
    ['…lamps/for …', '…rugs/for s…', 'toys']
    """
    shared = len(commonprefix(names)) * (len(names) > 1)  # noqa: RUF071 (these are no paths)
    is_wasted = shared > room // 3 and max(map(width, names)) > room
    cut = {name: short("…" + name[shared:] if is_wasted else name, room) for name in names}
    alike = defaultdict[str, list[str]](list)
    for name, own in cut.items():
        alike[own].append(name)
    for group in alike.values():
        shared = len(commonprefix(group))  # noqa: RUF071
        for name in group if len(group) > 1 else ():
            rest = printable(name[shared:])
            fits = _fitting(rest, room - 2)
            cut[name] = "…" + rest[:fits] + "…" * (fits < len(rest))
    times = Counter(cut.values())
    return [
        own if times[own] == 1 else f"{short(name, room - 4)} #{number}"
        for number, (name, own) in enumerate(cut.items(), 1)
    ]


def width(text: str) -> float:
    """In letters of average width."""
    return sum(map(_width, text))


def value(number: float | None, interval: Interval | None = None) -> str:
    """
    >>> value(0.88721, {"low": 0.7812, "high": 0.9449})
    '0.887 (0.781 to 0.945)'
    """
    if number is None:
        return "undefined"
    ends = f" ({interval['low']:z.3f} to {interval['high']:z.3f})" if interval else ""
    return f"{number:z.3f}{ends}"


def compact(number: float) -> str:
    """
    >>> [compact(n) for n in (7, 0.25, 999.7, 1234, 56_789, 2_500_000)]
    ['7', '0.25', '1k', '1.2k', '57k', '2.5M']
    """
    for unit in ("", "k", "M", "G", "T"):
        if number < 999.5:
            return (f"{number:.0f}" if number >= 9.95 else f"{number:.2g}") + unit
        number /= 1000
    return f"{number * 1e15:.0e}"


def _fitting(text: str, room: int) -> int:
    return sum(used <= room for used in accumulate(map(_width, text)))


def _width(letter: str) -> float:
    if east_asian_width(letter) in "WF" or letter in "MW@%":
        return 1.75
    return 1.2 if letter.isupper() else 1
