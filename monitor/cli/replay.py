"""Evaluate logs with the engine that serves, on the events' own time."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from monitor.cli.progress import progress_bar
from monitor.errors import InputError, printable
from monitor.offline.fold_column import as_asked, first_fields, with_folds
from monitor.offline.gates import Gates
from monitor.offline.replay import Replay
from monitor.outputs.records import CsvColumns, write_csv, write_json
from monitor.settings import Settings
from monitor.settings.declare import flag_of
from monitor.settings.loading import DECLARED
from monitor.settings.replaying import ReplaySettings
from monitor.settings.schema import ENGINE_GROUPS
from monitor.settings.snapshots import FigureSettings
from monitor.sources.files import Progress, read_logs
from monitor.sources.paths import find_files
from monitor.stats.headlines import SERIES_COLUMNS
from monitor.stats.result import Result

if TYPE_CHECKING:
    from monitor.outputs.report.folder import Report

GROUPS = (ReplaySettings, FigureSettings, *ENGINE_GROUPS)

Read = Callable[[list[str], Progress, Callable[[str], None]], None]

_EACH_SHOWN = 101  # after this many results, the bar moves only once in as many


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon replay FILE... [options]"
    parser.add_argument("files", nargs="+", metavar="FILE", help="logs, globs, folders, or -")
    parser.add_argument(
        "--all-metrics", action="store_true", help="in a table, also list the less usual metrics"
    )


def run(arguments: Namespace, settings: Settings) -> int:
    _check_outputs(settings, [*settings.labels, *arguments.files])
    fields = first_fields(arguments.files, settings.for_replay()) if settings.report else ()
    replay, read = _replay(with_folds(settings, fields))
    is_table = settings.format == "table" and not (settings.report or settings.metrics)
    is_narrowed = is_table and replay.narrow(SERIES_COLUMNS)
    gates = Gates(settings.fail_under, replay.engine.selection)
    how_read: list[str] = []

    def tell(line: str) -> None:
        how_read.append(line)
        _say(line)

    with progress_bar("reading") as progress:
        read([*settings.labels, *arguments.files], progress, tell)
    for loss in replay.losses():
        _say(loss)
    report = _report(replay, arguments, how_read)
    # Results that scroll past on the terminal are progress enough.
    with progress_bar("evaluating", wanted=not sys.stdout.isatty()) as progress:
        results = replay.results(report.add if report else None, settings.format == "json")
        results = replay.floors.watch(results)
        results = _with_progress(as_asked(results, settings), replay.log.labelled, progress)
        results = gates.watch(results) if settings.fail_under else results
        _write(results, replay, report, arguments, is_narrowed)
    _write_files(replay, report)
    for finding in replay.floors.findings():
        _say(finding)
    for failure in (failures := gates.failures()):
        _say(f"evalmon: {failure}")
    return 1 if failures else 0


def _check_outputs(settings: Settings, files: list[str]) -> None:
    if settings.mistakes_file and settings.keep_mistakes == 0:
        raise InputError("--mistakes: none are kept, since keep_mistakes is 0")
    for flag, file in (("--alerts", settings.alerts_file), ("--mistakes", settings.mistakes_file)):
        if (
            file
            and file.is_file()
            and any(each != "-" and file.samefile(each) for each in find_files(files))
        ):
            raise InputError(f"{flag} {file} would overwrite a log that is being read")


def _replay(settings: Settings) -> tuple[Replay, Read]:
    if settings.cluster:
        from monitor.offline.cluster.run import ClusterReplay

        return (shared := ClusterReplay(settings)), shared.read
    replay = Replay(settings)
    return replay, lambda files, *told: replay.log.read(read_logs(files, replay.settings, *told))


def _with_progress(
    results: Iterable[Result], labelled: int, progress: Progress
) -> Iterator[Result]:
    seen, number = dict[str, int](), -1
    for number, result in enumerate(results):
        if (number < _EACH_SHOWN or number % _EACH_SHOWN == 1) and not result["segment"]:
            seen[result["model"]] = result["seen"]
            progress(sum(seen.values()) / max(labelled, 1))
        yield result
    if number < 0 and labelled:
        _say("no window held an event when it was due: the step may be longer than the window")


def _write_files(replay: Replay, report: "Report | None") -> None:
    if report:
        index = report.write(replay.floors.findings())
        _say(f"The report is {index}")
    if file := replay.settings.mistakes_file:
        from monitor.outputs.mistakes import write_mistakes

        with file.open("w", encoding="utf-8", newline="") as out:
            write_mistakes(
                replay.mistakes(), "csv" if file.suffix.lower() == ".csv" else "json", out
            )
    if replay.settings.alerts_file:
        from monitor.outputs.alerts import write_alerts

        write_alerts(replay.alerts, replay.settings.alerts_file)
        for line in replay.unwatched():
            _say(line)


def _report(replay: Replay, arguments: Namespace, how_read: list[str]) -> "Report | None":
    if replay.settings.report is None:
        return None
    from monitor.outputs.report.folder import Report
    from monitor.outputs.report.inputs import Given

    typed = shlex.join(["evalmon", "replay", *arguments.files, *_flags(arguments)])
    return Report(replay, Given(arguments.files, typed, how_read))


def _flags(arguments: Namespace) -> Iterator[str]:
    yield from ["--config", arguments.config] if arguments.config else ()
    for key, given in vars(arguments).items():
        if key in DECLARED:
            flag = flag_of(key, DECLARED[key])
            if isinstance(given, bool):
                yield flag if given else flag.replace("--", "--no-", 1)
            else:
                for value in given if isinstance(given, list) else [given]:
                    yield from (flag, value)


def _findings(replay: Replay, report: "Report | None") -> Callable[[str], list[str]] | None:
    """Only where alerts were asked for, since watching takes most of a replay's time."""
    if not (report or replay.settings.alerts_file):
        return None
    from monitor.outputs.findings.backtest import ReplayFindings

    return (report.findings if report else ReplayFindings(replay.engine, replay.alerts)).sentences


def _write(
    results: Iterable[Result],
    replay: Replay,
    report: "Report | None",
    arguments: Namespace,
    is_narrowed: bool,
) -> None:
    if replay.settings.format == "json":
        write_json(results, sys.stdout)
    elif replay.settings.format == "csv":
        write_csv(results, CsvColumns.of_selection(replay.engine.selection), sys.stdout)
    elif replay.settings.format == "openmetrics":
        from monitor.outputs.openmetrics import write_openmetrics

        write_openmetrics(results, replay.alerts, replay.engine, sys.stdout)
    else:
        from monitor.outputs.table import write_table

        in_full = arguments.all_metrics or bool(replay.settings.metrics)
        write_table(
            results,
            sys.stdout,
            _findings(replay, report),
            in_full,
            replay.last_results if is_narrowed else tuple,
        )


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
