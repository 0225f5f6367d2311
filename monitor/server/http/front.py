"""What every request meets first: the probes and the guard. Then it goes to its path."""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from email.utils import formatdate
from functools import lru_cache
from io import BytesIO
from urllib.parse import unquote

import httptools
from msgspec import Struct, field
from starlette.applications import Starlette
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message

from monitor.server.http.answers import RETRY, TEXT, Answer, Respond, refusal
from monitor.server.http.guards import Guard
from monitor.server.http.uploads import Uploads

log = logging.getLogger(__name__)

_PROBES = ("/-/healthy", "/-/ready")
_OK = Answer(200, b"ok\n", TEXT)
_STARTING = refusal(503, "evalmon is starting", RETRY)
_ONLY_METRICS = refusal(404, "this address has only /metrics, /-/healthy and /-/ready")
_ONLY_POST = refusal(405, "this path takes POST", ((b"allow", b"POST"),))
_FAILED = refusal(500, "evalmon failed on this request. See its log.")
_FOR_BROWSERS = {
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
}


class Site(Struct):
    """What a command serves. Only `posts` get a request's body."""

    routes: Sequence[BaseRoute]
    posts: Mapping[str, Uploads] = field(default_factory=dict)


class HttpRequest:
    def __init__(
        self,
        method: str,
        target: bytes,
        headers: dict[str, str],
        keep_alive: bool,
        answer: Answer | None = None,
    ) -> None:
        self.method, self.headers, self.keep_alive = method, headers, keep_alive
        self.path, self.query = _split(target)
        self.body, self.answer = BytesIO(), answer
        self.uploads: Uploads | None = None  # while it holds the body
        self.is_started = self.is_answered = False

    def add_body(self, part: bytes) -> None:
        if self.uploads and (answer := self.uploads.add(self.body, part)):
            self.drop_body()
            self.answer = answer

    def drop_body(self) -> None:
        if self.uploads:
            self.uploads.release(self.body)
            self.uploads = None


@lru_cache(16)
def _split(target: bytes) -> tuple[str, bytes]:
    url = httptools.parse_url(target)
    return unquote((url.path or b"/").decode("ascii")), url.query or b""


class Front:
    """Serves one address. It answers probes before it has a site."""

    def __init__(self, guard: Guard, answers: Counter[int], only_metrics: bool = False) -> None:
        self._guard, self._answers, self._only_metrics = guard, answers, only_metrics
        self._app: ASGIApp | None = None
        self._posts: Mapping[str, Uploads] = {}
        self._tasks = set[asyncio.Task[None]]()  # the event loop does not keep them alive

    def open(self, site: Site) -> None:
        self._posts = site.posts
        self._app = Starlette(routes=site.routes)

    def admit(self, request: HttpRequest) -> None:
        """Gives the request its answer, if the headers alone decide it."""
        path, answer = request.path, None
        if path in _PROBES:
            answer = _OK if self._app or path == "/-/healthy" else _STARTING
        elif answer := self._guard.check(request.method, request.headers):
            log.warning("request refused", extra={"status": answer.status, "why": answer.error})
        elif self._only_metrics and path != "/metrics":
            answer = _ONLY_METRICS
        elif self._app is None:
            answer = _STARTING
        elif uploads := self._posts.get(path):
            answer = uploads.check(request.headers) if request.method == "POST" else _ONLY_POST
            request.uploads = None if answer else uploads
        request.answer = answer

    def handle(self, request: HttpRequest, respond: Respond, closed: asyncio.Event) -> None:
        """For an admitted request that has come whole. Sets its answer, or responds later."""
        if uploads := request.uploads:
            body = request.body.getvalue()
            request.drop_body()
            request.answer = uploads.submit(request.headers, body, respond)
        else:
            self._tasks.add(task := asyncio.create_task(self._route(request, respond, closed)))
            task.add_done_callback(self._tasks.discard)

    def count(self, request: HttpRequest, answer: Answer) -> None:
        if request.path not in _PROBES:
            self._answers[answer.status] += 1

    async def _route(self, request: HttpRequest, respond: Respond, closed: asyncio.Event) -> None:
        """Calls Starlette as an ASGI server would, and gathers its response."""
        headers = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in request.headers.items()]
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": request.method,
            "path": request.path,
            "query_string": request.query,
            "headers": headers,
        }
        unread: list[Message] = [{"type": "http.request"}]
        sent: list[Message] = []

        async def receive() -> Message:
            if unread and not closed.is_set():
                return unread.pop()
            await closed.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            sent.append(message)

        try:
            assert self._app
            await self._app(scope, receive, send)
            start, *parts = sent
            date = {b"date": formatdate(usegmt=True).encode()}
            own = date | _FOR_BROWSERS | dict(start["headers"])
            own.pop(b"content-length", None)
            body = b"".join(part.get("body", b"") for part in parts)
            answer = Answer(start["status"], body, tuple(own.items()))
        except Exception:
            log.exception("a request failed")
            answer = _FAILED
        respond(answer)
