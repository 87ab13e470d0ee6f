"""An HTTP proxy that can drop responses after the server has executed the request."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class LossyProxy(ThreadingHTTPServer):
    def __init__(self, server_port: int) -> None:
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.upstream = server_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: The first response to each distinct POST to these paths is dropped.
        self.lossy_paths: tuple[str, ...] = ()
        #: The next this many reports responses that have attempts have a `claim_error` instead.
        self.claim_error_count = 0
        self.posts: list[tuple[str, bytes]] = []
        self.dropped: set[tuple[str, bytes]] = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_posted_bodies(self, path: str) -> list[Any]:
        return [json.loads(body) for target, body in self.posts if target == path]

    def handle_error(self, *_: object) -> None:
        """Ignores connection errors, which are expected when a test kills the server or the client."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LossyProxy

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        try:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            response_body = response.read()
        finally:
            upstream.close()
        if self.command == "POST":
            post = (self.path, body)
            self.server.posts.append(post)
            if self.path.endswith(self.server.lossy_paths) and post not in self.server.dropped:
                self.server.dropped.add(post)
                self.close_connection = True
                return
            if self.server.claim_error_count and self.path == "/v1/reports":
                document = json.loads(response_body)
                if document.pop("attempts", None):
                    self.server.claim_error_count -= 1
                    error = {"status": 503, "code": "owner_lost", "detail": "injected"}
                    response_body = json.dumps(document | {"claim_error": error}).encode()
        self.send_response_only(response.status)
        self.send_header("Content-Length", str(len(response_body)))
        self.end_headers()
        self.wfile.write(response_body)

    do_GET = do_POST = do_PUT = do_PATCH = forward
