"""Starts sidecars and their HTTP peer on loopback, and puts load on them."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.harness import EVALMON, INPUTS, module
from tests.support.processes import fetch, free_port


class Server:
    """A context manager. Leaving kills the process, as a crash would."""

    def __init__(self, command: list[object], port: int) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.started = time.perf_counter()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(list(map(str, command)), stderr=self._log)
        while not self._is_ready():
            time.sleep(0.01)
        self.seconds_to_ready = time.perf_counter() - self.started

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()

    def result(self) -> dict:
        return next(iter(fetch(f"{self.url}/v1/results").json()), {"seen": 0})

    def settled(self) -> dict:
        """The result, once no earlier one may be used again."""
        time.sleep(1.05)
        return self.result()

    def megabytes(self, kind: str = "VmHWM") -> float:
        """VmHWM is the peak of resident memory, and VmRSS what is resident now."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s+(\d+)", status)[1]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        """With those of its children, running or ended."""
        ticks = 0
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = file.read_text().rpartition(")")[2].split()
                if self.process.pid in (int(file.parent.name), int(fields[1])):
                    ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def post_all(self, bodies: Iterable[bytes], connections: int = 4) -> float:
        """The seconds that it takes."""
        bodies, turn = iter(bodies), threading.Lock()

        def send() -> None:
            connection = HTTPConnection("127.0.0.1", self.port)
            while True:
                with turn:
                    if (body := next(bodies, None)) is None:
                        return connection.close()
                connection.request("POST", "/v1/events", body)
                answer = json.load(connection.getresponse())
                assert answer["accepted"] == body.count(b"\n"), answer

        start = time.perf_counter()
        with ThreadPoolExecutor(connections) as pool:
            for sender in [pool.submit(send) for _ in range(connections)]:
                sender.result()
        return time.perf_counter() - start

    def events_a_second(self, bodies: Path, lines: int, connections: int, seconds: int) -> float:
        """wrk posts the file's lines, so many a request, round and round."""
        script = Path(__file__).with_name("post.lua")
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script]
        before = self.result()["seen"]
        with self.scraped():
            command += [f"{self.url}/v1/events", "--", bodies, str(lines)]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in report, report
        requests = int(re.search(r"(\d+) requests in", report)[1])
        assert self.settled()["seen"] - before >= requests * lines
        return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]) * lines

    @contextmanager
    def scraped(self) -> Iterator[None]:
        """Reads the results once a second, since evalmon computes them only when asked."""
        done = threading.Event()

        def scrape() -> None:
            while not done.wait(1):
                self.result()

        (thread := threading.Thread(target=scrape)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            self._log.seek(0)
            raise RuntimeError(self._log.read().decode())
        try:
            return fetch(f"{self.url}/-/ready").status == 200
        except OSError:
            return False


def data_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=INPUTS)


@contextmanager
def sidecar(*arguments: object, folder: str | None = None) -> Iterator[Server]:
    port = free_port()
    with data_folder() as fresh:
        own = ["--listen", f"127.0.0.1:{port}", "--data-dir", folder or fresh]
        with Server([*EVALMON, "serve", *own, *arguments], port) as server:
            yield server


def peer(window: int, *arguments: str) -> Server:
    port = free_port()
    return Server(module("peers.river_http", port, window, *arguments), port)
