"""A fleet's members without a network: real engines, and the real wire format."""

import itertools
import shutil
import tempfile
import time
import weakref
from dataclasses import replace
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest

from monitor.api.columns import table_of
from monitor.engine.history_query import HistoryQuery
from monitor.fleet.aggregator import Aggregator
from monitor.fleet.export import SummaryExporter
from monitor.fleet.members import Member
from monitor.fleet.validation import parse_summary
from monitor.fleet.wire import HistoryRequest
from monitor.outputs.prometheus import ResultsCollector
from monitor.server.fleet_status import FleetStatus
from monitor.settings import load_settings
from monitor.sources.reference import ReferenceFiles
from monitor.stats.selection import select
from monitor.store.database import Database
from monitor.units import HOUR
from tests.support.processes import parse_samples
from tests.support.streams import START, Clock, live_engine, send

WHOLE_HISTORY = HistoryRequest(1 << 26, segments=True)

_numbers = itertools.count()


class Pod:
    def __init__(self, events=(), *, identity=None, partitions=None, clock=None, **settings):
        self.name, self.sources = f"pod-{next(_numbers)}", []
        self.live = live_engine(clock or Clock(), **{"windows": ["all"], **settings})
        self.identity = identity or self.name
        self.restart()
        if partitions is not None:
            source = {"name": "kafka://b/t", "ok": True, "detail": "", "lag_unit": "messages"}
            topic = {"lag": 0, "topic": "t", "partitions": partitions, "partition_count": 4}
            self.sources.append(source | topic)
        if events:
            send(self.live, *events)

    def feed(self, stream, **columns):
        table = table_of(stream.columns() | columns, {})
        assert self.live.ingest(table).accepted == len(stream)

    def restart(self):
        """A new run, with the same events."""
        self.exporter = SummaryExporter(self.live, lambda: self.sources, self.identity)

    def member(self, name=None, problem=None, size=1 << 24, wanted=WHOLE_HISTORY):
        summary = parse_summary(self.exporter.encoded(size, wanted), self.live.settings.limits)
        return Member(name or self.name, summary, time.monotonic(), problem)


class Fleet:
    def __init__(self, *members, clock=None, page=1 << 26, **settings):
        """`page` is the bytes of history that a pod may send at once."""
        self.clock, self.page, self.announced = clock or Clock(START + 3600), page, []
        self.sent = []  # the slots of the last round
        folder = Path(tempfile.mkdtemp())
        self.database = Database(folder)
        weakref.finalize(self, _clean_up, self.database, folder)
        self.restart(**settings)
        self.update(*members)

    def restart(self, **settings):
        """With nothing but the store."""
        loaded = load_settings(settings)
        references = ReferenceFiles(loaded.for_serving()).of
        self.aggregator = Aggregator(loaded, references, self.database, self.clock)
        self.aggregator.on_alert.append(self.announced.append)
        self.status, self._registry = FleetStatus(self.aggregator), CollectorRegistry()
        self._registry.register(self.status)
        self._registry.register(ResultsCollector(self.aggregator.read, self.aggregator.selection))

    def update(self, *members):
        members = [self._pull(each) if isinstance(each, Pod) else each for each in members]
        self.sent = [slot for each in members if each.summary for slot in each.summary.slots]
        self.aggregator.update(members)

    def _pull(self, pod):
        return pod.member(wanted=self.aggregator.wanted(Member(pod.name), self.page))

    @property
    def results(self):
        return self.aggregator.read().results

    @property
    def alerts(self):
        """The status of the first model."""
        return self.aggregator.read().alerts[0]

    @property
    def states(self):
        return [event["state"] for event in self.announced]

    def detail(self, name):
        [row] = [row for row in self.status.document()["sources"] if row["name"] == name]
        return row["detail"]

    def values(self, name, *labels):
        """The family's samples, by the values of these labels."""
        samples = parse_samples(generate_latest(self._registry).decode())
        own = [sample for sample in samples if sample.name == f"evalmon_{name}"]
        found = {",".join(s.labels[label] for label in labels): s.value for s in own}
        assert len(found) == len(own)
        return found


def _clean_up(database, folder):
    database.close()
    shutil.rmtree(folder)


def history_of(source, step="1d", **query):
    """The results of a pod's or a fleet's history."""
    engine = source.live if isinstance(source, Pod) else source.aggregator
    question = HistoryQuery.of(engine.clock(), step=step, **query)
    return list(question.results(engine.views(), select(["roc_auc"], ())))


def on_the_hour(stream, hours=3):
    """With few distinct times, and so few periods."""
    return replace(stream, time=stream.time // (hours * HOUR) * (hours * HOUR))
