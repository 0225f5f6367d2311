"""Show the past of a running sidecar or fleet: a result for each step, oldest first."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any, cast

from monitor.cli.progress import say
from monitor.cli.remote import add_format, add_url, ask
from monitor.outputs.records import CsvColumns, write_csv, write_json
from monitor.outputs.table import write_series
from monitor.outputs.version_table import versions_began
from monitor.settings import Settings
from monitor.settings.serving import TokenSettings
from monitor.stats.result import Result

GROUPS = (TokenSettings,)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon history [URL] [--since 14d] [--step 1d] [--model NAME] [options]"
    add_url(parser, "the sidecar or fleet")
    add = parser.add_argument
    when = "a duration back from now, or a time such as 2027-01-02T10:00Z"
    # Under names of their own, since the settings of these names are a replay's.
    add("--since", dest="start", metavar="WHEN", help=f"{when} (default: all that is kept)")
    add("--until", dest="end", metavar="WHEN", help="the same, for the end (default: now)")
    add("--step", dest="size", metavar="S", help="a duration or a number of events (1d)")
    add("--model", metavar="NAME", help="only this model (default: all)")
    add(
        "--segment",
        action="append",
        metavar="FIELD[=VALUE]",
        help="also each value of this field, or this one",
    )
    add_format(parser)


def run(arguments: Namespace, settings: Settings) -> int:
    query = {name: getattr(arguments, name) for name in ("model", "segment")}
    query |= {"since": arguments.start, "until": arguments.end, "step": arguments.size}
    # Not checked against Result, which would drop the keys of a newer release.
    answer = ask(arguments, settings, "GET /v1/history", query, list[dict[str, Any]])
    results = cast(list[Result], answer)
    if not results:
        print("The history has no labelled event in that time.", file=sys.stderr)
    elif arguments.form == "json":
        write_json(results, sys.stdout)
    elif arguments.form == "csv":
        columns = CsvColumns.of_result(results[0])
        has_marks = any("versions_began" in each for each in results)
        write_csv(results, columns._replace(versions_began=has_marks), sys.stdout)
    else:
        write_series(results, sys.stdout)
        if lines := list(versions_began(results)):
            print("", *lines, sep="\n")
    withheld = {each["model"]: each["withheld"] for each in results if "withheld" in each}
    for model, why in withheld.items():
        say(f"The results of {model!r} are withheld: {why}")
    return 0
