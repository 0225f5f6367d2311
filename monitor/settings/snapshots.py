"""Settings of the figures, and of the periodic snapshots."""

from monitor.settings.declare import count, one_of, period, setting, switch, text
from monitor.settings.group import Group
from monitor.units import DAY, MINUTE, SECOND

IMAGE_FORMATS = ("png", "svg")


class Figures(Group):
    format: str = setting("png", one_of(*IMAGE_FORMATS), "png (default) or svg", metavar="F")
    log_fpr: bool = setting(
        False, switch, "a logarithmic FPR axis, for rare positives", flag="--log-fpr"
    )
    folds: int = setting(
        5, count, "the slices that a window is cut into for the mean ROC (5)", metavar="N"
    )
    fold_field: str = setting(
        "fold", text, "the --segment whose values are a log's folds (fold)", metavar="FIELD"
    )


class Snapshots(Group):
    every: int = setting(5 * MINUTE, period, "the time between snapshots (5m)", metavar="TIME")
    keep: int = setting(7 * DAY, period, "how long a snapshot is kept (7d)", metavar="TIME")
    grace: int = setting(
        15 * SECOND, period, "the most time for the snapshots at shutdown (15s)", metavar="TIME"
    )


class FigureSettings(Group):
    """Figures."""

    figure: Figures = Figures()


class SnapshotSettings(FigureSettings):
    """Snapshots and figures."""

    snapshot: Snapshots = Snapshots()
