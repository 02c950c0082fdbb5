"""OpenTelemetry providers for an application that has none of its own."""

import importlib
import logging
import os
import uuid
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

_logger = logging.getLogger("routewatch")
_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}


class _PerProcess(Resource):
    """Newer SDKs identify each process. Without that, workers overwrite each other's series."""

    _start = uuid.uuid4()

    @property
    def attributes(self) -> Any:
        instance = uuid.uuid5(self._start, str(os.getpid()))
        return {**super().attributes, "service.instance.id": str(instance)}


def export(endpoint: str | None) -> None:
    """Set the global providers that are still unset. The SDK flushes them at exit."""
    if endpoint is not None and not str(endpoint).startswith(("http://", "https://")):
        raise ValueError(
            f"export_otlp takes a URL such as 'http://localhost:4318', not {endpoint!r}."
        )
    # Both are made before either is set, so that a wrong variable leaves nothing half done.
    spans = _exporter("traces", trace.get_tracer_provider(), endpoint)
    counts = _exporter("metrics", metrics.get_meter_provider(), endpoint)
    resource = Resource.create()
    if "service.instance.id" not in resource.attributes:
        resource = _PerProcess(resource.attributes, resource.schema_url)
    if spans is not None:
        tracer_provider = TracerProvider(resource=resource)
        tracer_provider.add_span_processor(BatchSpanProcessor(spans))
        trace.set_tracer_provider(tracer_provider)
    if counts is not None:
        reader = PeriodicExportingMetricReader(counts)
        metrics.set_meter_provider(MeterProvider([reader], resource))


def _exporter(signal: str, provider: object, endpoint: str | None) -> Any:
    if _variable(f"OTEL_{signal.upper()}_EXPORTER").lower() == "none":
        return None
    if not type(provider).__name__.lstrip("_").startswith("Proxy"):
        _logger.info("export_otlp leaves %s to the provider that is already set.", signal)
        return None
    transport = _transport(signal, endpoint)
    module, name = _EXPORTERS[signal]
    exporter = getattr(
        importlib.import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name
    )
    if endpoint is not None and transport == "http":
        base = endpoint.rstrip("/").removesuffix("/v1/traces").removesuffix("/v1/metrics")
        endpoint = f"{base}/v1/{signal}"
    return exporter(endpoint=endpoint)


def _transport(signal: str, endpoint: str | None) -> str:
    prefixes = (f"OTEL_EXPORTER_OTLP_{signal.upper()}", "OTEL_EXPORTER_OTLP")
    for name in (f"{prefix}_PROTOCOL" for prefix in prefixes):
        if protocol := _variable(name).lower():
            if protocol not in ("grpc", "http/protobuf"):
                raise ValueError(
                    f"{name}={protocol!r} is not supported. Use grpc or http/protobuf."
                )
            return protocol.partition("/")[0]
    url = endpoint or _variable(f"{prefixes[0]}_ENDPOINT") or _variable(f"{prefixes[1]}_ENDPOINT")
    return "grpc" if urlsplit(url if "//" in url else f"//{url}").port == 4317 else "http"


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
