"""The fixtures of the archive and export tests."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from installation import Installation


class Partner(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(400 if self.path == "/rejects" else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def partner_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Partner) as partner:
        threading.Thread(target=partner.serve_forever).start()
        yield f"http://127.0.0.1:{partner.server_port}"
        partner.shutdown()


@pytest.fixture
def server():
    with Installation() as server:
        yield server
