"""Delete a model's windows, history, alerts, schema and waiting predictions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TypedDict

from monitor.cli.remote import add_url, ask
from monitor.errors import InputError, printable
from monitor.settings import Settings
from monitor.settings.serving import TokenSettings

GROUPS = (TokenSettings,)


class _Forgotten(TypedDict):
    forgotten: str


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon forget MODEL [URL | --data-dir DIR] [options]"
    parser.add_argument("model", metavar="MODEL", help="events that name none are of 'default'")
    add_url(parser, "the sidecar")
    help = "the folder of a sidecar that is stopped"
    parser.add_argument("--data-dir", dest="folder", type=Path, metavar="DIR", help=help)


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.folder and arguments.url:
        raise InputError("Give a running sidecar's URL or a stopped one's --data-dir, not both.")
    if arguments.folder:
        from monitor.engine.forgetting import forget_stored

        forget_stored(arguments.folder.expanduser(), arguments.model)
    else:
        ask(arguments, settings, "POST /v1/forget", {"model": arguments.model}, _Forgotten)
    print(f"The model {printable(arguments.model)} is forgotten.")
    return 0
