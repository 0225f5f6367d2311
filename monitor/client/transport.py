"""One kept-alive connection to a sidecar."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

if TYPE_CHECKING or __name__.startswith("monitor."):
    from monitor.errors import InputError
else:
    InputError = ValueError

_DEFAULT_URL = "http://127.0.0.1:8099"


class Reply(NamedTuple):
    status: int | None  # None if there was no answer
    body: bytes
    retry_after: float = 0.0

    @property
    def content(self) -> dict[str, Any]:
        try:
            content = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return content if isinstance(content, dict) else {}

    @property
    def problem(self) -> str:
        return f"{self.status or 'no answer'}: {self.content.get('error', 'no reason given')}"


class Endpoint:
    """Uses no proxy and follows no redirect, so that the token goes only where it was meant to."""

    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        # Late, since a program that only evaluates also imports this package.
        from http.client import HTTPConnection, HTTPSConnection

        url = url or os.environ.get("EVALMON_URL") or _DEFAULT_URL
        self.url = url if "://" in url else f"http://{url}"
        try:
            parts = urlsplit(self.url)
            self._address = (parts.hostname or "", parts.port)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise InputError(f"the sidecar's URL must be like {_DEFAULT_URL}, with no password")
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._prefix = parts.path.rstrip("/").removesuffix("/v1/events")
        self._timeout = timeout
        self._headers: dict[str, str | bytes] = {}
        if token := (token or os.environ.get("EVALMON_TOKEN") or _token_from_file()).strip():
            if not token.isprintable():
                raise InputError("the token must be one line of text")
            self._headers["Authorization"] = f"Bearer {token}".encode()
        self._connection: HTTPConnection | None = None

    def post(self, body: bytes, key: str, content_type: str = "application/x-ndjson") -> Reply:
        headers = {"Content-Type": content_type, "Idempotency-Key": key}
        return self.request("POST", "/v1/events", body, headers)

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Reply:
        from http.client import HTTPException

        was_open = self._connection is not None
        try:
            self._connection = self._connection or self._kind(*self._address, timeout=self._timeout)
            every = {**self._headers, **headers}
            self._connection.request(method, self._prefix + path, body, every)
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException, ValueError) as error:
            self.close()
            if was_open:  # an idle connection may have been closed from the other side
                return self.request(method, path, body, headers)
            why = getattr(error, "strerror", None) or str(error) or repr(error)
            return Reply(None, json.dumps({"error": why}).encode())
        wait = response.getheader("Retry-After", "")
        return Reply(response.status, answer, float(wait) if wait.isdecimal() else 0.0)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self.forget()

    def forget(self) -> None:
        """After a fork, the connection is the parent's."""
        self._connection = None


def _token_from_file() -> str:
    if not (file := os.environ.get("EVALMON_TOKEN_FILE")):
        return ""
    try:
        return Path(file).expanduser().read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"EVALMON_TOKEN_FILE {file}: {error.strerror}") from None
