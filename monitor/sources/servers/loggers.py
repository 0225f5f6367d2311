"""The CloudEvents of KServe's and Seldon's loggers."""

from collections.abc import Mapping
from typing import Any

import msgspec

from monitor.sources.servers import binary_tensors, kserve
from monitor.sources.servers.events import MISSHAPEN, Event, event, fault
from monitor.units import KIB

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.encode

_KSERVE = "org.kubeflow.serving."
LOGGERS = (_KSERVE, "io.seldon.serving.")  # how their Ce-Type starts

_SLICE = 64 * KIB  # of a long response, which as one line could pass limits.line
# KServe's logger sends every reply of status 200, and does not say to which path.
_OTHER_REPLIES = (
    {"live"},
    {"ready"},
    {"models"},
    {"name", "ready"},
    {"name", "load"},
    {"name", "unload"},
    {"explanations"},
    {"model_version_status"},  # this and the next are TensorFlow Serving's
    {"model_spec", "metadata"},
)


def logged(body: bytes, headers: Mapping[str, str]) -> list[Event]:
    """The record with what its headers say. It is opened later, where the settings are known."""
    if (kind := headers["ce-type"]).endswith(".request") or not body:  # as of a health check
        return []
    server = "KServe" if kind.startswith(_KSERVE) else "Seldon"
    # Seldon never uses a Ce-Id twice.
    request = headers.get("ce-id" if server == "KServe" else "ce-requestid")
    model = headers.get("ce-inferenceservicename")
    try:
        record = _decode_object(body := binary_tensors.as_json(body))
        if _is_no_inference(record):
            return []
        record |= {name: value for name, value in headers.items() if name.startswith("ce-")}
        record |= event(logger=server, id=request, time=headers.get("ce-time"), model=model)
        if len(body) > 4 * _SLICE and ("outputs" in record or "predictions" in record):
            return _sliced(record, len(body) // _SLICE)
        return [record]
    except MISSHAPEN as error:
        return [fault(server, error) | event(envelope=server, model=model)]


def _is_no_inference(reply: dict[str, Any]) -> bool:
    """Only known replies are passed over: an answer in an unknown form must be seen rejected."""
    is_metadata = "name" in reply and ("extensions" in reply or "platform" in reply)
    return is_metadata or reply.keys() in _OTHER_REPLIES or reply == {"status": "alive"}


def _sliced(record: dict[str, Any], count: int) -> list[Event]:
    """Each slice repeats the record's own fields, so those that are not short are left out."""
    rows = "outputs" if "outputs" in record else "predictions"
    short, room = {}, _SLICE
    for size, name in sorted((len(_encode([n, v])), n) for n, v in record.items() if n != rows):
        if (room := room - size) > 0:
            short[name] = record[name]
    return list(kserve.slices(short | {rows: record[rows]}, count))
