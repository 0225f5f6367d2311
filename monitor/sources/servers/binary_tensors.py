"""The V2 protocol's binary tensors: a response's JSON, and after it each output's bytes."""

import json
from typing import Any

import msgspec
import numpy as np

_LENGTH = 4  # bytes, before each string
_NUMBERS = {
    "BOOL": "?",
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


def as_json(body: bytes) -> bytes:
    """The response as it would be without binary tensors."""
    if b'"binary_data_size"' not in body:
        return body
    # A header gives the JSON's length, but KServe's logger does not pass it on.
    end = json.JSONDecoder().raw_decode(body.decode("latin-1"))[1]
    response = msgspec.json.decode(body[:end])
    for output in response["outputs"]:
        if "data" not in output:
            start, end = end, end + output["parameters"]["binary_data_size"]
            if not start <= end <= len(body):
                raise ValueError(f"it lacks the bytes of its output {output['name']!r:.60}")
            output["data"] = _values(output["datatype"], body[start:end])
    return msgspec.json.encode(response)


def _values(datatype: str, data: bytes) -> Any:
    if datatype == "BYTES":
        return _strings(data)
    if datatype == "BF16":  # the upper half of an FP32
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).tolist()
    if datatype not in _NUMBERS:
        raise ValueError(f"{datatype!r:.60} is no datatype of the V2 protocol")
    return np.frombuffer(data, _NUMBERS[datatype]).tolist()


def _strings(data: bytes) -> list[str]:
    strings, end = [], 0
    while end < len(data):
        start = end + _LENGTH
        end = start + int.from_bytes(data[end:start], "little")
        strings.append(data[start:end].decode(errors="replace"))
    if end > len(data):
        raise ValueError("a string runs past the end of its tensor")
    return strings
