"""A real HTTP server on loopback, which can be made to fail in the ways that real ones do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Server(ThreadingHTTPServer):
    """Serves `files`, a dict of bytes by path. `fault` may be "corrupt", "503", "cut" or "silent"."""

    def __init__(self, files=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = dict(files)
        self.fault = None
        self.requests = []
        self.stopping = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, fault = urlsplit(self.path).path, self.server.fault
        self.server.requests.append(path)
        if fault == "silent":
            self.server.stopping.wait()
            return
        status, body = 200, self.server.files.get(path)
        if fault == "503" or body is None:
            status, body = 503 if fault else 404, b"<html><body><h1>Not today</h1></body></html>"
        elif isinstance(body, tuple):
            status, body = body
        elif fault == "corrupt":
            body += b"\n"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        pass
