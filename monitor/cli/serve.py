"""Take events, serve their metrics to Prometheus, and save snapshots."""

from argparse import ArgumentParser, Namespace

from monitor.cli.options import with_positional
from monitor.server.sidecar import serve
from monitor.settings import Settings
from monitor.settings.comparing import CompareSettings
from monitor.settings.following import SourceSettings
from monitor.settings.schema import ENGINE_GROUPS
from monitor.settings.serving import ListenSettings, StoreSettings
from monitor.settings.snapshots import SnapshotSettings

GROUPS = (
    ListenSettings,
    SourceSettings,
    StoreSettings,
    SnapshotSettings,
    CompareSettings,
    *ENGINE_GROUPS,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon serve [SOURCE...] [options]"
    parser.add_argument(
        "given_sources",
        nargs="*",
        metavar="SOURCE",
        help="read this too, besides HTTP: a file or quoted glob to follow, - for standard input, "
        "or kafka://BROKERS/TOPIC",
    )


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.given_sources:
        names = with_positional(arguments, "sources", arguments.given_sources, "SOURCE")
        settings = settings.but(sources=names)
    serve(settings)
    return 0
