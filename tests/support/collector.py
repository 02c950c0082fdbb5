"""An OTLP receiver on loopback, over gRPC or HTTP."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as traces_grpc


class Received:
    url = None

    def __init__(self):
        self.spans = []
        self.points = {}
        """The latest of each series, by metric, process and attributes."""
        self.requests = 0

    def add(self, request):
        for resource in getattr(request, "resource_spans", ()):
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        for resource in getattr(request, "resource_metrics", ()):
            instance = _text(resource.resource.attributes).get("service.instance.id")
            for metric in (m for scope in resource.scope_metrics for m in scope.metrics):
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    labels = frozenset(_text(point.attributes).items())
                    self.points[metric.name, instance, labels] = point

    def find(self, name, **where):
        return [p for (n, _, at), p in self.points.items() if n == name and at >= where.items()]

    def total(self, name, **where):
        return sum(point.as_int for point in self.find(name, **where))


def _text(attributes):
    return {item.key: item.value.string_value for item in attributes}


@contextmanager
def over_grpc():
    received = Received()

    class Service:
        def __init__(self, response):
            self.response = response

        def Export(self, request, context):
            received.add(request)
            return self.response()

    server = grpc.server(ThreadPoolExecutor(2))
    traces_grpc.add_TraceServiceServicer_to_server(
        Service(traces.ExportTraceServiceResponse), server
    )
    metrics_grpc.add_MetricsServiceServicer_to_server(
        Service(metrics.ExportMetricsServiceResponse), server
    )
    received.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield received
    finally:
        server.stop(0)


@contextmanager
def over_http(status=200, hold=None):
    """With `hold`, an event, no request is answered until it is set."""
    received = Received()
    kinds = {
        "/v1/traces": traces.ExportTraceServiceRequest,
        "/v1/metrics": metrics.ExportMetricsServiceRequest,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            received.requests += 1
            if hold is not None:
                hold.wait()
            received.add(kinds[self.path].FromString(body))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        received.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield received
        finally:
            if hold is not None:
                hold.set()
            server.shutdown()
