"""The series that exist, and the cap on their number."""

import logging
from collections.abc import Callable, Sequence

from opentelemetry.trace import SpanContext

from routewatch._events.catalogue import ERRORS, INFO, Metric
from routewatch._events.names import OVERFLOW
from routewatch._sinks.backend import Backend, ForkAware, Update

_logger = logging.getLogger("routewatch")

Labels = tuple[str, ...]
# These labels have a few fixed values that alerts rely on, so they survive an overflow.
_CLOSED = ("outcome", "reason", "action")


class SeriesTable(ForkAware):
    """Updates series in every backend, and folds those past the cap into `__overflow__`.

    Graphs and routers are admitted whole, so that a router's decisions and its fallbacks always
    land under the same labels. The shares keep every metric within `cap` label sets: a graph has
    5 outcomes and a router 6 kinds of fallback, and each needs room for its own overflow.
    """

    def __init__(
        self, backends: Sequence[Backend], cap: int, fault: Callable[[str, Exception], None]
    ) -> None:
        super().__init__()
        self._backends = backends
        self._fault = fault
        self._room = {"graphs": cap // 10, "routers": cap * 15 // 100}
        self._leaf_room = cap * 75 // 100
        self._admitted: dict[str, set[Labels]] = {}
        self._updates: dict[tuple[str, Labels], list[Update]] = {}
        self._overflowed = False

    def update(self, metric: Metric, labels: Labels, amount: float) -> None:
        for update in self._updates.get((metric.name, labels)) or self.create(metric, labels):
            try:
                update(amount)
            except Exception as error:
                self._failed(metric, error)

    def count_with_exemplar(self, metric: Metric, labels: Labels, span: SpanContext) -> None:
        with self._lock:
            labels = self._capped(metric, labels)
        self.create(metric, labels)
        for backend in self._backends:
            try:
                backend.count_with_exemplar(metric, labels, span)
            except Exception as error:
                self._failed(metric, error)

    def create(self, metric: Metric, labels: Labels) -> list[Update]:
        if (updates := self._updates.get((metric.name, labels))) is not None:
            return updates
        with self._lock:
            key = (metric.name, self._capped(metric, labels))
            if key not in self._updates:
                updates = []
                for backend in self._backends:
                    try:
                        updates.append(backend.series(metric, key[1]))
                    except Exception as error:
                        self._failed(metric, error)
                self._updates[key] = updates
            return self._updates[key]

    def _failed(self, metric: Metric, error: Exception) -> None:
        if metric is not ERRORS:
            self._fault("metrics", error)

    def _capped(self, metric: Metric, labels: Labels) -> Labels:
        if metric in (ERRORS, INFO) or labels[0] == OVERFLOW:
            return labels
        owner = 3 if "router" in metric.labels else 1
        has_leaf = len(labels) > owner and metric.labels[-1] not in _CLOSED
        if not self._admit("graphs", labels[:1]):
            kept = 0
        elif owner == 3 and not self._admit("routers", labels[:3]):
            # Per-graph room for these would not fit beside a router's six kinds of fallback.
            kept = 0
        elif has_leaf and not self._admit(metric.name, labels):
            kept = owner
        else:
            return labels
        if not self._overflowed:
            self._overflowed = True
            _logger.warning(
                "Too many series: new ones, from graph %r on, are counted as %s. Give graphs "
                "and nodes fixed names, or raise ROUTEWATCH_MAX_SERIES.",
                labels[0],
                OVERFLOW,
            )
        return tuple(
            value if index < kept or name in _CLOSED else OVERFLOW
            for index, (name, value) in enumerate(zip(metric.labels, labels, strict=True))
        )

    def _admit(self, pool: str, labels: Labels) -> bool:
        admitted = self._admitted.setdefault(pool, set())
        if len(admitted) < self._room.get(pool, self._leaf_room):
            admitted.add(labels)
        return labels in admitted
