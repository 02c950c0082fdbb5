"""Metrics in a prometheus_client registry."""

import weakref
from collections.abc import Iterator
from typing import Any

import prometheus_client
from opentelemetry.trace import SpanContext
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from routewatch._events.catalogue import METRICS, Metric
from routewatch._sinks.backend import Update
from routewatch._sinks.otel_metrics import OtelBackend

_UPDATES = {"counter": "inc", "histogram": "observe", "gauge": "set"}


class PrometheusBackend:
    """Ordinary metric objects, since only those work in multiprocess mode, in one collector."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = weakref.ref(registry)
        self._families = {metric.name: _family(metric) for metric in METRICS}
        self.twins: weakref.WeakSet[OtelBackend] = weakref.WeakSet()
        """The OpenTelemetry backends that are fed the same counts."""
        registry.register(self)

    def series(self, metric: Metric, labels: tuple[str, ...]) -> Update:
        update: Update = getattr(self._families[metric.name].labels(*labels), _UPDATES[metric.kind])
        return update

    def count_with_exemplar(
        self, metric: Metric, labels: tuple[str, ...], span: SpanContext
    ) -> None:
        exemplar = {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        self._families[metric.name].labels(*labels).inc(1, exemplar)

    def describe(self) -> Iterator[prometheus_client.Metric]:
        for family in self._families.values():
            yield from family.describe()

    def collect(self) -> Iterator[prometheus_client.Metric]:
        if not self._served_by_opentelemetry():
            for family in self._families.values():
                yield from family.collect()

    def _served_by_opentelemetry(self) -> bool:
        """Whether OpenTelemetry's Prometheus exporter puts the same series in this registry."""
        collectors = getattr(self._registry(), "_collector_to_names", ())
        return any(
            getattr(reader, "_collector", None) in collectors
            for twin in list(self.twins)
            for reader in twin.readers()
        )


def _family(metric: Metric) -> Any:
    common = (metric.name, metric.help, metric.labels)
    if metric.kind == "counter":
        return Counter(*common, registry=None)
    if metric.kind == "histogram":
        return Histogram(*common, registry=None, buckets=metric.buckets)
    return Gauge(*common, registry=None, multiprocess_mode="max")


_backends: weakref.WeakKeyDictionary[CollectorRegistry, PrometheusBackend]
_backends = weakref.WeakKeyDictionary()


def backend_for(registry: CollectorRegistry | None) -> PrometheusBackend:
    if registry is None:
        registry = prometheus_client.REGISTRY
    if registry not in _backends:
        _backends[registry] = PrometheusBackend(registry)
    return _backends[registry]
