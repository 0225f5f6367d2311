"""Validate the settings, and show how a file would be read."""

from argparse import ArgumentParser, Namespace

from monitor.cli.progress import progress_bar
from monitor.engine.core import Engine
from monitor.engine.floors import check_floors
from monitor.errors import printable
from monitor.settings import Settings
from monitor.settings.replaying import RangeSettings
from monitor.settings.schema import ENGINE_GROUPS
from monitor.sources.files import Logs
from monitor.sources.reference import ReferenceFiles
from monitor.sources.survey import Survey

GROUPS = (RangeSettings, *ENGINE_GROUPS)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon check [FILE...] [options]"
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="logs, globs, folders, s3:// and the like, or -"
    )


def run(arguments: Namespace, settings: Settings) -> int:
    settings = settings.for_replay()
    # An engine checks the metrics, the classes and the references.
    check_floors(settings, Engine(settings, ReferenceFiles(settings).of, lambda _: None).selection)
    if not arguments.files:
        print("The settings are valid.")
        return 0
    logs, survey = Logs(arguments.files, settings), Survey(settings)
    with progress_bar("reading") as progress:
        for parsed_table in logs.read(progress):
            survey.add(parsed_table)
    for line in (*logs.skips, *logs.how_pruned()):
        print(printable(line))
    print("\n".join(survey.report(logs.infos_in_range())))
    return 0 if survey.is_usable else 2
