"""A partner's AS2 settings, rollovers and expiry alerts."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import re
import subprocess

import pytest
from as2_fixtures import ACME, DOCUMENT, STRANGER, WAYBILL
from as2_peers import Identity
from installation import find_files_with
from local_server import PROGRAM
from pyas2_partner import parse_mdn, post


def run_command(gateway, directory, *arguments):
    command = [PROGRAM, *arguments, "--domain", gateway.domain]
    return subprocess.check_output(command, cwd=directory, env=gateway.server.environment, text=True)


def test_key_is_never_shown_or_stored_in_clear(server, gateway):
    partner = gateway.put_partner()
    assert partner["credentials"] == ["as2"]
    assert [(each["owner"], each["subject"]) for each in partner["as2"]["certificate_details"]] == [
        ("local", "CN=Our Company"),
        ("partner", "CN=acme"),
    ]
    key_line = WAYBILL.key.splitlines()[15]
    assert key_line not in json.dumps([partner, gateway.call("GET", "audit")])
    assert find_files_with(server.directory / "waybill-data", key_line) == []


def test_shown_settings_can_be_put_again(gateway):
    as2 = gateway.put_partner()["as2"]
    assert gateway.call("PUT", "partners/acme", {"url": gateway.partner_url, "as2": as2})["as2"] == as2
    assert gateway.call("PATCH", "partners/acme", {"as2": {"compress": True}})["as2"] == as2 | {
        "compress": True
    }
    assert gateway.deliver()["status"] == "DONE"
    assert gateway.call("PUT", "partners/acme", {"url": gateway.partner_url})["credentials"] == []


@pytest.mark.parametrize(
    ("as2", "error"),
    [
        ({"local_id": "a\r\nb"}, "as2.local_id must be 1 to 128 printable ASCII characters"),
        ({"partner_id": "x" * 129}, "as2.partner_id must be 1 to 128"),
        ({"local_id": " us"}, "as2.local_id must not begin or end with a space"),
        ({"partner_id": "acme "}, "as2.partner_id must not begin or end with a space"),
        ({"key": None}, "as2.key is required"),
        ({"key": ACME.key}, "as2.key is not the key of as2.certificate"),
        ({"key": WAYBILL.certificate}, "as2.key must be a private key in PEM"),
        ({"certificate": WAYBILL.key}, "as2.certificate must be a certificate in PEM"),
        ({"certificate": None, "key": None}, "as2.certificate is required unless"),
        ({"partner_certificate": None}, "as2.partner_certificate is required unless"),
        ({"partner_certificate": "acme.pem"}, "as2.partner_certificate must be PEM text"),
        (
            {"partner_certificate": ACME.certificate + STRANGER.certificate[:300]},
            "must be a certificate in PEM",
        ),
        ({"partner_certificate": ACME.certificate * 3}, "must have one or two certificates"),
        ({"mdn": "async", "mdn_url": None}, "as2.mdn_url is required"),
        ({"mdn_url": "sftp://example.com/"}, "as2.mdn_url must be http or https"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_settings_are_rejected(gateway, as2, error):
    with pytest.raises(RuntimeError, match=re.escape(error)):
        gateway.put_partner(**as2)


def test_as2_needs_an_http_url(gateway):
    with pytest.raises(RuntimeError, match="as2 is only for an http or https url"):
        gateway.put_partner({"url": "ftp://127.0.0.1/"})


def test_both_of_our_certificates_decrypt_during_a_rollover(gateway, acme):
    renewed = Identity(WAYBILL.name)
    gateway.put_partner()
    gateway.put_partner(certificate=[WAYBILL.certificate, renewed.certificate], key=renewed.key)
    assert gateway.deliver()["status"] == "DONE"
    for acme.waybill in (WAYBILL, renewed):
        message, request = acme.build_message(DOCUMENT, mdn_digest_alg=None)
        assert parse_mdn(post(gateway.as2_url, request), message) == ("processed", None)
    gateway.put_partner(certificate=renewed.certificate, key=None)
    assert gateway.deliver()["status"] == "DONE"


def test_both_of_the_partners_certificates_verify_during_a_rollover(gateway, acme):
    renewed = Identity(ACME.name)
    gateway.put_partner(partner_certificate=ACME.certificate + renewed.certificate)
    for acme.signing_identity in (ACME, renewed):
        assert gateway.deliver()["status"] == "DONE"
        message, request = acme.build_message(DOCUMENT)
        assert parse_mdn(post(gateway.as2_url, request), message) == ("processed", None)


@pytest.mark.parametrize("days", [(-400, -1), (1, 400)], ids=["expired", "not_yet_valid"])
def test_first_valid_certificate_is_used(gateway, days):
    invalid = Identity("invalid", *days)
    gateway.put_partner(
        certificate=[invalid.certificate, WAYBILL.certificate],
        key=[invalid.key, WAYBILL.key],
        partner_certificate=[invalid.certificate, ACME.certificate],
    )
    assert gateway.deliver()["status"] == "DONE"


def test_certificate_that_expires_within_30_days_raises_one_alert(gateway):
    gateway.call("PUT", "services/alerts", {"subscriptions": [{"type": "waybill.certificate.expiring"}]})
    gateway.put_partner(partner_certificate=[ACME.certificate, Identity("later", last_day=31).certificate])
    certificates = [ACME.certificate, Identity("soon", last_day=29).certificate]
    for _ in range(2):
        gateway.put_partner(partner_certificate=certificates)
        assert gateway.deliver()["status"] == "DONE"
    claim = {"worker": "w", "services": ["alerts"], "max": 10, "wait_ms": 60_000}
    [attempt] = gateway.call("POST", "claims", claim)["attempts"]
    [alert] = attempt["input"]["alerts"]
    assert alert["partner"] == "acme"
    assert re.fullmatch(r"as2.partner_certificate expires at \S+: CN=soon", alert["reason"])


def test_command_line_reads_files_as_windows_saves_them(gateway, acme, tmp_path):
    for name, pem in {
        "us.pem": WAYBILL.certificate,
        "us.key": WAYBILL.key,
        "acme.pem": ACME.certificate,
    }.items():
        (tmp_path / name).write_text(pem.strip(), "utf-8-sig", newline="\r\n")
    options = ["--as2-local-id", WAYBILL.name, "--as2-partner-id", "acme", "--as2-certificate", "us.pem"]
    options += ["--as2-key", "us.key", "--as2-partner-certificate", "acme.pem"]
    run_command(gateway, tmp_path, "partner", "add", "acme", acme.url, *options)
    run_command(gateway, tmp_path, "partner", "set", "acme", "--as2-compress", "true")
    run_command(gateway, tmp_path, "partner", "set", "acme", "--rate", "10/s")
    assert gateway.deliver()["status"] == "DONE"
    assert acme.wait_for_message().message.compressed
    shown = run_command(gateway, tmp_path, "partner", "show", "acme")
    assert re.search(r"^as2.partner_certificate +CN=acme\n +valid from \S+ to \S+\n +SHA-256 \w", shown, re.M)
    assert "BEGIN CERTIFICATE" not in shown


@pytest.mark.parametrize(
    ("option", "openssl_arguments", "expected_error"),
    [
        ("--as2-certificate", "x509 -in us.pem -outform der", "openssl x509 -inform der"),
        ("--as2-key", "pkey -in us.pem -outform der", "openssl pkey -inform der"),
        ("--as2-key", "pkcs12 -export -in us.pem -passout pass:secret", "openssl pkcs12 -nodes"),
        ("--as2-key", "pkey -in us.pem -aes256 -passout pass:secret", "is encrypted; remove its passphrase"),
        ("--as2-partner-certificate", "crl2pkcs7 -nocrl -certfile us.pem", "openssl pkcs7 -print_certs"),
    ],
)
def test_error_names_the_conversion_command(
    gateway, tmp_path, capfd, option, openssl_arguments, expected_error
):
    gateway.put_partner()
    (tmp_path / "us.pem").write_text(WAYBILL.key + WAYBILL.certificate)
    subprocess.run(["openssl", *openssl_arguments.split(), "-out", "converted"], cwd=tmp_path, check=True)
    with pytest.raises(subprocess.CalledProcessError):
        run_command(gateway, tmp_path, "partner", "set", "acme", option, "converted")
    assert expected_error in capfd.readouterr().err


def test_key_file_may_have_the_at_prefix(gateway, acme, tmp_path):
    gateway.put_partner()
    (tmp_path / "us.key").write_text(WAYBILL.key)
    run_command(gateway, tmp_path, "partner", "set", "acme", "--as2-key", "@us.key")
    assert gateway.deliver()["status"] == "DONE"


def test_apply_takes_the_key_from_the_environment(gateway, acme, tmp_path, monkeypatch):
    monkeypatch.setitem(gateway.server.environment, "AS2_KEY", WAYBILL.key)
    (tmp_path / "setup.toml").write_text(f"""
[partners.acme]
url = "{acme.url}"
[partners.acme.as2]
local_id = "{WAYBILL.name}"
partner_id = "acme"
certificate = '''{WAYBILL.certificate}'''
key = {{ from_env = "AS2_KEY" }}
partner_certificate = '''{ACME.certificate}'''
""")
    assert run_command(gateway, tmp_path, "apply", "setup.toml").split() == ["create", "partners.acme"]
    assert run_command(gateway, tmp_path, "apply", "setup.toml").startswith(
        "keep    partners.acme (and set its"
    )
    assert gateway.deliver()["status"] == "DONE"
