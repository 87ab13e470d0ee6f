"""Internationalized URLs, and changes of DNS records."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import time

import pytest

pytest_plugins = ["network_fixtures"]


def test_non_ascii_urls_are_encoded(start_gateway, start_http_server, create_certificate):
    certificate = create_certificate("partner", "xn--bcher-kva.localhost")
    gateway, partner = (
        start_gateway(LC_ALL="C"),
        start_http_server(certificate, (200, b'{"access_token": "t"}')),
    )
    url = f"https://Bücher.localhost:{partner.server_port}/ü%2F%C3%BC?q=ü&r=%C3%BC+%26"
    auth = {"type": "oauth2", "token_url": url, "client_id": "a", "client_secret": "b"}
    gateway.put_partner(url=url, auth=auth, tls={"ca": certificate.read_text()})
    assert gateway.run_delivery() == "DONE HTTP 200"
    expected = (f"xn--bcher-kva.localhost:{partner.server_port}", "/%c3%bc%2F%C3%BC?q=%c3%bc&r=%C3%BC+%26")
    assert [(request["headers"]["Host"], request["path"]) for request in partner.requests] == [expected] * 2

    with pytest.raises(RuntimeError, match="internationalized domain name"):
        gateway.put_partner(url=f"http://{'ü' * 70}.localhost/")
    # Full-width digits convert to an address literal.
    with pytest.raises(RuntimeError, match="--allow-network"):
        gateway.put_partner(url="http://１２７.０.０.２/")


def test_busy_connection_is_replaced_after_its_maximum_age(start_gateway, start_http_server, dns_record):
    gateway, partner = start_gateway("connection_max_age_ms = 1000"), start_http_server()
    gateway.put_partner(url=partner.url)
    assert gateway.run_delivery() == "DONE HTTP 200"
    dns_record.write_text("127.0.0.2")
    # Less than libcurl's default DNS cache timeout.
    deadline = time.monotonic() + 45
    while (outcome := gateway.run_delivery()) == "DONE HTTP 200":
        assert time.monotonic() < deadline
    assert outcome.startswith("FAILED the host resolves to 127.0.0.2")
