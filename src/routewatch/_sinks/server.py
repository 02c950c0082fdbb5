"""The `/metrics` endpoint."""

import errno
from wsgiref.simple_server import WSGIServer

import prometheus_client
from prometheus_client import CollectorRegistry, multiprocess

from routewatch._sinks.prometheus import shared_between_processes


class MetricsServer:
    """A running `/metrics` endpoint. Its thread does not keep the process alive."""

    def __init__(self, server: WSGIServer) -> None:
        self._server = server
        self.port: int = server.server_port
        """The port in use, which the system chose if 0 was asked for."""

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def start(port: int, addr: str, registry: CollectorRegistry | None) -> MetricsServer:
    if type(port) is not int or not 0 <= port <= 65535:
        raise ValueError(f"serve_metrics takes a port number from 0 to 65535, not {port!r}.")
    if registry is None and shared_between_processes():
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    try:
        server, _ = prometheus_client.start_http_server(
            port, addr, prometheus_client.REGISTRY if registry is None else registry
        )
    except OSError as error:
        fix = (
            "Choose another port, or stop what is using this one. With several workers, serve "
            "once for all of them through PROMETHEUS_MULTIPROC_DIR."
            if error.errno == errno.EADDRINUSE
            else "Use an address of this machine, and a port that this user may open."
        )
        raise OSError(
            error.errno, f"Cannot serve metrics on {addr}:{port}: {error.strerror}. {fix}"
        ) from None
    return MetricsServer(server)
