"""What a metrics backend offers, and the locks that sinks share with forked children."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

from opentelemetry.trace import SpanContext

from routewatch._events.catalogue import Metric

Update = Callable[[float], None]
"""Adds to a counter, observes in a histogram or sets a gauge."""


class Backend(Protocol):
    def series(self, metric: Metric, labels: tuple[str, ...]) -> Update:
        """Bring the series into being, at 0 where the backend can."""

    def count_with_exemplar(
        self, metric: Metric, labels: tuple[str, ...], span: SpanContext
    ) -> None: ...


class ForkAware:
    """Has a lock, and gets a new one in a forked child, where its holder may not exist."""

    def __init__(self) -> None:
        # Re-entrant, since the garbage collector may end an abandoned run at any allocation.
        self._lock = threading.RLock()
        _fork_aware.add(self)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()


_fork_aware: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _after_fork() -> None:
    for item in list(_fork_aware):
        item._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
