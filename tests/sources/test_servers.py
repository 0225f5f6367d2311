import base64
import json
import struct

import pytest

from monitor.settings import load_settings
from monitor.sources.bodies import as_json_lines
from monitor.sources.lines import LineDecoder
from tests.support.processes import eventually
from tests.support.reading import as_lines, read_events

TIME = "2027-03-01T12:00:00Z"
KSERVE = {
    "ce-id": "c-1",
    "ce-type": "org.kubeflow.serving.inference.response",
    "ce-time": TIME,
    "ce-inferenceservicename": "churn",
}
FIRST = {"predicted": "1", "scores": {"0": 0.25, "1": 0.75}}
SECOND = {"predicted": "0", "scores": {"0": 0.875, "1": 0.125}}
MATRIX = [[0.25, 0.75], [0.875, 0.125]]


def posted(body, headers=None, **settings):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read_events([as_json_lines(raw, headers or {})], **settings)


def tensor(name, shape, data, datatype="FP64"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def capture(data, encoding="CSV", **about):
    output = {"observedContentType": None, "data": data, "encoding": encoding}
    about = {"eventId": "e-1", "inferenceTime": TIME} | about
    return {"captureData": {"endpointOutput": output}, "eventMetadata": about}


def truth(data, id="e-1", encoding="CSV"):
    return {
        "groundTruthData": {"data": data, "encoding": encoding},
        "eventMetadata": {"eventId": id},
    }


def docker(text, stream="stdout"):
    entry = {"log": text, "stream": stream, "time": TIME}
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def cri(text, stream="stdout"):
    tag, line = "F" if text.endswith("\n") else "P", text.rstrip("\n")
    return f"{TIME} {stream} {tag} {line}\n".encode()


EVENTS = [{"label": 1, "score": 0.75}, {"label": 0, "score": 0.25}]


@pytest.mark.parametrize(
    "body",
    [
        as_lines(EVENTS),
        as_lines(EVENTS).rstrip(),
        as_lines(EVENTS).replace(b"\n", b"\r\n"),
        as_lines(EVENTS).decode().encode("utf-16"),
        json.dumps(EVENTS, indent=2).encode("utf-8-sig"),
        json.dumps([event | {"x": float("nan")} for event in EVENTS], indent=2).encode(),
        b"\n".join(json.dumps(event, indent=2).encode() for event in EVENTS),
        b"\n".join(json.dumps(event).encode().replace(b", ", b",\n ") for event in EVENTS),
    ],
)
def test_bodies(body):
    read = posted(body)
    assert (read.column("score"), read.lines, read.rejections) == ([0.75, 0.25], [1, 2], [])


@pytest.mark.parametrize(
    ("body", "id"),
    [
        ({"predictions": MATRIX}, "c-1"),
        ({"outputs": [tensor("out", [2, 2], [0.25, 0.75, 0.875, 0.125])]}, "c-1"),
        (
            {
                "id": "r",
                "outputs": [
                    tensor("label", [2], [1, 0], "INT64"),
                    tensor("probabilities", [2, 2], MATRIX),
                ],
            },
            "r",
        ),
    ],
)
def test_kserve_responses(body, id):
    about = {"model": "churn", "time": TIME}
    assert posted(body, KSERVE, fields={"label": "mine"}).rows == [
        FIRST | about | {"id": id},
        SECOND | about | {"id": f"{id}#1"},
    ]


def test_kserve_classes_requests_and_outputs_to_choose_from():
    assert posted({"predictions": ["cat", "dog"]}, KSERVE).column("predicted") == ["cat", "dog"]
    request = KSERVE | {"ce-type": "org.kubeflow.serving.inference.request"}
    assert as_json_lines(b'{"instances": [[1]]}', request) == b""
    two = {"outputs": [tensor("embedding", [1, 2], [0.5, 0.1]), tensor("out", [1, 2], MATRIX[0])]}
    assert "'embedding', 'out'" in posted(two, KSERVE).rejections[0].message
    assert posted(two, KSERVE, fields={"scores": "out"}).column("scores") == [FIRST["scores"]]


def binary(datatype, shape, data, size=None):
    output = {"name": "out", "datatype": datatype, "shape": shape}
    output["parameters"] = {"binary_data_size": len(data) if size is None else size}
    return json.dumps({"id": "é}", "outputs": [output]}, ensure_ascii=False).encode() + data


@pytest.mark.parametrize(
    ("datatype", "shape", "data", "values"),
    [
        ("FP16", [2, 2], struct.pack("<4e", 0.25, 0.75, 0.875, 0.125), MATRIX),
        ("BF16", [2, 2], b"\x80\x3e\x40\x3f\x60\x3f\x00\x3e", MATRIX),
        ("FP64", [2, 2], struct.pack("<4d", 0.25, 0.75, 0.875, 0.125), MATRIX),
        ("INT16", [2], struct.pack("<2h", -1, 10), [-1, 10]),
        ("BOOL", [2], b"\1\0", [True, False]),
        ("BYTES", [2], b"\3\0\0\0cat\2\0\0\0\xc3\xa9", ["cat", "é"]),
    ],
)
def test_a_binary_tensor_is_read_as_its_json_is(datatype, shape, data, values):
    plain = posted({"id": "é}", "outputs": [tensor("out", shape, values, datatype)]}, KSERVE)
    assert len(plain.rows) == 2
    assert posted(binary(datatype, shape, data), KSERVE) == plain


def test_a_binary_tensor_that_as_json_would_pass_the_limit_of_a_line():
    read = posted(binary("FP16", [3000, 20], struct.pack("<e", 0.05) * 60_000), KSERVE)
    assert (len(read.rows), read.rejections) == (3000, [])


@pytest.mark.parametrize(
    "body",
    [
        b"\0",
        {"error": "x"},
        {"name": "a", "status": "fraud"},
        {"outputs": [tensor("out", [3, 2], MATRIX)]},
        binary("FP32", [2], bytes(4), size=8),
        binary("FP32", [2], bytes(7)),
        binary("FP32", [2], bytes(8), size=-8),
        binary("FP128", [2], bytes(32)),
        binary("BYTES", [1], b"\x09\0\0\0cat"),
    ],
)
def test_a_kserve_response_of_the_wrong_shape(body):
    assert posted(body, KSERVE).reasons == {1: "bad_envelope"}


@pytest.mark.parametrize(
    "data",
    [
        {"names": ["t:0", "t:1"], "ndarray": MATRIX},
        {"tensor": {"shape": [2, 2], "values": [0.25, 0.75, 0.875, 0.125]}},
    ],
)
@pytest.mark.parametrize("truths", [[1, 1], [[1], [1.0]], [[0, 1], [0, 1]]])
def test_seldon_feedback(data, truths):
    feedback = {
        "response": {"meta": {"puid": "p"}, "data": data},
        "truth": {"data": {"ndarray": truths}},
    }
    assert posted(feedback).rows == [FIRST | {"label": "1"}, SECOND | {"label": "1"}]


@pytest.mark.parametrize(
    "body",
    [{"model_name": "node", "outputs": [tensor("out", [2, 2], MATRIX)]}, {"predictions": MATRIX}],
)
def test_seldon_logs_its_other_protocols_under_the_same_headers(body):
    headers = KSERVE | {"ce-type": "io.seldon.serving.inference.response", "ce-requestid": "p"}
    about = {"model": "churn", "time": TIME}
    assert posted(body, headers).rows == [
        FIRST | about | {"id": "p"},
        SECOND | about | {"id": "p#1"},
    ]


def test_seldon_names_its_classes():
    response = {"data": {"names": ["spam", "ham"], "ndarray": MATRIX[:1]}}
    assert posted({"response": response, "truth": {"data": {"ndarray": [0]}}}).rows == [
        {"label": "spam", "predicted": "ham", "scores": {"spam": 0.25, "ham": 0.75}}
    ]


def test_loggers_pointed_at_the_sidecar_are_joined_with_their_labels(sidecar):
    served = sidecar()
    now = {name: value for name, value in KSERVE.items() if name != "ce-time"}
    assert served.post({"predictions": MATRIX}, now).status == 200
    assert served.post([{"id": "c-1", "label": 1}, {"id": "c-1#1", "label": 1}]).status == 200
    for kind, body in [
        ("feedback", {"truth": {"data": {"ndarray": [0, 0]}}}),
        ("inference.response", {"data": {"ndarray": MATRIX}}),
    ]:
        headers = {"Ce-Type": f"io.seldon.serving.{kind}", "Ce-Id": kind, "Ce-Requestid": "p"}
        assert served.post(body, headers).status == 200
    expected = {"churn": [[0, 0], [1, 1]], "default": [[1, 1], [0, 0]]}
    eventually(lambda: {r["model"]: r["confusion"] for r in served.results()} == expected)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (capture("0.75"), {"predicted": "1", "score": 0.75}),
        (
            capture(base64.b64encode(b"0.75\n").decode(), "BASE64"),
            {"predicted": "1", "score": 0.75},
        ),
        (capture("0.25,0.75"), FIRST),
        (capture("[0.25, 0.75]", "JSON"), FIRST),
        (capture("0,0.25"), {"predicted": "0", "score": 0.25}),
        (
            capture('{"predictions": [{"score": 0.25, "predicted_label": 1}]}', "JSON"),
            {"predicted": "1", "score": 0.25},
        ),
    ],
)
def test_sagemaker_capture(record, expected):
    assert read_events([record]).rows == [expected | {"id": "e-1", "time": TIME}]


def test_a_sagemaker_line_of_scores_may_be_a_batch():
    record = capture("0.75,0.5")
    assert read_events([record]).reasons == {1: "bad_envelope"}
    record["captureData"]["endpointInput"] = {"data": "3,4\n5,6\n", "encoding": "CSV"}
    assert read_events([record]).column("score") == [0.75, 0.5]


def test_sagemaker_capture_is_joined_with_its_ground_truth(evalmon, log_file):
    captured = log_file(
        [capture("0.75\n0.25"), capture("0.125", eventId="e-2", inferenceId="order")]
    )
    labels = [truth("1\n0"), truth('{"label": 1}', "order", "JSON"), truth("1", "not sampled")]
    labels = log_file(labels, "truth.jsonl")
    (result,) = evalmon("replay", captured, "--labels", labels, "--format", "json").results
    assert (result["confusion"], result["metrics"]["roc_auc"]) == ([[1, 0], [1, 1]], 0.5)


@pytest.mark.parametrize("at_once", [1, None])
def test_bentoml_rows_of_one_request(at_once):
    added = {"timestamp": "2027-03-01T13:00:00", "trace_id": "None", "score": 0.5}
    rows = [added | {"request_id": id} for id in (10**19 + 1, 10**19 + 1, 7, "None", "None")]
    read = read_events(rows, at_once, timezone="Europe/Berlin")
    assert read.column("id") == [str(10**19 + 1), f"{10**19 + 1}#1", "7", None, None]
    assert read.column("time") == [TIME] * 5


def test_hugging_face_winners_are_not_the_positive_score():
    events = [
        {"label": "POSITIVE", "scores": [{"label": name, "score": 0.75}]}
        for name in ("POSITIVE", "NEGATIVE")
    ]
    assert read_events(events).column("scores") == [{"POSITIVE": 0.75}, {"NEGATIVE": 0.75}]
    assert read_events(events).column("predicted") == ["POSITIVE", "NEGATIVE"]
    assert read_events(events, score_of="predicted").column("score") == [0.75, 0.25]


@pytest.mark.parametrize("wrap", [docker, cri])
def test_events_among_what_a_container_printed(wrap):
    lines = [
        wrap("Starting {the server}\n"),
        wrap('{"label": 1, '),
        wrap('{"level": "info", "time": "noon"}\n', "stderr"),
        wrap('"score": 0.75}\n'),
        wrap('{"label": 0, "score": 0.25, "time": 0}\n'),
        wrap('{"label": 0, "score": 7}\n'),
    ]
    read = read_events(lines)
    assert (read.lines, read.reasons) == ([4, 5], {6: "score_out_of_range"})
    assert read.column("time") == [TIME, "1970-01-01T00:00:00Z"]
    decoder = LineDecoder("test", load_settings({}))
    wholes = [decoder.whole(b"".join(lines[:count]) + lines[count][:9]) for count in range(1, 5)]
    assert wholes == [len(lines[0])] * 3 + [len(b"".join(lines[:4]))]
