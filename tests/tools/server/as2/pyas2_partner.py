"""An AS2 partner that runs on pyas2lib."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import http.client
import queue
import re
import threading
from dataclasses import dataclass
from email.message import Message as Headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from installation import TIMEOUT_SECONDS


def search_with_long_versions(pattern, *arguments, search=re.search):
    is_version_pattern = pattern == r"\b(\d\.\d\.\d[a-z]*)\b"
    return search(r"\b(\d\.\d+\.\d+[a-z]*)\b" if is_version_pattern else pattern, *arguments)


# oscrypto 1.3.0, which pyas2lib requires, cannot parse an OpenSSL version such as 3.0.19.
with mock.patch("re.search", search_with_long_versions):
    import pyas2lib  # type: ignore[import-untyped]


def format_entity(headers, body):
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + b"\r\n" + body


@dataclass
class Entity:
    """An HTTP request or response."""

    headers: Any
    body: bytes
    status: int = 200

    def to_bytes(self):
        return format_entity(self.headers, self.body)


def post(url, entity):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=TIMEOUT_SECONDS)
    headers = {name: " ".join(value.split()) for name, value in entity.headers.items()}
    connection.request("POST", f"{parts.path}?{parts.query}", entity.body, headers)
    with connection.getresponse() as response:
        return Entity(response.headers, response.read(), response.status)


@dataclass
class Received:
    headers: Headers
    message: Any
    status: str
    mdn: Entity | None


class Pyas2Partner(ThreadingHTTPServer):
    """`identity` is the partner's own, and `waybill` the one that it expects of waybill."""

    def __init__(self, identity, waybill):
        self.identity, self.waybill = identity, waybill
        self.signing_identity = identity
        self.messages, self.mdns = queue.Queue(), queue.Queue()
        #: Each may be replaced. They are called with a pyas2lib message, and with a Received.
        self.modify_message = lambda message: None
        self.make_response = self.respond_as_requested
        self.mdn_statuses = []
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def make_organization(self):
        return pyas2lib.Organization(
            self.identity.name,
            sign_key=(self.signing_identity.key + self.signing_identity.certificate).encode(),
            decrypt_key=(self.identity.key + self.identity.certificate).encode(),
            mdn_url=f"{self.url}/mdn",
            domain="example.com",
        )

    def make_waybill_partner(self, **settings):
        certificate = self.waybill.certificate.encode()
        return pyas2lib.Partner(
            self.waybill.name,
            verify_cert=certificate,
            encrypt_cert=certificate,
            validate_certs=False,
            **settings,
        )

    def receive(self, headers, body):
        message = pyas2lib.Message()
        status, _, mdn = message.parse(
            format_entity(headers, body),
            lambda _: self.make_organization(),
            lambda _: self.make_waybill_partner(),
        )
        if mdn:
            self.modify_message(message)
            if status == "processed":
                mdn.build(message, status)
        received = Received(headers, message, status, mdn and Entity(mdn.headers, mdn.content))
        response = self.make_response(received)
        self.messages.put(received)
        return response

    def respond_as_requested(self, received):
        is_synchronous = received.mdn and "Receipt-Delivery-Option" not in received.headers
        return received.mdn if is_synchronous else Entity({}, b"")

    def wait_for_message(self):
        return self.messages.get(timeout=TIMEOUT_SECONDS)

    def build_message(self, content, message_id=None, headers=None, **settings):
        """Returns the pyas2lib message and its request. By default it is signed and encrypted."""
        defaults = {"sign": True, "encrypt": True, "enc_alg": "aes_256_cbc"}
        defaults |= {"mdn_mode": "SYNC", "mdn_digest_alg": "sha256"}
        message = pyas2lib.Message(self.make_organization(), self.make_waybill_partner(**defaults | settings))
        # pyas2lib changes the line ends of any other type.
        message.build(content, "order.edi", content_type="application/octet-stream", message_id=message_id)
        return message, Entity(message.headers | (headers or {}), message.content)


def parse_mdn(entity, message):
    """Returns pyas2lib's status and detail. It verifies the signature and the MIC."""
    return pyas2lib.Mdn().parse(
        entity.to_bytes(), lambda message_id, _: message_id == message.message_id and message
    )


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/mdn":
            response = Entity({}, b"", self.server.mdn_statuses.pop(0) if self.server.mdn_statuses else 200)
            self.server.mdns.put(Entity(self.headers, body))
        else:
            response = self.server.receive(self.headers, body)
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, " ".join(value.split()))
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)
