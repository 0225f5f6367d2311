"""Send logs or labels to a running sidecar, each row once, to count where a replay puts it."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar
from urllib.parse import urlencode

from monitor.cli.progress import progress_bar, say
from monitor.cli.remote import answer_of, endpoint_of
from monitor.client.transport import Endpoint, Reply
from monitor.errors import InputError, printable
from monitor.events.parsed import DEFAULT_MODEL
from monitor.events.rejections import EXPLAINED
from monitor.offline.sending.backlog import Backlog
from monitor.offline.sending.shipment import Posting, Shipment
from monitor.offline.sending.terms import AgreedSettings
from monitor.offline.sending.wire import PARCEL_TYPE, HeldTimes, ParcelReceipt, SentLog, Terms
from monitor.settings import Settings
from monitor.settings.group import Group
from monitor.settings.limits import LimitSettings
from monitor.settings.loading import DECLARED
from monitor.settings.model import ScoreSettings
from monitor.settings.reading import ReadingSettings
from monitor.settings.replaying import RangeSettings
from monitor.settings.serving import TokenSettings
from monitor.sources.files import read_logs
from monitor.threads import ahead
from monitor.units import SECOND, parse_duration

T = TypeVar("T")

_BUSY = (429, 503)
_NO_ANSWER = (None, 408, 502, 504)
_REPORT_EVERY = 10  # seconds, where there is no terminal for a bar


class _InputSettings(Group):
    """Input."""

    labels: object = DECLARED["labels"]
    max_rejected: object = DECLARED["max_rejected"]


GROUPS = (
    _InputSettings,
    RangeSettings,
    ReadingSettings,
    ScoreSettings,
    LimitSettings,
    TokenSettings,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "evalmon send FILE... [--to URL] [options]"
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="logs, globs, folders, or -")
    add("--to", metavar="URL", help="the sidecar (default: EVALMON_URL, or where it would listen)")
    add("--again", action="store_true", help="also count rows that an earlier send has brought")
    add(
        "--other-events",
        action="store_true",
        help="the events that the sidecar has from the same time are others, as of another replica",
    )
    add(
        "--labels-now",
        action="store_true",
        help="a label without a time counts now, and not at its prediction's time",
    )
    add("--no-segments", action="store_true", help="the files lack the sidecar's segments")
    add(
        "--retry-for",
        default="1m",
        metavar="TIME",
        help="how long to keep trying once the sidecar stops answering (1m)",
    )


def run(arguments: Namespace, settings: Settings) -> int:
    if not (files := [*settings.labels, *arguments.files]):
        raise InputError("name the files to send, or - for standard input")
    try:
        patience = parse_duration(arguments.retry_for) / SECOND
    except ValueError as error:
        raise InputError(f"--retry-for: {error}") from None
    with closing(endpoint_of(arguments.to or os.environ.get("EVALMON_URL"), settings)) as endpoint:
        link = _Link(endpoint, patience)
        terms = link.get("/v1/send/settings", Terms)
        reading = AgreedSettings(settings, vars(arguments), terms, not arguments.no_segments)
        with closing(Backlog(reading)) as backlog:
            _read(backlog, files, terms)
            sending = _Sending(link, backlog)
            while not sending.send(arguments.again, arguments.other_events, arguments.labels_now):
                pass
    print(sending.summary())
    return 0


def _read(backlog: Backlog, files: list[str], terms: Terms) -> None:
    try:
        with progress_bar("reading") as progress:
            backlog.read(read_logs(files, backlog.settings, progress, say))
    except InputError as error:
        advice = ["Nothing was sent."]
        if "(--segment " in str(error):
            advice.append("That segment is the sidecar's. To do without, add --no-segments.")
        advice += [
            f"--field {role}={name} is the sidecar's. Give your own, or --field {role}= for none."
            for role, name in terms.fields.items()
            if name and backlog.settings.fields[role] == name
        ]
        raise InputError(f"{error}\n{printable(' '.join(advice))}") from None
    for rejection in sorted(backlog.first_rejections):
        say(str(rejection))


class _Link:
    """Waits as long as the sidecar asks to. One that has answered before may also be away."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.url = endpoint.url
        self._endpoint, self._patience, self._has_answered = endpoint, patience, False

    def get(self, path: str, answer: type[T]) -> T:
        if (reply := self._tried(lambda: self._endpoint.request("GET", path))).status == 404:
            raise InputError(f"{self.url} is no sidecar that takes `evalmon send`, or an older one")
        return answer_of(reply, self.url, answer)

    def post(self, body: bytes) -> ParcelReceipt | None:
        """None if the sidecar's records are no longer those that the request rests on."""
        key = os.urandom(16).hex()
        reply = self._tried(lambda: self._endpoint.post(body, key, PARCEL_TYPE))
        return None if reply.status == 409 else answer_of(reply, self.url, ParcelReceipt)

    def _tried(self, ask: Callable[[], Reply]) -> Reply:
        answered, said = time.monotonic(), None
        while (reply := ask()).status in (*_BUSY, *_NO_ANSWER):
            if reply.status in _BUSY:
                answered, self._has_answered = time.monotonic(), True
            elif not self._has_answered or time.monotonic() - answered >= self._patience:
                return reply
            if said != (said := reply.problem):
                say(f"waiting for {self.url} ({said})")
            time.sleep(min(reply.retry_after, 60) or 0.25)
        self._has_answered = True
        return reply


class _Sending:
    def __init__(self, link: _Link, backlog: Backlog) -> None:
        self._link, self._backlog = link, backlog
        self._sent = self._ignored = self._shown = 0
        self._rejected = Counter[str]()  # by the sidecar

    def send(self, again: bool, other_events: bool, labels_now: bool) -> bool:
        """False if it has to be planned anew."""
        # Before the records, so that those cover all that another send is bringing meanwhile.
        held = {} if again or other_events else self._held()
        log = self._link.get("/v1/send/files", SentLog)
        shipment = Shipment(self._backlog, log, held, again, labels_now)
        for source, earlier in shipment.known_as.items():
            say(f"{source} has the rows that were sent as {earlier}")
        total, reported = self._sent + shipment.rows, time.monotonic()
        with progress_bar("sending") as progress:
            for request in ahead(shipment.requests()):
                try:
                    if (receipt := self._link.post(request.body)) is None:
                        return False
                    self._count(shipment, request, receipt)
                except InputError as error:
                    raise InputError(
                        f"{error}\nStopped after {self._sent:,} of {total:,} rows. The same "
                        "command goes on from there."
                    ) from None
                progress(self._sent / max(total, 1))
                if time.monotonic() - reported > _REPORT_EVERY and not sys.stderr.isatty():
                    say(f"sent {self._sent:,} of {total:,} rows")
                    reported = time.monotonic()
        return True

    def summary(self) -> str:
        rejected = self._backlog.rejections.counts + self._rejected
        said = [f"Sent {self._sent - self._rejected.total():,} rows to {self._link.url}."]
        if before := max(self._backlog.rows - self._sent, 0):
            said.append(f"{before:,} were there already (--again would send them again).")
        if rejected:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
            said.append(f"Rejected: {reasons}.")
        if self._ignored:
            said.append(f"{self._ignored:,} labels are dated before another, which stands.")
        return " ".join(said)

    def _held(self) -> dict[str, HeldTimes]:
        parts = (part for part in self._backlog.parts if part.span and not part.all_join)
        return {
            model: self._link.get(f"/v1/send/times?{urlencode({'model': model})}", HeldTimes)
            for model in sorted({part.model or DEFAULT_MODEL for part in parts})
        }

    def _count(self, shipment: Shipment, request: Posting, receipt: ParcelReceipt) -> None:
        if not (rows := request.rows):
            return
        for row, message in receipt.errors[: EXPLAINED - self._shown if receipt.is_taken else 3]:
            source, line = shipment.origin(rows, row)
            say(f"{source}:{line}: {message}")
            self._shown += 1
        if not receipt.is_taken:
            raise InputError(
                f"the sidecar would reject {sum(receipt.rejected.values()):,} of the next "
                f"{len(rows):,} rows, and has taken none of them. Mend the cause, or raise "
                "--max-rejected."
            )
        self._sent += len(rows)
        self._ignored += receipt.ignored
        self._rejected.update(receipt.rejected)
