"""librdkafka's settings: ours, under the user's, under those that exactly-once depends on."""

import re
from pathlib import Path

from monitor.errors import InputError
from monitor.settings.following import Kafka

_DEFAULTS = {
    "client.id": "evalmon",
    "group.id": "evalmon",  # the client demands one, but the group is never joined
    # Each broker answers with this much, compressed, however full the queue has become meanwhile.
    # In memory it may take 30 times as much. settings.following.KAFKA_BUFFERS rests on these three.
    "fetch.max.bytes": "262144",
    "queued.max.messages.kbytes": "4096",
    "queued.min.messages": "20000",
    "fetch.queue.backoff.ms": "10",
    "fetch.wait.max.ms": "200",
    "reconnect.backoff.max.ms": "2000",
    "socket.keepalive.enable": "true",
}
_FIXED = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": "false",
    "enable.partition.eof": "false",
    "message.max.bytes": "1000",  # it limits no reading, but a fetch may not be smaller
}
_SECRET = re.compile(r"password|secret|passphrase|\.pem$|\.config$|token")


def client_options(brokers: str, kafka: Kafka) -> dict[str, str]:
    given = (_read(kafka.options_file) if kafka.options_file else {}) | kafka.options
    if kafka.password:
        given["sasl.password"] = kafka.password
    return _DEFAULTS | given | _FIXED | {"bootstrap.servers": brokers}


def without_secrets(message: str, options: dict[str, str]) -> str:
    for key, value in options.items():
        if value and _SECRET.search(key):
            message = message.replace(value, "***")
    return message


def _read(file: Path) -> dict[str, str]:
    try:
        lines = file.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError(f"--kafka-options-file {file}: {error.strerror}") from None
    options = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith(("#", "!")):
            if not (found := re.fullmatch(r"([\w.]+)\s*=\s*(.*)", line)):
                raise InputError(f"{file}:{number}: expected KEY=VALUE")
            options[found[1]] = found[2]
    return options
