"""Show a running sidecar's most confident wrong predictions."""

import sys
from argparse import ArgumentParser, Namespace

from monitor.cli.remote import add_format, add_url, ask
from monitor.outputs.mistakes import write_mistakes
from monitor.settings import Settings
from monitor.settings.serving import TokenSettings
from monitor.stats.mistake import Mistake

GROUPS = (TokenSettings,)

_IN_A_TABLE = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon mistakes [URL] [--model NAME] [--window SIZE] [options]"
    add_url(parser, "the sidecar")
    add = parser.add_argument
    add("--model", metavar="NAME", help="only this model (default: all)")
    # Under a name of its own, since the setting `windows` means something else.
    add("--window", dest="size", metavar="SIZE", help="one of its windows (default: the first)")
    add("--limit", metavar="N", help="so many a model (default: 20 in a table, else all kept)")
    add_format(parser)


def run(arguments: Namespace, settings: Settings) -> int:
    limit = arguments.limit or (_IN_A_TABLE if arguments.form == "table" else None)
    query = {"model": arguments.model, "window": arguments.size, "limit": limit}
    mistakes = ask(arguments, settings, "GET /v1/mistakes", query, list[Mistake])
    if not mistakes:
        print("The window holds no wrong prediction.", file=sys.stderr)
    if mistakes or arguments.form == "csv":
        write_mistakes(mistakes, arguments.form, sys.stdout)
    return 0
