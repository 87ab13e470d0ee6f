"""The form and the TLS trust of OAuth token requests."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import shutil
import subprocess
from urllib.parse import parse_qsl

pytest_plugins = ["network_fixtures"]

TOKEN_REPLY = (200, b'{"access_token": "token"}')


def build_auth(token_url, **fields):
    return {"type": "oauth2", "token_url": token_url, "client_id": "us", "client_secret": "s&=+ü"} | fields


def test_parameters_and_client_credentials_are_form_fields(start_gateway, start_http_server):
    gateway, partner, issuer = start_gateway(), start_http_server(), start_http_server(reply=TOKEN_REPLY)
    parameters = {"audience": "https://api/?a=1&scope=admin", "a b&": ""}
    expected_form = {"grant_type": "client_credentials"} | parameters
    for method, fields in ("basic", {}), ("body", {"client_id": "us", "client_secret": "s&=+ü"}):
        auth = build_auth(issuer.url, parameters=parameters, client_authentication=method)
        gateway.put_partner(url=partner.url, auth=auth)
        assert gateway.run_delivery() == "DONE HTTP 200"
        request = issuer.requests[-1]
        assert dict(parse_qsl(request["body"], keep_blank_values=True)) == expected_form | fields
        assert ("Authorization" in request["headers"]) == (method == "basic")
        assert partner.requests[-1]["headers"]["Authorization"] == "Bearer token"


def test_parameter_echoed_by_the_token_endpoint_is_not_shown(start_gateway, start_http_server):
    gateway, issuer = start_gateway(), start_http_server(reply=(400, b'{"error": "covert"}'))
    gateway.put_partner(url=issuer.url, auth=build_auth(issuer.url, parameters={"assertion": "covert"}))
    assert gateway.run_delivery() == "FAILED no OAuth token: token_url answered HTTP 400"
    assert "covert" not in gateway.read_log() + str(gateway.api.call("GET", "partners"))


def test_only_the_token_endpoint_adds_system_trust_to_tls_ca(
    start_gateway, start_http_server, create_certificate, fake_network
):
    certificates = {name: create_certificate(name) for name in ("public", "private", "other")}
    shutil.copy(certificates["public"], fake_network / "certs/ca-certificates.crt")
    subprocess.run(["openssl", "rehash", fake_network / "certs"], check=True)
    gateway = start_gateway()
    for partner_ca, issuer_ca, trusted_cas, expected_outcome in [
        ("public", "public", [], "DONE"),
        ("private", "public", ["private"], "DONE"),
        ("private", "other", ["private", "other"], "DONE"),
        ("public", "private", ["public", "private"], "DONE"),
        ("public", "private", ["private"], "FAILED SSL certificate problem"),
        ("private", "other", ["private"], "FAILED no OAuth token: SSL certificate problem"),
    ]:
        bundle = "".join(certificates[name].read_text() for name in trusted_cas)
        gateway.put_partner(
            url=start_http_server(certificates[partner_ca]).url,
            auth=build_auth(start_http_server(certificates[issuer_ca], TOKEN_REPLY).url),
            tls={"ca": bundle} if bundle else None,
        )
        assert gateway.run_delivery().startswith(expected_outcome), (partner_ca, issuer_ca, trusted_cas)
