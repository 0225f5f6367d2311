"""What the model's process calls."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from functools import partial
from time import time as now
from typing import TYPE_CHECKING, Any

from .encoding import encode, is_missing
from .frames import events_of
from .outbox import DeliveryCounts, Outbox
from .transport import Endpoint

if TYPE_CHECKING:
    from typing import Self


class Client:
    """Logs events to a sidecar. No `log` method raises, and only `log_many` ever waits.

    Parameters
    ----------
    url : str, optional
        The sidecar's. By default EVALMON_URL, else http://127.0.0.1:8099.
    token : str, optional
        By default EVALMON_TOKEN, else what the file EVALMON_TOKEN_FILE holds.
    model : str, optional
        The model of the predictions that name none.
    max_queued : int, default=32 MiB
        Past this many bytes, new events are dropped, counted and logged.
    interval : float, default=0.2
        Seconds between batches, at most.
    timeout : float, default=10.0
        Seconds for each try to send a batch.

    Raises
    ------
    ValueError
        For a bad URL or token file. In evalmon itself, it is an InputError.

    Examples
    --------
    Here and in the methods' examples, `url` is that of a running `evalmon serve`.

    >>> with Client(url, model="fraud") as client:
    ...     client.log_prediction("order-17", 0.83)
    ...     client.log_label("order-17", 1)
    >>> client.counts.accepted
    2
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        model: str | None = None,
        max_queued: int = 32 * 2**20,
        interval: float = 0.2,
        timeout: float = 10.0,
    ) -> None:
        self._model, self._timeout = model, timeout
        self._outbox = Outbox(Endpoint(url, token, timeout), max_queued, interval)
        weakref.finalize(self, self._outbox.retire).atexit = False
        given = partial(Client, url, token=token, model=model)
        self._again = partial(given, max_queued=max_queued, interval=interval, timeout=timeout)

    def log_prediction(self, id: Any, score: Any = None, **fields: Any) -> None:
        """Queue a prediction whose label comes later.

        Parameters
        ----------
        id : str or int
            What its label will name it by.
        score : float, optional
            The positive class's score, in a two-class model.
        **fields
            `scores`, `prediction`, `model`, `time` (by default, now) and segments. Values may be
            numpy's, and are copied at the call.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log_prediction("photo-3", scores={"cat": 0.8, "dog": 0.2}, model="pets")
        >>> client.counts.accepted
        1
        """
        fields["id"] = id
        if score is not None:
            fields["score"] = score
        if self._model is not None:
            fields.setdefault("model", self._model)
        self._put_timed(fields)

    def log_label(self, id: Any, label: Any, **fields: Any) -> None:
        """Queue the true class of a prediction, or a correction to it.

        Parameters
        ----------
        id : str or int
            The prediction's.
        label : str, int or bool
            The true class.
        **fields
            `time` (by default, now) and `model`. Without `model`, the label counts for every model
            that scored the id.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log_label("photo-3", "cat")
        >>> client.counts.accepted
        1
        """
        fields["id"], fields["label"] = id, label
        self._put_timed(fields)

    def log(self, event: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Queue any event. It gets no time unless it is given one.

        Parameters
        ----------
        event : mapping, optional
            Its fields, as in docs/events.md.
        **fields
            More fields, which beat those of `event`.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log(label=1, score=0.83)
        ...     client.log({"y_true": 0, "y_score": 0.12}, country="DE")
        >>> client.counts.accepted
        2
        """
        try:
            if event is not None:
                fields = {**event, **fields}
            if self._model is not None:
                fields.setdefault("model", self._model)
            self._outbox.put(encode(fields))
        except Exception as error:
            self._outbox.drop(1, str(error))

    def log_many(self, data: Any = None, /, **columns: Any) -> int:
        """Queue many events, as `log` does each.

        At a full queue it waits for room, unless the sidecar has taken nothing for `timeout`.

        Parameters
        ----------
        data : data frame, mapping of columns, or list of events, optional
            From pandas, polars or Arrow. Every column is sent, and a DatetimeIndex is the time.
        **columns : array-like or scalar
            More fields, as in `id=ids, scores=model.predict_proba(X)`. A scalar stands for every
            row.

        Returns
        -------
        int
            How many events were queued. The others count as dropped; so does, once, a call whose
            columns differ in length.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log_many({"id": ["a", "b"]}, score=[0.2, 0.9], model="fraud")
        2
        """
        queued, outbox = 0, self._outbox
        try:
            for event in events_of(data, columns):
                if self._model is not None and is_missing(event.get("model")):
                    event["model"] = self._model
                try:
                    queued += outbox.put_when_room(encode(event), self._timeout)
                except Exception as error:
                    outbox.drop(1, str(error))
        except Exception as error:
            outbox.drop(1, f"log_many: {error}")
        return queued

    def flush(self, timeout: float = 10.0) -> bool:
        """Wait until the sidecar has accepted or rejected all that was logged.

        Parameters
        ----------
        timeout : float, default=10.0
            The most seconds to wait.

        Returns
        -------
        bool
            False if time ran out. The events then stay queued.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log(label=1, score=0.83)
        ...     client.flush()
        True
        """
        return self._outbox.flush(timeout)

    def close(self, timeout: float = 10.0) -> None:
        """Flush and stop, as on leaving a `with` block. What is left by then counts as dropped.

        Parameters
        ----------
        timeout : float, default=10.0
            The most seconds to wait.

        Examples
        --------
        >>> client = Client(url)
        >>> client.log(label=1, score=0.83)
        >>> client.close()
        >>> client.counts.queued
        0
        """
        self._outbox.close(timeout)

    @property
    def counts(self) -> DeliveryCounts:
        """What has become of this process's events.

        Returns
        -------
        DeliveryCounts
            How many the sidecar `accepted` and `rejected`, and how many were `dropped` or are
            `queued` here.

        Examples
        --------
        >>> with Client(url) as client:
        ...     client.log(label=1, score="high")
        >>> client.counts
        DeliveryCounts(accepted=0, rejected=1, dropped=0, queued=0)
        """
        return self._outbox.counts()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process starts with an empty queue."""
        return self._again, ()

    def _put_timed(self, fields: dict[str, Any]) -> None:
        # Stamped here, since an outage can make it arrive much later.
        if fields.get("time") is None and "timestamp" not in fields:
            fields["time"] = now()
        try:
            self._outbox.put(encode(fields))
        except Exception as error:
            self._outbox.drop(1, str(error))
