"""Messages from pyas2lib."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import itertools
import random
import secrets

import pytest
from as2_fixtures import DOCUMENT, STRANGER, WAYBILL, Gateway
from installation import TIMEOUT_SECONDS, flip_byte, wait_until
from local_server import LocalServer
from pyas2_partner import Entity, Pyas2Partner, parse_mdn, post
from task_load import Connection

PROCESSED = ("processed", None)


def send(gateway, acme, content=DOCUMENT, **settings):
    message, request = acme.build_message(content, **settings)
    response = post(gateway.as2_url, request)
    assert response.status == 200
    return parse_mdn(response, message)


def assert_rejected(gateway, result, modifier):
    assert result == ("processed/error", modifier)
    assert gateway.list_tasks() == []


@pytest.mark.parametrize(("sign", "encrypt", "compress"), list(itertools.product([True, False], repeat=3)))
def test_each_mix_of_layers_is_stored_unchanged(gateway, acme, sign, encrypt, compress):
    gateway.put_partner(require_signature=False, require_encryption=False)
    assert send(gateway, acme, sign=sign, encrypt=encrypt, compress=compress) == PROCESSED
    [task] = gateway.list_tasks()
    assert gateway.read_document(task) == DOCUMENT
    assert task["attributes"] == {"partner": "acme", "transport": "as2", "file_name": "order.edi"}
    output = gateway.get_task(task["id"])["output"]
    assert (output["signed"], output["encrypted"], output["compressed"]) == (sign, encrypt, compress)


@pytest.mark.parametrize(
    "settings",
    [
        {"digest_alg": "sha1", "enc_alg": "tripledes_192_cbc"},
        {"digest_alg": "sha512", "enc_alg": "aes_128_cbc", "mdn_digest_alg": "sha384"},
        {"mdn_digest_alg": None},
    ],
)
def test_other_algorithms(gateway, acme, settings):
    gateway.put_partner()
    assert send(gateway, acme, **settings) == PROCESSED


@pytest.mark.parametrize("compress", [False, True])
def test_large_document_is_stored_in_chunks(gateway, acme, compress):
    gateway.put_partner()
    content = random.randbytes(600_000) + bytes(3_000_000)
    assert send(gateway, acme, content, compress=compress) == PROCESSED
    assert gateway.read_document(gateway.list_tasks()[0]) == content


def test_repeat_is_acknowledged_again_and_stored_once(gateway, acme):
    gateway.put_partner()
    gateway.call("PUT", "services/import", {"subscriptions": [{"type": "waybill.document.received"}]})
    assert [send(gateway, acme, message_id="same") for _ in range(2)] == [PROCESSED] * 2
    assert send(gateway, acme, b"other", message_id="same") == (
        "processed/error",
        "unexpected-processing-error",
    )
    inbound, job = gateway.list_tasks()
    assert job["service"] == "import"
    [attempt] = gateway.list_attempts(inbound["id"])
    assert attempt["request_headers"]["Message-ID"] == "<same@example.com>"
    assert f"Received-Content-MIC: {attempt['output']['mic']}" in attempt["mdn"]


def test_message_that_asks_for_no_mdn(gateway, acme):
    gateway.put_partner()
    response = post(gateway.as2_url, acme.build_message(DOCUMENT, mdn_mode=None)[1])
    assert (response.status, response.body, len(gateway.list_tasks())) == (200, b"", 1)
    assert post(gateway.as2_url, acme.build_message(DOCUMENT, mdn_mode=None, sign=False)[1]).status == 400


@pytest.mark.parametrize("size", [10, 3_000_000])
def test_unknown_sender_gets_an_error_mdn(gateway, acme, size):
    gateway.put_partner(partner_id="other")
    assert_rejected(gateway, send(gateway, acme, bytes(size), mdn_digest_alg=None), "authentication-failed")


@pytest.mark.parametrize("size", [10, 600_000])
def test_wrong_signer_gets_an_error_mdn(gateway, acme, size):
    gateway.put_partner()
    acme.signing_identity = STRANGER
    assert_rejected(gateway, send(gateway, acme, bytes(size)), "authentication-failed")


def test_modified_document_gets_an_error_mdn(gateway, acme):
    gateway.put_partner(require_encryption=False)
    message, request = acme.build_message(DOCUMENT, encrypt=False)
    request.body = request.body.replace(b"ST*850", b"ST*860")
    assert_rejected(gateway, parse_mdn(post(gateway.as2_url, request), message), "integrity-check-failed")


@pytest.mark.parametrize("layer", ["sign", "encrypt"])
def test_missing_layer_gets_an_error_mdn(gateway, acme, layer):
    gateway.put_partner()
    assert_rejected(gateway, send(gateway, acme, **{layer: False}), "insufficient-message-security")


def test_message_for_another_key_gets_an_error_mdn(gateway, acme):
    gateway.put_partner(certificate=STRANGER.certificate, key=STRANGER.key)
    assert_rejected(gateway, send(gateway, acme, mdn_digest_alg=None), "decryption-failed")


def test_corrupt_key_and_corrupt_padding_get_the_same_error(gateway, acme):
    gateway.put_partner()
    request = acme.build_message(DOCUMENT)[1]
    # The first offset is in the encrypted key, and the second changes the last byte of the padding.
    for offset in (200, len(request.body) - 17):
        corrupt_body = (
            request.body[:offset] + bytes([request.body[offset] ^ 0x80]) + request.body[offset + 1 :]
        )
        response = post(gateway.as2_url, Entity(request.headers, corrupt_body))
        assert b"the message does not decrypt to a MIME entity" in response.body
    assert (
        b"ends before its content" in post(gateway.as2_url, Entity(request.headers, request.body[:-20])).body
    )
    assert (
        b"processed/error" in post(gateway.as2_url, Entity(request.headers, flip_byte(request.body, 0))).body
    )
    assert gateway.list_tasks() == []


def test_request_without_as2_headers_is_a_bad_request(gateway):
    response = post(gateway.as2_url, Entity({}, b"hello"))
    assert response.status == 400
    assert b"the header AS2-From must have" in response.body


def test_asynchronous_mdn_is_retried_and_ignores_the_partners_hold(gateway, acme):
    gateway.put_partner({"ordered": True})
    gateway.call("POST", "partners/acme/hold")
    acme.mdn_statuses = [410]
    message, request = acme.build_message(DOCUMENT, mdn_mode="ASYNC")
    response = post(gateway.as2_url, request)
    assert (response.status, response.body) == (200, b"")
    assert [parse_mdn(acme.mdns.get(timeout=TIMEOUT_SECONDS), message) for _ in range(2)] == [PROCESSED] * 2
    [job] = gateway.list_tasks("service=waybill.mdn")
    job = gateway.wait_for_end(job["id"])
    assert (job["status"], job["retries"]) == ("DONE", 1)


def test_credentials_go_only_to_the_partners_own_server(gateway, acme):
    gateway.put_partner({"auth": {"type": "basic", "username": "us", "password": "secret"}})
    with Pyas2Partner(acme.identity, WAYBILL) as other_server:
        for sender in (acme, other_server):
            post(gateway.as2_url, sender.build_message(DOCUMENT, mdn_mode="ASYNC")[1])
            assert ("Authorization" in sender.mdns.get(timeout=TIMEOUT_SECONDS).headers) == (sender is acme)
        other_server.shutdown()


def test_mdn_url_must_pass_the_address_check(acme):
    """The partner's own listener is on loopback, which this server does not allow."""
    with LocalServer() as server:
        server.call = Connection(server).call
        gateway = Gateway(server, None)
        gateway.put_partner()
        response = post(gateway.as2_url, acme.build_message(DOCUMENT, mdn_mode="ASYNC")[1])
        assert (response.status, gateway.list_tasks()) == (400, [])
        assert b"Receipt-Delivery-Option names 127.0.0.1" in response.body

        headers = {"receipt-delivery-option": f"http://localhost:{acme.server_port}/mdn"}
        post(gateway.as2_url, acme.build_message(DOCUMENT, mdn_mode="ASYNC", headers=headers)[1])
        [job] = gateway.list_tasks("service=waybill.mdn")
        wait_until(lambda: gateway.get_task(job["id"])["retries"])
        assert "--allow-network" in gateway.get_task(job["id"])["transport_message"]
        assert acme.mdns.empty()


def test_rejected_message_causes_no_asynchronous_request(gateway, acme):
    gateway.put_partner()
    acme.signing_identity = STRANGER
    message, request = acme.build_message(DOCUMENT, mdn_mode="ASYNC")
    response = post(gateway.as2_url, request)
    assert response.status == 400
    assert_rejected(gateway, parse_mdn(response, message), "authentication-failed")


def test_user_cannot_post_through_the_mdn_service(gateway, acme):
    job = {"service": "waybill.mdn", "input": {"partner": "acme", "url": f"{acme.url}/mdn", "mdn": "\r\nx"}}
    task = gateway.wait_for_end(gateway.call("POST", "tasks", job)["id"])
    assert (task["status"], task["transport_message"]) == ("FAILED", "the service waybill.mdn is reserved")
    assert acme.mdns.empty()


def test_ids_select_the_domain_only_if_they_are_unambiguous(server, gateway, acme):
    partner_id = secrets.token_hex(4)
    gateway.put_partner(partner_id=partner_id)
    request = acme.build_message(DOCUMENT, headers={"AS2-From": partner_id})[1]
    assert b"; processed\r\n" in post(f"{server.url}/as2", request).body
    other = Gateway(server, acme.url)
    other.put_partner(partner_id=partner_id)
    assert b"the URL needs ?domain=" in post(f"{server.url}/as2", request).body
    assert (len(gateway.list_tasks()), len(other.list_tasks())) == (1, 0)
