"""Merge many sidecars, and serve the metrics, history, alerts and page of the whole."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.cli.options import with_positional
from monitor.errors import InputError
from monitor.server.fleet import serve_fleet
from monitor.settings import Settings
from monitor.settings.alerts import AlertSettings
from monitor.settings.declare import flag_of
from monitor.settings.evaluation import EvaluationSettings, WindowSettings
from monitor.settings.fleet import FleetSettings
from monitor.settings.floors import FloorSettings
from monitor.settings.limits import LimitSettings
from monitor.settings.model import ScoreSettings
from monitor.settings.reading import ReadingSettings
from monitor.settings.serving import ListenSettings
from monitor.settings.snapshots import SnapshotSettings

GROUPS = (
    FleetSettings,
    ListenSettings,
    SnapshotSettings,
    WindowSettings,
    EvaluationSettings,
    ScoreSettings,
    AlertSettings,
    FloorSettings,
    ReadingSettings,
    LimitSettings,
)

# A file of settings may be shared with the members, so only the flags are refused.
_THE_MEMBERS_OWN = {
    "segments": "--segment is for the members: the fleet merges the segments that they have",
    "segment_idle": "--segment-idle is for the members",
    "estimate": "--estimate is for the members: a fleet does not merge their estimates",
    "memory_limit": "--memory-limit is for the members; the fleet's own is --fleet-memory",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon fleet URL... [options]"
    parser.add_argument(
        "urls",
        nargs="*",
        metavar="URL",
        help="a sidecar, as http://HOST:8099; or all the addresses of a name, as "
        "dns+http://NAME:8099",
    )


def run(arguments: Namespace, settings: Settings) -> int:
    for key in _THE_MEMBERS_OWN.keys() & vars(arguments):
        raise InputError(_THE_MEMBERS_OWN[key])
    if not any(isinstance(own.reference, Path) for own in (settings, *settings.models.values())):
        _refuse_what_reads_events(arguments)
    if arguments.urls:
        members = with_positional(arguments, "fleet.members", arguments.urls, "URL")
        settings = settings.but(fleet=settings.fleet.but(members=members))
    if not settings.fleet.members:
        raise InputError("name the sidecars: evalmon fleet http://HOST:8099 dns+http://NAME:8099")
    serve_fleet(settings)
    return 0


def _refuse_what_reads_events(arguments: Namespace) -> None:
    for key, declared in (*ScoreSettings.declarations(), *ReadingSettings.declarations()):
        if key in vars(arguments):
            raise InputError(
                f"{flag_of(key, declared)} is for the members: "
                "a fleet reads no events but those of a --reference file"
            )
