"""The checks of a sign-in, and the life of a session, through the API."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import hashlib
import secrets
import socket
import ssl
import subprocess
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from fake_provider import OTHER_KEY, FakeProvider, encode_base64url
from installation import IS_KAFKA, TIMEOUT_SECONDS, Installation, find_files_with, run_waybill, wait_until

SETTINGS = """
[oidc]
issuer = "{issuer}"
client_id = "waybill"
client_secret = "client-secret"
redirect_url = "https://waybill.example/"
groups_claim = "realm.groups"

[oidc.groups]
operations = {{ default = "operator", sales = "viewer" }}
"/audit team" = {{ sales = ["auditor", "viewer"] }}
future = {{ absent = "admin" }}
"""
HTTP = httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS)


def send_request(node, method, path, token="none", body=None):
    return HTTP.request(
        method, f"{node.url}/v1/{path}", headers={"Authorization": f"Bearer {token}"}, json=body
    )


def check_problem(response, status, text):
    assert response.status_code == status and text in response.json()["detail"], response.text


class Person:
    """On Kafka, starts each sign-in on one node and finishes it on the other."""

    def __init__(self, nodes, provider):
        self.nodes, self.provider, self.subject = nodes, provider, secrets.token_hex(4)
        self.name = f"{self.subject}@example.com"

    def try_sign_in(self, groups=("operations",), fields=None, **claims):
        started = send_request(self.nodes[0], "POST", "sign-on/start").json()
        self.query = dict(parse_qsl(urlsplit(started["url"]).query))
        identity = {"sub": self.subject, "email": self.name, "realm": {"groups": groups}}
        self.provider.set_id_token(identity | {"nonce": self.query["nonce"]} | claims)
        body = {"ticket": started["ticket"], "state": self.query["state"], "code": "a&b"} | (fields or {})
        return send_request(self.nodes[-1], "POST", "sign-on/finish", body=body)

    def sign_in(self, *arguments, **claims):
        response = self.try_sign_in(*arguments, **claims)
        assert (response.status_code, response.headers.get("Cache-Control")) == (200, "no-store"), (
            response.text
        )
        return response.json()["token"]

    def get_roles(self, token):
        """None if the token is rejected. Every node must agree."""
        results = [send_request(node, "GET", "me", token) for node in self.nodes]
        assert {result.status_code for result in results} in ({200}, {401})
        assert results[0].json() == results[-1].json()
        return results[0].json().get("roles")


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as provider:
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def nodes(provider):
    server = Installation()
    with (server.directory / "waybill.toml").open("a") as file:
        file.write(SETTINGS.format(issuer=provider.issuer))
    with server:
        server.call("PUT", "domains/sales", {})
        if not IS_KAFKA:
            yield [server]
            return
        with server.make_second_node() as second:
            yield [server, second]


@pytest.fixture
def person(nodes, provider):
    provider.reset()
    return Person(nodes, provider)


def test_flow_uses_pkce_and_new_random_values(person, provider):
    person.sign_in()
    query, form = person.query, provider.token_request
    assert query["code_challenge"] == encode_base64url(
        hashlib.sha256(form["code_verifier"].encode()).digest()
    )
    assert (query["tenant"], query["scope"], form["code"]) == ("1", "openid profile email", "a&b")
    assert form["authorization"].startswith("Basic ") and "client_secret" not in form
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    person.sign_in()
    assert provider.token_request["client_secret"] == "client-secret"
    assert all(person.query[name] != query[name] for name in ("state", "nonce", "code_challenge"))


def test_each_sign_in_sets_the_roles_of_all_sessions(person):
    first = person.sign_in(["operations", "/audit team", "future", "unmapped"])
    assert person.get_roles(first) == {"default": "operator", "sales": ["viewer", "auditor"]}
    second = person.sign_in("/audit team")
    assert person.get_roles(first) == person.get_roles(second) == {"sales": ["viewer", "auditor"]}
    check_problem(person.try_sign_in(["unmapped"]), 403, 'the claim "realm.groups" has unmapped')
    assert person.get_roles(first) is None and person.get_roles(second) is None


@pytest.mark.parametrize("groups", [[], ["future"]])
def test_person_without_a_role_is_not_stored(person, nodes, groups):
    check_problem(person.try_sign_in(groups), 403, "existing domain")
    assert send_request(nodes[0], "GET", f"users/{person.name}", nodes[0].token).status_code == 404


def test_trail_and_history_name_the_person(person, nodes):
    token = person.sign_in()
    task = send_request(nodes[0], "POST", "tasks", token, {"service": "report"}).json()["id"]
    assert nodes[0].call("GET", f"tasks/{task}/events")["events"][0]["by"] == person.name
    assert send_request(nodes[-1], "POST", "sign-out", token).status_code == 204
    changes = nodes[0].call("GET", f"audit?by={person.name}")["changes"]
    assert [(change["verb"], len(change["after"]["sessions"])) for change in changes] == [
        ("sign_out", 0),
        ("sign_in", 1),
    ]
    assert changes[0]["after"]["subject"] == person.subject
    assert hashlib.sha256(token.encode()).hexdigest() not in str(changes)
    assert find_files_with(nodes[0].directory, token) == []


def test_sign_out_ends_one_session_and_revoke_ends_all(person, nodes):
    tokens = [person.sign_in() for _ in range(3)]
    send_request(nodes[0], "POST", "sign-out", tokens[0])
    assert [bool(person.get_roles(token)) for token in tokens] == [False, True, True]
    nodes[0].call("POST", f"users/{person.name}/revoke")
    assert not any(map(person.get_roles, tokens))


def test_sign_out_closes_an_event_stream(person, nodes):
    token = person.sign_in()
    with HTTP.stream(
        "GET", f"{nodes[0].url}/v1/events", headers={"Authorization": f"Bearer {token}"}
    ) as stream:
        assert stream.status_code == 200
        send_request(nodes[-1], "POST", "sign-out", token)
        with pytest.raises(httpx.RemoteProtocolError):
            stream.read()


def test_eleventh_session_ends_the_first(person):
    tokens = [person.sign_in() for _ in range(11)]
    assert [bool(person.get_roles(token)) for token in tokens] == [False] + [True] * 10


def test_token_cannot_be_signed_out(nodes):
    user_token = nodes[0].call("PUT", "users/program", {"roles": {"default": "viewer"}})["token"]
    for token in (nodes[0].token, user_token):
        check_problem(send_request(nodes[0], "POST", "sign-out", token), 409, "only a session")
        assert send_request(nodes[0], "GET", "me", token).status_code == 200


def test_name_belongs_to_one_identity(person, nodes):
    nodes[0].call("PUT", f"users/{person.name}", {"roles": {"default": "admin"}})
    check_problem(person.try_sign_in(), 409, "belongs to a user with a token")
    send_request(nodes[0], "DELETE", f"users/{person.name}", nodes[0].token)
    token = person.sign_in()
    check_problem(person.try_sign_in(sub="another"), 409, "belongs to another OpenID account")
    check_problem(person.try_sign_in([], sub="another"), 409, "belongs to another OpenID account")
    for method, suffix, body in [("PUT", "", {"roles": {"default": "admin"}}), ("POST", "/rotate", {})]:
        response = send_request(nodes[0], method, f"users/{person.name}{suffix}", nodes[0].token, body)
        check_problem(response, 409, "signs in through")
    assert person.get_roles(token)["default"] == "operator"


@pytest.mark.parametrize(
    ("claims", "status", "text"),
    [
        ({"iss": "https://other.example"}, 403, "iss is not"),
        ({"aud": "other"}, 403, "aud lacks"),
        ({"aud": ["other", "waybill"], "azp": "other"}, 403, "azp is not"),
        ({"nonce": "other"}, 403, "nonce is not"),
        ({"nonce": None}, 403, "nonce is not"),
        ({"exp": 1_000_000_000}, 403, "exp is in the past"),
        ({"exp": None}, 403, "exp "),
        ({"nbf": 100_000_000_000}, 403, "nbf is in the future"),
        ({"sub": ""}, 403, "sub "),
        ({"email": None}, 403, 'no claim "email"'),
        ({"email_verified": False}, 403, "has not verified"),
        ({"email": "a/b"}, 403, "no slash"),
        ({"email": "admin"}, 409, "reserved"),
        ({"email": "waybill"}, 409, "reserved"),
    ],
)
def test_invalid_claim_is_rejected(person, claims, status, text):
    check_problem(person.try_sign_in(**claims), status, text)


def test_signature_must_be_from_a_published_key(person, provider):
    provider.header = {"alg": "RS256"}
    person.sign_in(aud=["other", "waybill"], azp="waybill")
    for algorithm in ("none", "HS256"):
        provider.header = {"alg": algorithm, "kid": "new"}
        check_problem(person.try_sign_in(), 403, f"alg is {algorithm}")
    provider.header, provider.signing_key = {"alg": "RS256", "kid": "new"}, OTHER_KEY
    check_problem(person.try_sign_in(), 403, "matches no key")
    provider.header["kid"] = "old"
    person.sign_in()
    del provider.responses["/keys"]["keys"][1]
    check_problem(person.try_sign_in(), 403, "matches no key")


@pytest.mark.parametrize("field", ["state", "ticket", "iss"])
def test_changed_redirect_does_not_reach_the_provider(person, provider, field):
    check_problem(person.try_sign_in(fields={field: "AAAA"}), 400, f"{field} is ")
    assert provider.token_request == {}


def test_user_info_must_have_the_same_subject(person, provider):
    provider.metadata["userinfo_endpoint"] = f"{provider.issuer}/me"
    provider.responses["/me"] = {"sub": person.subject, "realm": {"groups": ["operations"]}}
    person.sign_in(realm=None)
    provider.responses["/me"]["sub"] = "another"
    check_problem(person.try_sign_in(realm=None), 403, "another sub")


def test_provider_fault_is_named(person, provider, nodes):
    provider.responses["/keys"] = b"<html>"
    check_problem(person.try_sign_in(), 503, "/keys answered HTTP 200: no usable JSON")
    provider.responses["/keys"] = b" " * (2**20 + 1)
    check_problem(person.try_sign_in(), 503, "larger than 1 MiB")
    provider.metadata["token_endpoint"] = "ftp://127.0.0.1/token"
    check_problem(person.try_sign_in(), 503, "token_endpoint must be an https URL")
    provider.metadata["issuer"] += "/"
    check_problem(send_request(nodes[0], "POST", "sign-on/start"), 503, "oidc.issuer is")


def test_body_without_a_token_is_limited_in_size_and_time(nodes):
    assert send_request(nodes[0], "POST", "sign-on/finish", body="x" * 2**14).status_code == 413
    with socket.create_connection(("127.0.0.1", nodes[0].port)) as connection:
        connection.sendall(b"POST /v1/sign-on/finish HTTP/1.1\r\nHost: a\r\nContent-Length: 16000\r\n\r\n")
        wait_until(lambda: is_send_rejected(connection), 0.2)


def is_send_rejected(connection):
    try:
        connection.sendall(b" ")
    except OSError:
        return True
    return False


def test_session_outlasts_a_restart_and_then_expires(provider):
    provider.reset()
    server = Installation()
    config = server.directory / "waybill.toml"
    config.write_text(config.read_text() + SETTINGS.format(issuer=provider.issuer))
    with server:
        person = Person([server], provider)
        long_token = person.sign_in()
        server.kill()
        for views in server.directory.glob("waybill-data/views*"):
            views.unlink()
        config.write_text(config.read_text().replace("[oidc]", "[oidc]\nsession_ms = 1000"))
        server.start()
        short_token = person.sign_in()
        wait_until(lambda: person.get_roles(short_token) is None)
        check_problem(send_request(server, "GET", "tasks", short_token), 401, "the session expired at")
        assert person.get_roles(long_token) == {"default": "operator"}


def test_public_client_trusts_an_https_provider_only_with_ca(tmp_path):
    certificate, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    options = "-x509 -newkey rsa:2048 -noenc -subj /CN=provider -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with FakeProvider(tls) as provider:
        server = Installation(is_kafka=False)
        config = server.directory / "waybill.toml"
        config.write_text(SETTINGS.format(issuer=provider.issuer))
        with server:
            check_problem(send_request(server, "POST", "sign-on/start"), 503, "certificate")
            server.kill()
            config.write_text(
                config.read_text().replace('client_secret = "client-secret"', f'ca = "{certificate}"')
            )
            server.start()
            Person([server], provider).sign_in()
        provider.shutdown()
    assert (provider.token_request["client_id"], provider.token_request["authorization"]) == ("waybill", None)


@pytest.mark.parametrize(
    ("original", "replacement", "text"),
    [
        ("https://waybill", "http://waybill", "line 6: oidc.redirect_url must be an https URL"),
        ('"operator"', '"boss"', "oidc.groups.operations.default"),
        ('"operator"', '"partner"', "cannot be partner"),
        ('{ absent = "admin" }', '"admin"', "must give a role for each domain"),
        ("[oidc]", '[oidc]\nca = "absent.pem"', "oidc.ca names no readable file"),
    ],
)
def test_invalid_setting_stops_the_start(tmp_path, original, replacement, text):
    (tmp_path / "waybill.toml").write_text(
        SETTINGS.format(issuer="http://127.0.0.1:1").replace(original, replacement)
    )
    result = run_waybill("serve", "--config", "waybill.toml", "--listen", "127.0.0.1:0", directory=tmp_path)
    assert result.returncode == 1 and text in result.stderr
