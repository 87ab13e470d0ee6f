"""Every transport through tinyproxy."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import base64
import os
import re
import socket
import subprocess

import pytest
from local_server import PROGRAM
from partner_servers import run_daemon, serve_sftp_partner

pytest_plugins = ["network_fixtures"]


class Tinyproxy:
    def __init__(self, resources, directory, options):
        directory.mkdir()
        self.log_path = directory / "log"
        configuration = f"""Listen 127.0.0.1\nPort PORT\nLogLevel Connect\nLogFile "{self.log_path}"
            BasicAuth waybill covert\n{options}\n"""
        port = resources.enter_context(run_daemon(["tinyproxy", "-d", "-c"], directory, configuration))
        self.authority = f"127.0.0.1:{port}"
        self.url = f"http://waybill:covert@{self.authority}"
        self.setting = f'egress_proxy = "{self.url}"'

    def get_tunnel_targets(self):
        return re.findall(r"Request .*: CONNECT (\S+)", self.log_path.read_text())


@pytest.fixture
def proxy(request, resources, tmp_path):
    return Tinyproxy(resources, tmp_path / "proxy", getattr(request, "param", ""))


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.mark.parametrize("uses_tls", [False, True])
def test_deliveries_tokens_and_checks_are_tunnelled(
    start_gateway, start_http_server, create_certificate, proxy, uses_tls
):
    certificate = create_certificate("partner") if uses_tls else None
    partner, issuer = (
        start_http_server(certificate),
        start_http_server(certificate, (200, b'{"access_token":"t"}')),
    )
    gateway = start_gateway(proxy.setting, no_proxy="*")
    auth = {"type": "oauth2", "token_url": issuer.url, "client_id": "a", "client_secret": "b"}
    gateway.put_partner(url=partner.url, auth=auth, tls=certificate and {"ca": certificate.read_text()})
    assert gateway.api.call("POST", "partners/p/test", {})["ok"]
    for content in ("small", "x" * 500_000):
        assert gateway.run_delivery(content) == "DONE HTTP 200"
        assert partner.requests[-1]["body"] == content

    # The proxy is given the checked address and never the name, so it cannot resolve another.
    targets = proxy.get_tunnel_targets()
    assert set(targets) == {f"127.0.0.1:{server.server_port}" for server in (partner, issuer)}
    assert len(targets) == len(partner.client_addresses) + len(issuer.client_addresses)
    for request in partner.requests + issuer.requests:
        assert request["headers"]["Host"].startswith("partner.example:")
        assert "Proxy-Authorization" not in request["headers"]


def test_certificate_is_verified_through_the_tunnel(
    start_gateway, start_http_server, create_certificate, proxy
):
    certificate = create_certificate("partner", "other.example")
    gateway = start_gateway(proxy.setting)
    gateway.put_partner(url=start_http_server(certificate).url, tls={"ca": certificate.read_text()})
    assert re.match("FAILED SSL.*partner.example", gateway.run_delivery())


def test_sftp_is_tunnelled(start_gateway, resources, proxy, inbox):
    settings = resources.enter_context(serve_sftp_partner(inbox))
    gateway = start_gateway(proxy.setting)
    gateway.put_partner(**settings | {"url": settings["url"].replace("127.0.0.1", "partner.example")})
    assert gateway.run_delivery().startswith("DONE")
    assert [path.read_text() for path in inbox.iterdir()] == ["hello"]
    assert proxy.get_tunnel_targets() == [settings["url"].split("/")[2]]


@pytest.fixture
def start_ftp_partner(start_gateway, create_certificate, resources, proxy, inbox):
    def start(scheme, options, **environment):
        """Returns a gateway whose partner is vsftpd, and vsftpd's port."""
        certificate = create_certificate("partner")
        lines = f"""{options} listen=YES listen_address=127.0.0.1 listen_port=PORT anon_root={inbox.parent}
            rsa_cert_file={certificate} rsa_private_key_file={certificate.with_suffix(".key")}""".split()
        lines += [f"{name}=NO" for name in ("seccomp_sandbox", "isolate", "isolate_network")]
        lines += [f"{name}_enable=YES" for name in ("anonymous", "write", "anon_upload", "anon_other_write")]
        lines += ["run_as_launching_user=YES", "allow_anon_ssl=YES", ""]
        port = resources.enter_context(run_daemon(["/usr/sbin/vsftpd"], inbox.parent, "\n".join(lines)))
        gateway = start_gateway(proxy.setting, **environment)
        tls = {"ca": certificate.read_text()} if "ssl" in options else None
        gateway.put_partner(url=f"{scheme}://partner.example:{port}/in", tls=tls)
        return gateway, port

    return start


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        ("ftp", ""),
        ("ftp", "cmds_denied=EPSV pasv_address=127.0.0.2"),
        ("ftp", "ssl_enable=YES"),
        ("ftps", "ssl_enable=YES implicit_ssl=YES"),
    ],
)
def test_ftp_control_and_data_connections_are_tunnelled(start_ftp_partner, proxy, inbox, scheme, options):
    gateway, port = start_ftp_partner(scheme, options)
    contents = ["a", "b" * 500_000, "c"]
    for content in contents:
        assert gateway.run_delivery(content).startswith("DONE")
    assert sorted(path.read_text() for path in inbox.iterdir()) == contents

    targets = proxy.get_tunnel_targets()
    assert all(target.startswith("127.0.0.1:") for target in targets)
    assert targets[0] == f"127.0.0.1:{port}"
    assert sum(target != targets[0] for target in targets) == len(contents)


def test_tls_1_3_session_tickets_do_not_reset_an_upload(start_ftp_partner, inbox):
    # vsftpd has no TLS 1.2 cipher for an ECDSA certificate. Its tickets race with the end of each upload.
    gateway, _ = start_ftp_partner("ftps", "ssl_enable=YES implicit_ssl=YES")
    messages = [gateway.run_delivery("b" * 500_000) for _ in range(20)]
    assert [message for message in messages if not message.startswith("DONE")] == []
    assert [path.stat().st_size for path in inbox.iterdir()] == [500_000] * 20


def test_tls_upload_ends_with_close_notify_although_the_send_buffer_is_full(start_ftp_partner):
    gateway, _ = start_ftp_partner("ftp", "ssl_enable=YES", FAKE_FULL_SEND_BUFFER="1")
    assert gateway.run_delivery("b" * 16_384).startswith("DONE")


def test_partner_address_is_checked_and_the_proxy_address_is_not(start_gateway, resources, proxy, dns_record):
    closed_socket = resources.enter_context(socket.socket())
    closed_socket.bind(("127.0.0.3", 0))
    port = closed_socket.getsockname()[1]
    gateway = start_gateway(proxy.setting + "\nconnection_max_age_ms = 0", allowed_network="127.0.0.3/32")
    for scheme in ("sftp", "ftp", "https", "http"):
        gateway.put_partner(url=f"{scheme}://partner.example:{port}/")
        assert gateway.run_delivery().startswith("FAILED the host resolves to 127.0.0.1"), scheme
    assert proxy.get_tunnel_targets() == []

    dns_record.write_text("127.0.0.1 127.0.0.3")
    assert gateway.run_delivery().startswith(f"FAILED egress_proxy {proxy.authority} answered HTTP 500")
    dns_record.write_text("127.0.0.1")
    assert gateway.run_delivery().startswith("FAILED the host resolves to 127.0.0.1")
    assert proxy.get_tunnel_targets() == [f"127.0.0.3:{port}"]


def test_next_address_is_tried_if_the_proxy_cannot_connect(
    start_gateway, start_http_server, resources, proxy, dns_record
):
    partner = start_http_server()
    resources.enter_context(socket.socket()).bind(("127.0.0.3", partner.server_port))
    dns_record.write_text("127.0.0.3 127.0.0.1")
    gateway = start_gateway(proxy.setting, allowed_network="127.0.0.0/8")
    gateway.put_partner(url=partner.url)
    assert gateway.run_delivery() == "DONE HTTP 200"
    assert proxy.get_tunnel_targets() == [f"127.0.0.{index}:{partner.server_port}" for index in (3, 1)]


def test_blocked_name_lookup_delays_no_other_delivery(start_gateway, start_http_server, proxy, fake_network):
    gateway, partner = start_gateway(proxy.setting), start_http_server()
    os.mkfifo(pipe_path := fake_network / "hosts/slow.example")
    gateway.api.call(
        "PUT", "partners/slow", {"url": partner.url.replace("partner", "slow"), "timeout_ms": 600_000}
    )
    gateway.api.call("POST", "tasks", {"partner": "slow", "document": {"content": "slow"}})
    # This opens once the lookup has begun, and the lookup blocks until it is closed.
    with pipe_path.open("w"):
        gateway.put_partner(url=partner.url)
        assert gateway.run_delivery() == "DONE HTTP 200"


@pytest.mark.parametrize(
    ("pattern", "tunnel_count"),
    [("Partner.Example", 0), (".example", 0), ("127.0.0.0/8", 0), ("ner.example", 1), ("127.0.0.2", 1)],
)
def test_exceptions_are_direct_and_still_checked(
    start_gateway, start_http_server, proxy, pattern, tunnel_count
):
    gateway = start_gateway(f'egress_proxy = {{ url = "{proxy.url}", except = ["{pattern}", "test"] }}')
    gateway.put_partner(url=start_http_server().url)
    assert gateway.run_delivery() == "DONE HTTP 200"
    assert len(proxy.get_tunnel_targets()) == tunnel_count
    gateway.put_partner(url="http://127-0-0-2.test/")
    assert gateway.run_delivery().startswith("FAILED the host resolves to 127.0.0.2")


@pytest.mark.parametrize("proxy", ["ConnectPort 443"], indirect=True)
def test_rejected_tunnel_is_reported_with_proxy_and_status(start_gateway, start_http_server, proxy):
    gateway, partner = start_gateway(proxy.setting), start_http_server()
    for scheme in ("http", "https", "ftp", "sftp"):
        gateway.put_partner(url=partner.url.replace("http", scheme))
        outcome = gateway.run_delivery()
        assert outcome.startswith(f"FAILED egress_proxy {proxy.authority} answered HTTP 403"), scheme
        assert "covert" not in outcome
    assert partner.requests == []


def test_credentials_are_decoded_and_never_shown(start_gateway, start_http_server):
    proxy, partner = start_http_server(reply=(407, b"wrong: covert")), start_http_server()
    authority = f"127.0.0.1:{proxy.server_port}"
    gateway = start_gateway(f'egress_proxy = "http://a%5Cb:covert%40%2541@{authority}"')
    gateway.put_partner(url=partner.url)
    assert gateway.run_delivery().startswith(f"FAILED egress_proxy {authority} answered HTTP 407")
    credentials = proxy.requests[0]["headers"]["Proxy-Authorization"].removeprefix("Basic ")
    assert base64.b64decode(credentials) == b"a\\b:covert@%41"
    assert "covert" not in gateway.read_log() + str(gateway.api.call("GET", "tasks"))


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "the credentials"), (407, "the credentials"), (403, "that the proxy allows")]
)
def test_proxy_error_names_the_target_port_and_the_fix(start_gateway, start_http_server, status, advice):
    proxy, partner = start_http_server(reply=(status, b"")), start_http_server()
    gateway = start_gateway(f'egress_proxy = "http://127.0.0.1:{proxy.server_port}"')
    for scheme in ("http", "ftp", "sftp"):
        gateway.put_partner(url=partner.url.replace("http", scheme))
        expected = f"HTTP {status} to CONNECT 127.0.0.1:{partner.server_port}; check {advice}"
        assert expected in gateway.run_delivery(), scheme


def test_ipv6_address_is_requested_after_ipv4(start_gateway, start_http_server, dns_record):
    proxy = start_http_server(reply=(503, b""))
    dns_record.write_text("::1 127.0.0.1")
    setting = f'egress_proxy = "http://127.0.0.1:{proxy.server_port}"\nallow_networks = ["::1"]'
    gateway = start_gateway(setting)
    gateway.put_partner(url=proxy.url)
    assert "answered HTTP 503" in gateway.run_delivery()
    expected_targets = [f"{host}:{proxy.server_port}" for host in ("127.0.0.1", "[::1]")]
    assert [request["path"] for request in proxy.requests] == expected_targets


def test_unreachable_proxy_is_named_and_not_bypassed(start_gateway, start_http_server, resources):
    closed_socket = resources.enter_context(socket.socket())
    closed_socket.bind(("127.0.0.1", 0))
    authority = f"127.0.0.1:{closed_socket.getsockname()[1]}"
    gateway, partner = start_gateway(f'egress_proxy = "http://a:covert@{authority}"'), start_http_server()
    gateway.put_partner(url=partner.url)
    outcome = gateway.run_delivery()
    assert outcome.startswith(f"FAILED no tunnel through egress_proxy {authority}")
    assert "covert" not in outcome
    assert partner.requests == []


@pytest.mark.parametrize(
    "value",
    [
        '""',
        '"a:covert@127.0.0.1:1"',
        '"http://a:covert@127.0.0.1"',
        '"socks5://a:covert@127.0.0.1:1"',
        '"http://a:1/covert@127.0.0.1:1"',
        '{ except = ["example"] }',
        '{ url = "http://a:covert@127.0.0.1:1", except = ["*.example"] }',
        '{ url = "http://a:covert@127.0.0.1:1", except = ["127.0.0.0/33"] }',
        '{ url = "http://a:covert@127.0.0.1:1", except = [""] }',
    ],
)
def test_invalid_setting_stops_the_start(tmp_path, value):
    (tmp_path / "waybill.toml").write_text(f"egress_proxy = {value}")
    command = [PROGRAM, "serve", "--config", "waybill.toml", "--listen", "127.0.0.1:0"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert re.search("egress_proxy.* must be", result.stderr)
    assert "covert" not in result.stdout + result.stderr
