"""A model in KServe's server, on loopback. Its scores are its inputs.

Run with KServe's Python, and `--http_port`.
"""

import kserve
import numpy as np
import uvicorn


class Echo(kserve.Model):
    def predict(self, payload, headers=None):
        if not isinstance(payload, kserve.InferRequest):
            return {"predictions": payload["instances"]}
        scores = payload.inputs[0].as_numpy()
        names = np.array([b"stays", b"leaves"], object)[scores.argmax(axis=1)]
        outputs = [
            kserve.InferOutput("class", list(names.shape), "BYTES", names),
            kserve.InferOutput("probabilities", list(scores.shape), "FP32", scores),
        ]
        is_binary = payload.use_binary_outputs
        return kserve.InferResponse(payload.id, self.name, outputs, use_binary_outputs=is_binary)


class OnLoopback(uvicorn.Config):
    """KServe has no setting for the address."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options | {"host": "127.0.0.1"})


uvicorn.Config = OnLoopback
model = Echo("churn")
model.ready = True
kserve.ModelServer(enable_grpc=False).start([model])
