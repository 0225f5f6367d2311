"""Test whether model A is better than model B: in ROC AUC (DeLong's test), MCC, F1 and accuracy.
Rows pair by id, or else by position."""

import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

import msgspec

from monitor.api.compare import LogPairReader
from monitor.cli.progress import progress_bar, say
from monitor.errors import InputError
from monitor.offline.compare import compare_model_logs
from monitor.offline.model_log import ModelLog
from monitor.outputs.comparison import comparison_table
from monitor.settings import Settings
from monitor.settings.alerts import AlertSettings
from monitor.settings.comparing import PairSettings
from monitor.settings.joining import JoinSettings
from monitor.settings.limits import LimitSettings
from monitor.settings.loading import DECLARED
from monitor.settings.model import ScoreSettings
from monitor.settings.reading import ReadingSettings
from monitor.settings.replaying import RangeSettings
from monitor.settings.snapshots import IMAGE_FORMATS

GROUPS = (
    PairSettings,
    ScoreSettings,
    AlertSettings,
    ReadingSettings,
    RangeSettings,
    JoinSettings,
    LimitSettings,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "evalmon compare A B [options]          two logs\n"
        "       evalmon compare A B LOG... [options]   two models in a log"
    )
    parser.add_argument(
        "names",
        nargs="+",
        metavar="A B [LOG...]",
        help="a log is a file, quoted glob, folder or -. A log of two models may stand alone",
    )
    add = parser.add_argument
    add("--columns", action="store_true", help="A and B are fields of LOG, with a score each")
    add("--by-position", action="store_true", help="pair rows by their order, in spite of doubts")
    add(
        "--figure", dest="image", type=Path, metavar="FILE", help="draw both ROC curves: png or svg"
    )
    add("--format", choices=("table", "json"), default=SUPPRESS, help="default: table")
    for flag, key in (
        ("--labels", "labels"),
        ("--report", "report"),
        ("--max-rejected", "max_rejected"),
    ):
        declared = DECLARED[key]
        add(
            flag,
            default=SUPPRESS,
            action="append" if declared.repeatable else "store",
            metavar=declared.metavar,
            help=declared.help.replace("%", "%%"),
        )
    help = DECLARED["figure.log_fpr"].help
    add("--log-fpr", dest="figure.log_fpr", action="store_true", default=SUPPRESS, help=help)


def run(arguments: Namespace, settings: Settings) -> int:
    image = arguments.image
    if image and image.suffix.lower().lstrip(".") not in IMAGE_FORMATS:
        raise InputError(f"--figure {image}: the name must end in .png or .svg")
    with progress_bar("reading") as progress:
        pair = _model_logs(
            LogPairReader(settings, say, say, progress), arguments.names, arguments.columns
        )
    by_position = arguments.by_position or arguments.columns
    comparison = compare_model_logs(
        *pair, settings.unpaired, by_position, with_curves=bool(image or settings.report)
    )
    if settings.format == "json":
        shown = {name: value for name, value in comparison.items() if name != "curves"}
        print(msgspec.json.encode(shown).decode())
    else:
        print(comparison_table(comparison))
    if image:
        from monitor.figures.comparison import save_comparison

        save_comparison(comparison, image, settings.figure.log_fpr)
    if settings.report:
        from monitor.outputs.report.comparison import write_comparison

        say(f"The report is {write_comparison(comparison, settings.report, settings.figure)}")
    return 0


def _model_logs(
    reader: LogPairReader, names: list[str], columns: bool
) -> tuple[ModelLog, ModelLog]:
    if names.count("-") > 1 or (columns and "-" in names):
        raise InputError("standard input can be read only once; save it to a file first")
    if len(names) > 2:
        if os.path.exists(names[0]) and not any(map(os.path.exists, names[-2:])):
            names = [*names[-2:], *names[:-2]]  # the log came first
        elif all(map(os.path.isfile, names)):
            raise InputError(f"expected two logs, not {len(names)}. Put each glob in quotes.")
        return reader.named(names[0], names[1], names[2:], columns)
    if columns:
        raise InputError("--columns: expected two fields and a log: evalmon compare A B LOG")
    return reader.two_logs(*names) if len(names) == 2 else reader.one_log(names[0])
