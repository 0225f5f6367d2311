"""A real KServe model server feeds a sidecar.

Its logger is a proxy that comes only as an image, so `relay` does what that does (KServe's
pkg/logger): it posts each request, and each reply of status 200, with none of their own headers.
"""

import json
import subprocess
import uuid

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.support.needs import ROOT, model_server
from tests.support.processes import eventually, fetch, free_port

CLASSES = ["stays", "leaves"]
NO_INFERENCES = [
    "/",
    "/v1/models",
    "/v1/models/churn",
    "/v2",
    "/v2/health/live",
    "/v2/health/ready",
    "/v2/models",
    "/v2/models/churn",
    "/v2/models/churn/ready",
]


@pytest.fixture
def kserve():
    model, port = ROOT / "tests/servers/kserve_model.py", free_port()
    with subprocess.Popen([model_server("kserve"), model, f"--http_port={port}"]) as server:
        try:
            eventually(lambda: fetch(f"http://127.0.0.1:{port}/").status == 200)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_kserve_feeds_a_sidecar_in_each_protocol_and_its_other_replies_are_passed_over(
    kserve, sidecar
):
    running = sidecar("--classes", ",".join(CLASSES))

    def relay(path, request=None, id=None):
        body = request and json.dumps(request).encode()
        reply = fetch(kserve + path, body, {"Content-Type": "application/json"})
        assert reply.status == 200, reply.body
        headers = {"Ce-Id": id or str(uuid.uuid4()), "Ce-Inferenceservicename": "churn"}
        for kind, logged in (("request", body or b""), ("response", reply.body)):
            headers["Ce-Type"] = f"org.kubeflow.serving.inference.{kind}"
            assert running.post(logged, headers).status == 200
        return reply

    for path in NO_INFERENCES:
        relay(path)

    chance = np.random.default_rng(0)
    leaves = chance.random((3, 40), np.float32)
    truth, scores = chance.random((3, 40)) < leaves, np.stack([1 - leaves, leaves], 2).tolist()
    relay("/v1/models/churn:predict", {"instances": scores[0]}, id="0")
    for number, is_binary in ((1, False), (2, True)):
        given = {"name": "x", "shape": [40, 2], "datatype": "FP32", "data": scores[number]}
        request = {"id": str(number), "inputs": [given]}
        request["parameters"] = {"binary_data_output": is_binary}
        reply = relay("/v2/models/churn/infer", request)
        assert ("inference-header-content-length" in reply.headers) == is_binary
    running.post(
        [{"id": f"{r}#{row}", "label": CLASSES[int(v)]} for (r, row), v in np.ndenumerate(truth)]
    )

    [result, *_] = eventually(lambda: [r for r in running.results() if r["events"] == truth.size])
    truth, leaves = truth.ravel(), leaves.ravel()
    assert result["confusion"] == confusion_matrix(truth, leaves > 0.5).tolist()
    assert result["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(truth, leaves))
    assert not running.get("/v1/status").json()["rejected"]["recent"]
