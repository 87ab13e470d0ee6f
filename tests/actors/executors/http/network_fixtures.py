"""Fixtures that start a waybill server, HTTP partners and certificates."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import contextlib
import http.server
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest
from local_server import LocalServer
from task_load import Connection


class Gateway:
    def __init__(self, server):
        self.server = server
        self.api = Connection(server)

    def put_partner(self, name="p", domain="default", **settings):
        self.api.call("PUT", f"partners/{name}?domain={domain}", {"retry": {"limit": 0}} | settings)

    def submit_delivery(self, content="hello", partner="p", domain="default"):
        return self.api.call(
            "POST", f"tasks?domain={domain}", {"partner": partner, "document": {"content": content}}
        )

    def run_delivery(self, content="hello", partner="p", domain="default"):
        return self.wait_for_outcome(self.submit_delivery(content, partner, domain), domain)

    def wait_for_outcome(self, task, domain="default"):
        """Returns the status and the transport's message, such as `DONE HTTP 200`."""
        deadline = time.monotonic() + 60
        while task["status"] not in ("DONE", "FAILED") and time.monotonic() < deadline:
            time.sleep(0.01)
            task = self.api.call("GET", f"tasks/{task['id']}?domain={domain}")
        return f"{task['status']} {task['transport_message']}"

    def read_log(self):
        return (self.server.directory / "server.log").read_text()


class RecordingHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append({name: getattr(self, name) for name in ("path", "headers", "body")})
        self.server.client_addresses.add(self.client_address)
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_HEAD = do_CONNECT = handle_request


@pytest.fixture
def resources():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def fake_network(tmp_path):
    """The directory that tests/support/fake_network reads."""
    for name in ("hosts", "certs"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.fixture
def start_gateway(resources, fake_network):
    def start(configuration="", allowed_network="127.0.0.1/32", **environment):
        server = LocalServer("--config", "waybill.toml", "--allow-network", allowed_network)
        (server.directory / "waybill.toml").write_text(configuration)
        # LD_PRELOAD cannot hold a path with a space.
        (server.directory / "fake.so").symlink_to(Path(os.environ["FAKE_NETWORK"]).resolve())
        server.environment |= environment | {
            "LD_PRELOAD": "./fake.so",
            "FAKE_NETWORK_DIRECTORY": fake_network,
        }
        gateway = Gateway(resources.enter_context(server))
        assert "fake network: loaded" in gateway.read_log()
        return gateway

    return start


@pytest.fixture
def start_http_server(resources):
    def start(certificate=None, reply=(200, b"")):
        server = resources.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.client_addresses, server.reply = [], set(), reply
        server.url = f"{'https' if certificate else 'http'}://partner.example:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        resources.callback(server.shutdown)
        return server

    return start


@pytest.fixture(autouse=True)
def dns_record(fake_network):
    """The file with the addresses of partner.example."""
    path = fake_network / "hosts/partner.example"
    path.write_text("127.0.0.1")
    return path


@pytest.fixture
def create_certificate(tmp_path):
    def create(name, host="partner.example"):
        """Returns the path of a self-signed certificate. Its key has the suffix .key."""
        options = f"-subj /CN={name} -addext subjectAltName=DNS:{host} -out {name}.pem -keyout {name}.key"
        command = f"openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 {options}"
        subprocess.run(command.split(), cwd=tmp_path, check=True)
        return tmp_path / f"{name}.pem"

    return create
