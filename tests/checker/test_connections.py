"""Servers that treat connections in ways that HTTP allows, and that a pool does not expect."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support import json_report, served


@pytest.fixture(scope="module")
def upstream():
    with served("modern+nothing-to-announce") as url:
        yield urlsplit(url).netloc


@contextlib.contextmanager
def front(upstream, server_class, closes):
    class Forward(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with contextlib.closing(http.client.HTTPConnection(upstream)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                reply = connection.getresponse()
                data = reply.read()
            self.send_response(reply.status)
            for name in ("content-type", "x-accel-buffering"):
                if value := reply.getheader(name):
                    self.send_header(name, value)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
            self.close_connection = closes

        do_GET = do_POST = do_DELETE = do_PUT = do_OPTIONS = forward

        def log_message(self, *_):
            pass

    with server_class(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("server_class", "closes"),
    [
        pytest.param(ThreadingHTTPServer, True, id="closes-with-no-warning"),
        pytest.param(HTTPServer, False, id="one-connection-at-a-time"),
    ],
)
@pytest.mark.parametrize("command", [["check"], ["diff", "--examples", 400]], ids=["check", "diff"])
def test_its_connections_are_not_held_against_a_server(upstream, server_class, closes, command):
    with front(upstream, server_class, closes) as url:
        code, report = json_report(*command, "--http", url)
    errors = [f["observed"] for f in report["findings"] if f["severity"] == "error"]
    assert (code, errors, report.get("problems")) == (0, [], None)
