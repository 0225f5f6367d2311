"""A Kafka cluster for tests: librdkafka's mock, which speaks the real protocol on loopback.

With EVALMON_TEST_KAFKA=HOST:PORT, the tests that need no outage use that broker instead.
"""

import ctypes
import json
import os
import uuid
from pathlib import Path

import confluent_kafka
import pytest
from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient, NewTopic


def _library():
    """The wheel's own librdkafka, for the mock's controls that the Python client leaves out."""
    package = Path(confluent_kafka.__file__).parent
    [file] = [
        *package.parent.glob("confluent_kafka.libs/librdkafka*"),
        *package.glob(".dylibs/librdkafka*"),
    ]
    library = ctypes.CDLL(str(file))
    for name in ("conf_new", "new", "mock_cluster_new"):
        getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class Cluster:
    """A context manager. The mock keeps about 5 MB a partition, and older messages vanish."""

    def __init__(self, size=1, **producing):
        self.brokers, self._mock = os.environ.get("EVALMON_TEST_KAFKA"), None
        if not self.brokers:
            self._c = c = _library()
            options = ctypes.c_void_p(c.rd_kafka_conf_new())
            c.rd_kafka_conf_set(options, b"log_level", b"0", None, ctypes.c_size_t(0))
            self._client = ctypes.c_void_p(c.rd_kafka_new(0, options, None, ctypes.c_size_t(0)))
            self._mock = ctypes.c_void_p(c.rd_kafka_mock_cluster_new(self._client, size))
            self.brokers = c.rd_kafka_mock_cluster_bootstraps(self._mock).decode()
        options = {"bootstrap.servers": self.brokers, "log_level": 0, "enable.idempotence": True}
        options["reconnect.backoff.max.ms"] = 200
        self.producer = confluent_kafka.Producer(options | producing)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.producer
        if self._mock:
            self._c.rd_kafka_mock_cluster_destroy(self._mock)
            self._c.rd_kafka_destroy(self._client)

    def topic(self, partitions=4):
        """Creates one, and returns its name."""
        name = f"events-{uuid.uuid4().hex[:8]}"
        if self._mock:
            assert not self._c.rd_kafka_mock_topic_create(self._mock, name.encode(), partitions, 1)
        else:
            admin = AdminClient({"bootstrap.servers": self.brokers})
            admin.create_topics([NewTopic(name, partitions)])[name].result()
        return name

    def url(self, *topics):
        return f"kafka://{self.brokers}/{','.join(topics)}"

    def send(self, topic, events, partition=-1, timestamp=0):
        """Each is bytes, None, or what becomes JSON. An id is the key. `timestamp` is in ms."""
        for event in events:
            key = str(event["id"]) if isinstance(event, dict) and "id" in event else None
            value = event if isinstance(event, bytes | None) else json.dumps(event)
            self.producer.produce(topic, value, key, partition, timestamp=timestamp)
        assert self.producer.flush(30) == 0

    def refuse_groups(self):
        """As a broker does whose access rules cover only topics."""
        if not self._mock:
            pytest.skip("a real broker's access rules are its own")
        find_coordinator, times = 10, 1000
        errors = (ctypes.c_int * times)(*[KafkaError.GROUP_AUTHORIZATION_FAILED] * times)
        self._c.rd_kafka_mock_push_request_errors_array(
            self._mock, find_coordinator, ctypes.c_size_t(times), errors
        )

    def down(self):
        if not self._mock:
            pytest.skip("a real broker cannot be taken down")
        self._c.rd_kafka_mock_broker_set_down(self._mock, 1)

    def up(self):
        self._c.rd_kafka_mock_broker_set_up(self._mock, 1)
