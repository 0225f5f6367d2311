"""Sends events to a sidecar from the model's own process.

This folder is also the package `evalmon_client` (see client/), for Python 3.9 and later. So it
needs only the standard library, and its imports are relative.
"""

from .client import Client
from .outbox import DeliveryCounts

__all__ = ["Client", "DeliveryCounts"]
