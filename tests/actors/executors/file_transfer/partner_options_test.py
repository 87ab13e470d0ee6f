"""How `waybill partner` reports incomplete or unusable credentials."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import subprocess

import asyncssh
import pytest
from local_server import PROGRAM, LocalServer
from partner_servers import ALLOW_LOOPBACK


@pytest.fixture(scope="module")
def run_cli(tmp_path_factory):
    """Runs `waybill partner` in a directory with sample key files. The SFTP partner `bank` exists."""
    directory = tmp_path_factory.mktemp("keys")
    key = asyncssh.generate_private_key("ssh-ed25519")
    key.write_private_key(directory / "key")
    key.write_public_key(directory / "key.pub")
    (directory / "empty").write_text("\n")
    (directory / "notes").write_text("# host:22 SSH-2.0-OpenSSH\n")

    with LocalServer(*ALLOW_LOOPBACK) as server:

        def run_command(arguments):
            command = [PROGRAM, "partner", *arguments.split(" ")]
            result = subprocess.run(
                command, cwd=directory, env=server.environment, capture_output=True, text=True, check=False
            )
            return result.returncode, result.stderr

        assert run_command("add bank sftp://127.0.0.1:1/ --user us --ssh-key key") == (0, "")
        yield run_command


@pytest.mark.parametrize(
    ("options", "missing_options"),
    [
        ("--password secret", "--user"),
        ("--user us", "--password"),
        ("--user us --passphrase secret", "--ssh-key"),
        ("--client-authentication body", "--token-url, --client-id, --client-secret"),
    ],
)
def test_partial_auth_is_rejected(run_cli, options, missing_options):
    exit_code, error = run_cli(f"set bank {options}")
    assert exit_code == 2
    assert f"missing {missing_options}: auth is replaced as a whole" in error


def test_replacing_sftp_auth_without_a_key_prints_a_warning(run_cli):
    assert run_cli("set bank --user us --password secret --ssh-key key") == (0, "")
    exit_code, error = run_cli("set bank --user us --password secret")
    assert exit_code == 0
    assert "now has no SSH key" in error


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ("--user us --ssh-key empty", "--ssh-key: empty is empty"),
        ("--user us --ssh-key key.pub", "--ssh-key: key.pub is a public key"),
        ("--user us --ssh-key notes", "--ssh-key: notes has no -----BEGIN line"),
        ("--ca empty", "--ca: empty is empty"),
        ("--host-key @empty", "--host-key: empty is empty; if it came from ssh-keyscan"),
        ("--host-key @notes", "--host-key: notes has no SSH public key"),
        ("--host-key key.pub", "write --host-key @key.pub"),
        ("--host-key missing.pub", "--host-key must be a public key"),
    ],
)
def test_unusable_key_file_is_described(run_cli, options, expected_error):
    exit_code, error = run_cli(f"set bank {options}")
    assert exit_code == 2
    assert expected_error in error
