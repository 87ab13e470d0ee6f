"""The connections, TLS handshakes and resumptions that a partner's server counts."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import contextlib
import http.server
import shlex
import socket
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import local_server
import pytest
from partner_servers import run_nginx

pytest_plugins = ["network_fixtures"]

SUCCESS = "DONE HTTP 204"
CLOSE = {"Connection": "close"}


@dataclass
class Handshake:
    is_resumed: bool
    client_name: str | None
    is_open: bool = True
    request_count: int = 0


class TlsHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        if self.server.should_abort_handshake():
            return
        with (
            contextlib.suppress(OSError),
            self.server.context.wrap_socket(self.request.dup(), True) as self.request,
        ):
            self.setup()
            subject = (self.request.getpeercert() or {}).get("subject")
            self.handshake = Handshake(self.request.session_reused, subject and subject[0][0][1])
            self.server.handshakes.append(self.handshake)
            try:
                super().handle()
            finally:
                self.handshake.is_open = False

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.handshake.request_count += 1
        self.server.before_reply()
        self.send_response(204)
        for name, value in self.server.reply_headers.items():
            self.send_header(name, value)
        self.end_headers()


class TlsServer(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, certificate, reply_headers):
        super().__init__(("127.0.0.1", 0), TlsHandler)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.reply_headers, self.handshakes = reply_headers, []
        self.tls = {"ca": certificate.read_text()}
        self.should_abort_handshake = lambda: False
        self.before_reply = lambda: None

    def get_settings(self, host="p"):
        return {"url": f"https://{host}.partners.localhost:{self.server_port}/", "tls": self.tls}

    def get_resumptions(self):
        return [handshake.is_resumed for handshake in self.handshakes]

    def get_open_states(self):
        return [handshake.is_open for handshake in self.handshakes]


@pytest.fixture
def start_tls_server(resources, create_certificate):
    def start(reply_headers=None):
        certificate = create_certificate("server", "*.partners.localhost")
        server = resources.enter_context(TlsServer(certificate, reply_headers or {}))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        resources.callback(server.shutdown)
        return server

    return start


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_idle_connection_is_kept(start_gateway, start_tls_server):
    gateway, server = start_gateway(), start_tls_server()
    gateway.put_partner(**server.get_settings())
    assert gateway.run_delivery() == SUCCESS
    time.sleep(4)  # Longer than the interval at which an idle connection is checked.
    assert gateway.run_delivery() == SUCCESS
    assert server.handshakes == [Handshake(False, None, request_count=2)]


@pytest.mark.parametrize(
    ("configuration", "reply_headers"),
    [("connection_max_age_ms = 300", {}), ("", {"Keep-Alive": "max=100, Timeout = 1"})],
)
def test_idle_connection_expires_and_its_session_is_resumed(
    start_gateway, start_tls_server, configuration, reply_headers
):
    gateway, server = start_gateway(configuration), start_tls_server(reply_headers)
    gateway.put_partner(**server.get_settings())
    assert gateway.run_delivery() == SUCCESS
    wait_until(lambda: server.get_open_states() == [False])
    assert gateway.run_delivery() == SUCCESS
    assert server.get_resumptions() == [False, True]


def test_invalid_or_long_keep_alive_timeout_keeps_the_connection(start_gateway, start_tls_server):
    gateway, server = start_gateway(), start_tls_server()
    gateway.put_partner(**server.get_settings())
    for value in (
        "",
        "timeout",
        "timeout=-1",
        "max=0",
        "timeout=4294967295",
        "timeout=" + "9" * 30,
        "timeout=0",
    ):
        server.reply_headers = {"Keep-Alive": value}
        assert gateway.run_delivery() == SUCCESS
    assert len(server.handshakes) == 1
    assert gateway.run_delivery() == SUCCESS
    assert len(server.handshakes) == 2


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_session_is_resumed_only_with_equal_tls_settings(
    start_gateway, start_tls_server, create_certificate, version
):
    gateway, server = start_gateway(), start_tls_server(CLOSE)
    server.context.maximum_version, server.context.verify_mode = (version, ssl.CERT_OPTIONAL)
    gateway.api.call("PUT", "domains/other", {})
    clients = [("first", "default"), ("second", "other"), (None, "default")]
    for name, domain in clients:
        settings = server.get_settings()
        if name:
            path = create_certificate(name)
            server.context.load_verify_locations(path)
            settings["tls"] = server.tls | {
                "certificate": path.read_text(),
                "key": path.with_suffix(".key").read_text(),
            }
        gateway.put_partner(name or "p", domain, **settings)
    for _ in range(3):
        for name, domain in clients:
            assert gateway.run_delivery(partner=name or "p", domain=domain) == SUCCESS
    assert [handshake.client_name for handshake in server.handshakes] == ["first", "second", None] * 3
    assert server.get_resumptions() == [False] * 3 + [True] * 6

    # A resumption would skip the verification that rejects this server.
    gateway.put_partner(**server.get_settings() | {"tls": {"ca": create_certificate("other").read_text()}})
    assert gateway.run_delivery().startswith("FAILED SSL certificate problem")


def test_tls_1_2_session_is_resumed_by_a_server_that_has_only_tickets(
    start_gateway, create_certificate, resources, tmp_path
):
    gateway, certificate, access_log = start_gateway(), create_certificate("server"), tmp_path / "access.log"
    directives = f"""
        ssl_protocols TLSv1.2; ssl_session_cache off; keepalive_timeout 0; access_log "{access_log}" tls;
        ssl_certificate "{certificate}"; ssl_certificate_key "{certificate.with_suffix(".key")}";"""
    port = resources.enter_context(run_nginx("ssl", directives))
    gateway.put_partner(url=f"https://partner.example:{port}/", tls={"ca": certificate.read_text()})
    assert [gateway.run_delivery() for _ in range(3)] == [SUCCESS] * 3
    wait_until(lambda: len(access_log.read_text().splitlines()) == 3)
    assert [line.endswith("r") for line in access_log.read_text().splitlines()] == [False, True, True]


def test_aborted_resumption_is_followed_by_a_full_handshake(start_gateway, start_tls_server):
    gateway, server = start_gateway(), start_tls_server(CLOSE)
    server.should_abort_handshake = iter([False, True, False, True]).__next__
    gateway.put_partner(**server.get_settings())
    assert [gateway.run_delivery(), gateway.run_delivery()] == [SUCCESS] * 2
    assert server.get_resumptions() == [False, False]
    assert gateway.run_delivery().startswith("FAILED")


def test_least_recently_used_connection_is_closed_at_the_limit(
    start_gateway, start_tls_server, tmp_path, monkeypatch
):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\nulimit -n 256\nexec {shlex.quote(str(local_server.PROGRAM))} "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(local_server, "PROGRAM", launcher)
    gateway, server, limit = (start_gateway(FAKE_CORE_COUNT="2"), start_tls_server(), 256 // 8)
    for index in range(limit + 1):
        gateway.put_partner(f"p{index}", **server.get_settings(f"p{index}"))
    for index in [*range(limit), 0, limit]:
        assert gateway.run_delivery(partner=f"p{index}") == SUCCESS
    wait_until(lambda: server.get_open_states() == [True, False] + [True] * (limit - 1))
    assert gateway.run_delivery(partner="p1") == SUCCESS
    assert server.get_resumptions() == [False] * (limit + 1) + [True]


def test_idle_connection_does_not_block_a_server_that_handles_one_at_a_time(start_gateway, start_tls_server):
    gateway, server = start_gateway(), start_tls_server()
    accepted_connections, previous_close = [], threading.Semaphore()
    server.should_abort_handshake = lambda: accepted_connections.append(True) or not previous_close.acquire()
    server.close_request = lambda request: (request.close(), previous_close.release())
    server.before_reply = lambda: wait_until(lambda: len(accepted_connections) == 2)
    gateway.put_partner(**server.get_settings(), concurrency=2)
    tasks = [gateway.submit_delivery() for _ in range(2)]
    assert [gateway.wait_for_outcome(task) for task in tasks] == [SUCCESS] * 2
    assert [handshake.request_count for handshake in server.handshakes] == [1, 1]


def test_slow_replies_get_one_connection_each_up_to_the_concurrency(start_gateway, start_tls_server):
    gateway, server = start_gateway(), start_tls_server()
    server.before_reply = threading.Barrier(8, timeout=60).wait
    gateway.put_partner(**server.get_settings(), concurrency=8)
    tasks = [gateway.submit_delivery() for _ in range(24)]
    assert [gateway.wait_for_outcome(task) for task in tasks] == [SUCCESS] * 24
    assert [handshake.request_count for handshake in server.handshakes] == [3] * 8


def test_unanswered_handshakes_block_no_other_partner_and_can_be_interrupted(
    start_gateway, start_tls_server, resources
):
    gateway, server = start_gateway(FAKE_CORE_COUNT="8"), start_tls_server()
    silent_port = resources.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512)).getsockname()[
        1
    ]
    names = [f"silent{index}" for index in range(16)]
    for name in names:
        settings = server.get_settings() | {"url": f"https://{name}.partners.localhost:{silent_port}/"}
        gateway.put_partner(name, **settings, concurrency=16, timeout_ms=120_000)
    gateway.put_partner(**server.get_settings())
    batch = [{"partner": name, "document": {"content": "x"}} for name in names * 16]
    gateway.api.call("POST", "tasks/batch", {"tasks": batch})
    assert gateway.run_delivery() == SUCCESS
    wait_until(lambda: gateway.api.call("GET", "stats")["status"].get("DELIVERING") == len(batch))
    for task in gateway.api.call("GET", "tasks?status=DELIVERING&limit=1000")["tasks"]:
        gateway.api.call("POST", f"tasks/{task['id']}/interrupt")
    wait_until(lambda: gateway.api.call("GET", "stats")["status"].get("STOPPED") == len(batch))


@pytest.mark.parametrize(("core_count", "thread_count"), [(1, 1), (2, 1), (8, 4)])
def test_partners_on_one_server_share_a_connection_with_any_thread_count(
    start_gateway, start_tls_server, core_count, thread_count
):
    gateway, server = start_gateway(FAKE_CORE_COUNT=str(core_count)), start_tls_server()
    for index in range(24):
        settings = server.get_settings(f"host{index % 8}")
        gateway.put_partner(f"p{index}", **settings | {"url": f"{settings['url']}{index}"})
        assert gateway.run_delivery(partner=f"p{index}") == SUCCESS
    assert [handshake.request_count for handshake in server.handshakes] == [3] * 8
    threads = Path(f"/proc/{gateway.server.process.pid}/task").glob("*/comm")
    assert Counter(path.read_text() for path in threads)["http-delivery\n"] == thread_count
