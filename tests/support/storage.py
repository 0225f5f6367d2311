"""moto's S3 server on loopback, which pages its listings in threes and has faults by key.

Use `environment` for all that may open a bucket: without it, a client asks other addresses.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from tests.support.needs import ROOT
from tests.support.processes import fetch

KEY, SECRET, TOKEN = "AKIAEXAMPLEKEY", "example-secret-4f9c", "example-token-77d1"


def environment(monkeypatch, endpoint):
    """Every cloud at `endpoint`, with dummy credentials. Gives the variables."""
    for name in [*os.environ]:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUD", "STORAGE_EMULATOR_")):
            monkeypatch.delenv(name)
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": TOKEN,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "STORAGE_EMULATOR_HOST": endpoint,
        "CLOUDSDK_AUTH_ACCESS_TOKEN": TOKEN,
        "AZURE_STORAGE_CONNECTION_STRING": (
            f"AccountName=account;SharedAccessSignature=sig={SECRET};BlobEndpoint={endpoint}/account"
        ),
        "no_proxy": "*",
        "NO_PROXY": "*",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


class S3:
    def __init__(self, url):
        self.url = url
        assert fetch(f"{url}/lake", b"", method="PUT").status == 200

    def put(self, key, content):
        headers = {"Content-Type": "application/octet-stream", "x-amz-acl": "public-read"}
        assert fetch(f"{self.url}/lake/{key}", content, headers, "PUT").status == 200
        return f"s3://lake/{key}"

    def upload(self, folder, prefix):
        for file in filter(os.path.isfile, folder.rglob("*")):
            self.put(f"{prefix}/{file.relative_to(folder).as_posix()}", file.read_bytes())
        return f"s3://lake/{prefix}"

    def requests(self):
        """Those since the last call, each with its method, path, query, login and bytes."""
        return fetch(f"{self.url}/_requests").json()

    @contextmanager
    def checking_logins(self):
        """It then knows none."""
        headers = {"Content-Type": "text/plain"}
        fetch(f"{self.url}/moto-api/reset-auth", b"0", headers)
        try:
            yield
        finally:
            fetch(f"{self.url}/moto-api/reset-auth", b"inf", headers)


@contextmanager
def running_s3():
    variables = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, "-m", __name__]
    process = subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE)
    try:
        yield S3(f"http://127.0.0.1:{int(process.stdout.readline())}")
    finally:
        process.kill()
        process.communicate()


def _serve():
    import logging

    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server
    from werkzeug.wrappers import Request, Response

    moto, seen = DomainDispatcherApplication(create_backend_app), []

    @Request.application
    def application(request):
        path, query = request.path, request.query_string.decode()
        if path == "/_requests":
            told, seen[:] = json.dumps(seen), []
            return Response(told)
        is_reading = request.method in ("GET", "HEAD")
        if is_reading and "vanishes" in path:
            return Response(status=404)
        if path.startswith("/account") or (is_reading and "forbidden" in path):
            return Response(f"<Error><Message>{request.headers}{query}</Message></Error>", 403)
        if "list-type" in query:
            request.environ["QUERY_STRING"] = re.sub(r"max-keys=\d\d+", "max-keys=3", query)
        answer = Response.from_app(moto, request.environ, buffered=True)
        body, asked = answer.get_data(), request.headers.get("Range", "bytes=0-")
        is_late = "continuation-token" in query or not asked.startswith("bytes=0-")
        if request.method == "GET" and "breaks" in path + query and is_late:
            answer.response = [body[: len(body) // 2]]  # under the length of the whole
        if "narrow" in path and answer.status_code == 404:  # as for a login that may list a prefix
            answer.status_code = 403
        if "replaced" in path and any(each[:2] == ["GET", path] for each in seen):
            answer.headers["ETag"] = '"another"'
        login = re.search(r"Credential=(\w+)|$", request.headers.get("Authorization", ""))[1]
        seen.append([request.method, path, query, login, len(body)])
        return answer

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    print(server.port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    _serve()
