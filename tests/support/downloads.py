"""A server of files on this computer, which can be told to fail."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(name := self.path[1:])
        fault, data = self.server.fault, self.server.files[name]
        if fault == "silent":
            return self.server.finished.wait()
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write({"cut": data[:-9], "changed": data[::-1]}.get(fault, data))

    def log_message(self, *args):
        """Keep quiet."""


@contextmanager
def serve(files, monkeypatch):
    """The server has its `url`, the names that it was `asked` for, and a `fault` to set."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = files, []
        server.fault, server.finished = None, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.finished.set()
            server.shutdown()


def publish(server, data):
    """Serve a file of weights under a name that ends with its hash, and return its address."""
    name = f"model-{hashlib.sha256(data).hexdigest()[:8]}.pth"
    server.files[name] = data
    return server.url + name
