"""Metrics through an OpenTelemetry meter provider.

A synchronous `add` costs about ten microseconds, so counters are plain numbers that the SDK reads
when it exports. The exception is the fallback counter, which needs the call for its exemplars.
"""

import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from routewatch._events.catalogue import FALLBACKS, METRICS, Metric
from routewatch._sinks.backend import ForkAware, Update
from routewatch._version import __version__

_NO_SPAN = Context()


class OtelBackend(ForkAware):
    def __init__(self, provider: MeterProvider | None) -> None:
        super().__init__()
        self._provider = None if provider is None else weakref.ref(provider)
        self._values: dict[str, dict[tuple[str, ...], list[int]]] = {m.name: {} for m in METRICS}
        self._zeroed: set[tuple[str, ...]] = set()
        # Until a global provider is set this is a proxy, which then passes the instruments on.
        meter = self.provider().get_meter("routewatch", __version__)
        self._instruments = {metric.name: self._instrument(meter, metric) for metric in METRICS}

    def provider(self) -> Any:
        return metrics.get_meter_provider() if self._provider is None else self._provider()

    def readers(self) -> Iterable[object]:
        provider = self.provider()
        older = getattr(getattr(provider, "_sdk_config", None), "metric_readers", ())
        return getattr(provider, "_metric_readers", older)

    def series(self, metric: Metric, labels: tuple[str, ...]) -> Update:
        instrument = self._instruments[metric.name]
        attributes = dict(zip(metric.labels, labels, strict=True))
        if metric.kind == "histogram":
            return partial(instrument.record, attributes=attributes, context=_NO_SPAN)
        value = self._values[metric.name].setdefault(labels, [0])
        if metric is FALLBACKS:
            return partial(instrument.add, attributes=attributes, context=_NO_SPAN)
        if metric.kind == "gauge":
            return partial(value.__setitem__, 0)

        def add(amount: Any) -> None:
            with self._lock:
                value[0] += amount

        return add

    def count_with_exemplar(
        self, metric: Metric, labels: tuple[str, ...], span: trace.SpanContext
    ) -> None:
        context = trace.set_span_in_context(trace.NonRecordingSpan(span), _NO_SPAN)
        attributes = dict(zip(metric.labels, labels, strict=True))
        self._instruments[metric.name].add(1, attributes, context)

    def _instrument(self, meter: metrics.Meter, metric: Metric) -> Any:
        name, unit, text = metric.otel_name, metric.unit, metric.help
        if metric.kind == "histogram":
            return meter.create_histogram(
                name, unit, text, explicit_bucket_boundaries_advisory=metric.buckets
            )
        if metric is FALLBACKS:
            return meter.create_counter(name, unit, text)
        callbacks = [partial(self._observe, metric)]
        if metric.kind == "gauge":
            return meter.create_observable_gauge(name, callbacks, unit, text)
        return meter.create_observable_counter(name, callbacks, unit, text)

    def _observe(self, metric: Metric, _: CallbackOptions) -> Iterator[Observation]:
        # A provider that is both global and passed by name has two backends, and the SDK keeps
        # only the first one's callbacks.
        provider = self.provider()
        totals: Counter[tuple[str, ...]] = Counter()
        for backend in [*_default, *_backends.values()]:
            if backend.provider() is provider:
                backend._zero_fallbacks()
                for labels, (value,) in backend._values[metric.name].copy().items():
                    totals[labels] = value if metric.kind == "gauge" else totals[labels] + value
        for labels, total in totals.items():
            yield Observation(total, dict(zip(metric.labels, labels, strict=True)))

    def _zero_fallbacks(self) -> None:
        """Done at export, because a zero added before the provider was set would be lost."""
        known = self._values[FALLBACKS.name]
        if len(known) > len(self._zeroed):
            for labels in known.copy().keys() - self._zeroed:
                self.series(FALLBACKS, labels)(0)
                self._zeroed.add(labels)

    def _after_fork(self) -> None:
        """The parent reports its own counts, so a child starts from nothing."""
        super()._after_fork()
        for metric in METRICS:
            if metric.kind == "counter":
                for value in self._values[metric.name].values():
                    value[0] = 0
        self._zeroed.clear()
        # The SDK holds the histograms and the fallback counter, and has no public way to forget.
        consumer = getattr(self.provider(), "_measurement_consumer", None)
        for storage in getattr(consumer, "_reader_storages", {}).values():
            held = getattr(storage, "_instrument_view_instrument_matches", {})
            for instrument in [i for i in held if i.instrumentation_scope.name == "routewatch"]:
                del held[instrument]


_default: list[OtelBackend] = []
_backends: weakref.WeakKeyDictionary[MeterProvider, OtelBackend] = weakref.WeakKeyDictionary()


def backend_for(provider: MeterProvider | None) -> OtelBackend:
    if provider is None:
        if not _default:
            _default.append(OtelBackend(None))
        return _default[0]
    if provider not in _backends:
        _backends[provider] = OtelBackend(provider)
    return _backends[provider]
