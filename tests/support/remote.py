"""A real `RemoteGraph` on a loopback server that speaks the two routes it uses."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langgraph.pregel.remote import RemoteGraph


@contextmanager
def served(graph, *, drawing=True):
    """Yields the remote graph and the list of requests for its structure."""
    fetches = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fetches.append(self.path)
            body = graph.get_graph(xray="xray=true" in self.path.lower()).to_json()
            self.reply(200 if drawing else 403, "application/json", json.dumps(body))

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            events = []
            try:
                for namespace, mode, data in graph.stream(
                    request["input"],
                    request.get("config"),
                    stream_mode=request["stream_mode"],
                    subgraphs=True,
                ):
                    if request["stream_subgraphs"] or not namespace:
                        events.append(("|".join((mode, *namespace)), data))
            except Exception as error:
                events.append(("error", {"error": type(error).__name__, "message": str(error)}))
            text = (f"event: {e}\ndata: {json.dumps(data, default=str)}\n\n" for e, data in events)
            self.reply(200, "text/event-stream", "".join(text))

        def reply(self, status, kind, text):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield RemoteGraph("g", url=f"http://127.0.0.1:{server.server_port}"), fetches
        finally:
            server.shutdown()
