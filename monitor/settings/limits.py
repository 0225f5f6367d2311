"""What keeps odd input from costing more than it should."""

from monitor.settings.declare import count, period, setting
from monitor.settings.group import Group
from monitor.units import GIB, MIB, MINUTE, parse_size


class Limits(Group):
    classes: int = setting(1000, count, "classes a model (1,000)", metavar="N")
    models: int = setting(200, count, "models (200)", metavar="N")
    segment_values: int = setting(
        1000, count, "values a segment; the rest pool as __other__ (1,000)", metavar="N"
    )
    versions: int = setting(
        10, count, "a live model's recent versions that have their own metrics (10)", metavar="N"
    )
    name: int = setting(256, parse_size, "bytes a name or id (256)", metavar="SIZE")
    line: int = setting(MIB, parse_size, "bytes a line (1MiB)", metavar="SIZE")
    nesting: int = setting(64, count, "levels of nesting (64)", metavar="N")
    request: int = setting(
        32 * MIB, parse_size, "bytes a request, after decompression (32MiB)", metavar="SIZE"
    )
    ahead: int = setting(
        5 * MINUTE, period, "how far a live event may be ahead of the clock (5m)", metavar="TIME"
    )
    state: int = setting(10 * GIB, parse_size, "bytes of stored state (10GiB)", metavar="SIZE")
    samples: int = setting(
        100_000, count, "samples a scrape; past it, only the worst classes (100,000)", metavar="N"
    )
    snapshots: int = setting(GIB, parse_size, "bytes of snapshots (1GiB)", metavar="SIZE")


class LimitSettings(Group):
    """Limits."""

    limits: Limits = Limits()
