"""Messages to and from phase2."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import copy
import itertools
import random
import secrets

import pytest
from as2_fixtures import ACME, DOCUMENT, STRANGER, WAYBILL, Gateway, get_outcome
from as2_peers import run_phase2

#: phase2 does not remove the quotes of an id.
LOCAL_ID = "waybill"


@pytest.fixture(scope="module")
def phase2():
    identity = copy.copy(WAYBILL)
    identity.name = LOCAL_ID
    with run_phase2(ACME, identity, "-XX:TieredStopAtLevel=1") as peer:
        yield peer


@pytest.fixture
def gateway(server, phase2):
    return Gateway(server, phase2.url)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "order.edi"
    path.write_bytes(DOCUMENT)
    return path


@pytest.mark.parametrize(
    ("sign", "encrypt", "compress", "mdn"), list(itertools.product(*[[True, False]] * 3, ["sync", "async"]))
)
def test_phase2_receives_each_mix_of_layers(gateway, phase2, sign, encrypt, compress, mdn):
    local_id = LOCAL_ID if sign or encrypt or compress else "unsecured"
    gateway.put_partner(local_id=local_id, sign=sign, encrypt=encrypt, compress=compress, mdn=mdn)
    name = secrets.token_hex(4)
    task = gateway.deliver(DOCUMENT, name)
    assert get_outcome(task) == ("DONE", "MDN: processed")
    assert task["output"]["mic"]
    assert (phase2.inbox / name).read_bytes() == DOCUMENT


def test_phase2_receives_a_large_document(gateway, phase2):
    gateway.put_partner(local_id=LOCAL_ID, compress=True)
    content = random.randbytes(700_000)
    assert gateway.deliver(content, "large")["status"] == "DONE"
    assert (phase2.inbox / "large").read_bytes() == content


def test_phase2_rejects_a_wrong_signer(gateway):
    gateway.put_partner(local_id=LOCAL_ID, certificate=STRANGER.certificate, key=STRANGER.key)
    task = gateway.deliver()
    assert task["status"] == "FAILED"
    assert task["transport_message"].lower().startswith("mdn: processed/error: integrity-check-failed")


# With before_signing and no signature, phase2 expects the MIC of the compressed bytes, unlike RFC 5402.
@pytest.mark.parametrize("cipher", ["aes256-cbc", None])
@pytest.mark.parametrize(
    ("digest", "compress"),
    [*itertools.product(["sha-256", None], [None, "after_signing"]), ("sha-256", "before_signing")],
)
def test_phase2_sends_each_mix_of_layers(gateway, phase2, file, digest, cipher, compress):
    gateway.put_partner(local_id=LOCAL_ID, require_signature=False, require_encryption=False)
    assert phase2.send(gateway.as2_url, file, digest=digest, cipher=cipher, compress=compress) == "ok"
    [task] = gateway.list_tasks()
    assert gateway.read_document(task) == DOCUMENT


@pytest.mark.parametrize(
    ("digest", "cipher", "encoding"),
    [
        ("sha-1", "3des", "base64"),
        ("sha-512", "aes128-cbc", "binary"),
        ("rsassa-pss-sha-256", "aes192-cbc", "binary"),
    ],
)
def test_phase2_sends_a_large_document_with_other_algorithms(gateway, phase2, file, digest, cipher, encoding):
    gateway.put_partner(local_id=LOCAL_ID)
    file.write_bytes(random.randbytes(300_000))
    assert phase2.send(gateway.as2_url, file, digest=digest, cipher=cipher, encoding=encoding) == "ok"
    assert gateway.read_document(gateway.list_tasks()[0]) == file.read_bytes()


def test_phase2_gets_an_error_for_a_wrong_signer(gateway, phase2, file):
    gateway.put_partner(local_id=LOCAL_ID, partner_certificate=STRANGER.certificate)
    assert "authentication-failed" in phase2.send(
        gateway.as2_url, file, digest="sha-256", cipher="aes256-cbc"
    )
    assert gateway.list_tasks() == []
