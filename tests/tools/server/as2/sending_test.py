"""Deliveries to pyas2lib, with a synchronous MDN."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import itertools
import json
import random
import subprocess

import pytest
from as2_fixtures import ACME, DOCUMENT, STRANGER, Gateway, get_outcome
from installation import find_files_with, wait_until
from pyas2_partner import Entity

RETRY_TWICE = {"retry": {"limit": 2, "wait_ms": 1}}


@pytest.mark.parametrize(("sign", "encrypt", "compress"), list(itertools.product([True, False], repeat=3)))
def test_each_mix_of_layers_is_delivered_unchanged(gateway, acme, sign, encrypt, compress):
    gateway.put_partner(sign=sign, encrypt=encrypt, compress=compress)
    assert get_outcome(gateway.deliver(document_id="order 7.edi")) == ("DONE", "MDN: processed")
    message = acme.wait_for_message().message
    assert (message.signed, message.encrypted, message.compressed) == (sign, encrypt, compress)
    assert message.content == DOCUMENT
    assert message.payload.get_filename() == "order 7.edi"
    assert message.payload.get_content_type() == "application/edi-x12"


@pytest.mark.parametrize(
    ("digest", "cipher"), [("sha1", "3des"), ("sha224", "aes128"), ("sha384", "aes192"), ("sha512", "aes256")]
)
def test_other_algorithms(gateway, acme, digest, cipher):
    gateway.put_partner(digest=digest, cipher=cipher)
    assert gateway.deliver()["status"] == "DONE"
    assert acme.wait_for_message().message.digest_alg == digest


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("size", [0, 256 << 10, (600 << 10) + 1])
def test_sizes_around_a_chunk(gateway, acme, size, compress):
    gateway.put_partner(compress=compress)
    content = random.randbytes(size)
    assert get_outcome(gateway.deliver(content, "größe.bin")) == ("DONE", "MDN: processed")
    message = acme.wait_for_message().message
    assert (message.content, message.payload.get_filename()) == (content, "größe.bin")


def test_wrong_mic_fails_without_a_repeat(gateway, acme):
    gateway.put_partner(RETRY_TWICE)
    acme.modify_message = lambda message: setattr(message, "mic", b"AAAA")
    task = gateway.deliver()
    assert task["status"] == "FAILED"
    assert 'its MIC is "AAAA, sha256", but that of the message is ' in task["transport_message"]
    [attempt] = gateway.list_attempts(task["id"])
    assert (attempt["status_code"], attempt["cause"]) == (200, "uncertain")
    assert "AAAA, sha256" in attempt["mdn"]


def test_missing_mic_fails(gateway, acme):
    gateway.put_partner()
    acme.modify_message = lambda message: setattr(message, "mic", None)
    assert get_outcome(gateway.deliver()) == ("FAILED", "MDN: processed, but it has no Received-Content-MIC")


def test_mdn_for_another_message_fails(gateway, acme):
    gateway.put_partner()
    acme.modify_message = lambda message: setattr(message, "message_id", "other@example.com")
    task = gateway.deliver()
    assert task["status"] == "FAILED"
    assert 'its Original-Message-ID is "<other@example.com>"' in task["transport_message"]


def test_wrong_signer_fails(gateway, acme):
    gateway.put_partner(RETRY_TWICE)
    acme.signing_identity = STRANGER
    task = gateway.deliver()
    assert (task["status"], task["retries"], task["output"]["signed"]) == ("FAILED", 0, False)
    assert "does not verify with as2.partner_certificate" in task["transport_message"]
    assert "CN=stranger" in task["transport_message"]


def test_modified_mdn_fails(gateway, acme):
    gateway.put_partner()
    acme.make_response = lambda received: Entity(
        received.mdn.headers, received.mdn.body.replace(b"pyAS2", b"pyAS3")
    )
    assert get_outcome(gateway.deliver()) == (
        "FAILED",
        "MDN: processed, but the content differs from what was signed",
    )


@pytest.mark.parametrize(("signed_mdn", "status"), [(True, "FAILED"), (False, "DONE")])
def test_unsigned_mdn_counts_only_if_allowed(gateway, acme, signed_mdn, status):
    gateway.put_partner(signed_mdn=signed_mdn)
    acme.modify_message = lambda message: message.payload.__delitem__("disposition-notification-options")
    assert gateway.deliver()["status"] == status


def test_error_in_a_200_is_retried_with_the_same_message_id(gateway, acme):
    gateway.put_partner(RETRY_TWICE, partner_certificate=[STRANGER.certificate, ACME.certificate])
    task = gateway.deliver()
    assert task["status"] == "FAILED"
    assert task["transport_message"].startswith("MDN: processed/Error: decryption-failed")
    assert [attempt["status_code"] for attempt in gateway.list_attempts(task["id"])] == [200] * 3
    message_ids = {acme.wait_for_message().headers["Message-ID"] for _ in range(3)}
    assert message_ids == {f"<waybill-{task['id']}@Our-Company>"}


@pytest.mark.parametrize(
    ("mdn", "outcome"),
    [("sync", ("FAILED", "HTTP 200, but the reply is not an MDN")), ("none", ("DONE", "HTTP 200"))],
)
def test_200_without_an_mdn(gateway, acme, mdn, outcome):
    gateway.put_partner(mdn=mdn)
    acme.make_response = lambda _: Entity({"Content-Type": "text/html"}, b"<p>OK</p>")
    assert get_outcome(gateway.deliver()) == outcome
    assert ("Disposition-Notification-To" in acme.wait_for_message().headers) == (mdn == "sync")


def test_http_error_fails_despite_a_right_mdn(gateway, acme):
    gateway.put_partner()
    acme.make_response = lambda received: Entity(received.mdn.headers, received.mdn.body, 503)
    assert get_outcome(gateway.deliver()) == ("FAILED", "HTTP 503; MDN: processed")


def test_delivery_sets_the_subject_but_no_as2_header(gateway, acme):
    gateway.put_partner()
    assert gateway.deliver(headers={"Subject": "Orders", "AS2-From": "bank"})["status"] == "DONE"
    headers = acme.wait_for_message().headers
    assert (headers.get_all("Subject"), headers.get_all("AS2-From")) == (["Orders"], ['"Our Company"'])


def test_exported_mdn_verifies_with_openssl_until_it_is_erased(server, acme, tmp_path):
    gateway = Gateway(server, acme.url)
    gateway.put_partner()
    task = gateway.deliver()
    mic = acme.wait_for_message().message.mic.decode()
    assert task["output"]["mic"] == f"{mic}, sha256"

    bundle = server.export("--task", task["id"])
    server.read_tool_output("verify", bundle)
    directory = bundle / "tasks" / task["id"]
    assert (directory / "mdn-1.eml").read_bytes() == gateway.list_attempts(task["id"])[0]["mdn"].encode()
    [attempt] = json.loads((directory / "partner.json").read_text())["attempts"]
    (tmp_path / "acme.pem").write_text(attempt["settings"]["as2"]["partner_certificate"][0])
    command = ["openssl", "cms", "-verify", "-noverify", "-nointern", "-certfile", tmp_path / "acme.pem"]
    assert mic in subprocess.check_output([*command, "-in", directory / "mdn-1.eml"], text=True)

    assert find_files_with(server.directory / "waybill-data", mic)
    gateway.call("POST", "tasks/erase", {"filter": {"partner": "acme"}})
    assert "mdn" not in gateway.list_attempts(task["id"])[0]
    wait_until(lambda: not find_files_with(server.directory / "waybill-data", mic))
