"""An HTTP partner that records its requests."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def run_receiver(handle_request: Callable[[Message, bytes], bytes | None]) -> Iterator[str]:
    """Yields the URL. `handle_request` takes the headers and the body, and returns the response body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = handle_request(self.headers, self.rfile.read(int(self.headers["Content-Length"]))) or b""
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/in"
        server.shutdown()
