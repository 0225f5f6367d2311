"""Messages in Schema Registry's framing: a zero byte, a schema's id in four, and the value."""

from typing import Any

import msgspec

from monitor.lazy import cached_property
from monitor.settings.following import Kafka
from monitor.sources.servers.events import event

_HEADER = 5
_NOT_FOUND = 404
_MOST_SCHEMAS = 1000


def is_framed(value: bytes) -> bool:
    """Text in UTF-16 may start with a zero too, but no id is as high as it would make."""
    return len(value) > _HEADER and value[0] == 0 == value[1]


class Registry:
    """While it cannot be reached, `as_json` raises, so that no message is rejected for that."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._kinds: dict[int, str | None] = {}

    def as_json(self, value: bytes) -> bytes:
        """What cannot be read becomes an event that is rejected."""
        if _is_json(payload := value[_HEADER:]):
            return payload
        number = int.from_bytes(value[1:_HEADER])
        whose = f"the message is framed for Schema Registry, with schema {number}"
        if not self._kafka.registry:
            return _fault(f"{whose}, and is not JSON. For Avro, add --kafka-registry URL.")
        if (kind := self._kind_of(number)) is None:
            return _fault(f"{whose}, which {self._kafka.registry} does not have")
        if kind not in ("AVRO", "JSON"):
            return _fault(f"{whose}, which is {kind.title()}. Only JSON Schema and Avro are read.")
        try:
            return payload if kind == "JSON" else msgspec.json.encode(self._avro(value))
        except (EOFError, LookupError, ValueError, TypeError, OverflowError) as error:
            return _fault(f"{whose}, and does not fit it: {error!r:.100}")

    def _kind_of(self, number: int) -> str | None:
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        if number not in self._kinds:
            if len(self._kinds) > _MOST_SCHEMAS:
                self._kinds.clear()
            try:
                self._kinds[number] = self._client.get_schema(number).schema_type or "AVRO"
            except SchemaRegistryError as error:
                if error.http_status_code != _NOT_FOUND:
                    raise
                self._kinds[number] = None
        return self._kinds[number]

    @cached_property
    def _client(self) -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        login = self._kafka.registry_login
        options = {"url": self._kafka.registry, "timeout": 5, "max.retries": 0}
        return SchemaRegistryClient(options | ({"basic.auth.user.info": login} if login else {}))

    @cached_property
    def _avro(self) -> Any:
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return AvroDeserializer(self._client)


def _is_json(payload: bytes) -> bool:
    try:
        return payload[:1] in b"{[" and bool(msgspec.json.decode(payload, type=msgspec.Raw))
    except (ValueError, RecursionError):
        return False


def _fault(why: str) -> bytes:
    return msgspec.json.encode(event(fault=why))
