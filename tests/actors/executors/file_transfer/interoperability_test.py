"""Keys, algorithms, permissions and TLS versions, against OpenSSH and vsftpd."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import contextlib
import getpass
import os
import subprocess
import threading
from pathlib import Path

import pytest
from faulty_servers import AUTH, Hooks, read_files, serve_sftp
from partner_servers import run_daemon


def generate_key(path, key_type="ed25519", key_format="RFC4716", passphrase=""):
    size = ["-b", "2048"] if key_type == "rsa" else []
    command = ["ssh-keygen", "-qt", key_type, *size, "-m", key_format, "-N", passphrase, "-f", path]
    subprocess.run(command, check=True)


@contextlib.contextmanager
def serve_openssh(
    inbox, options="", sftp_options="", key_type="ed25519", key_format="RFC4716", passphrase=""
):
    directory = inbox.parent
    generate_key(directory / "host", key_type)
    generate_key(directory / "user", key_type, key_format, passphrase)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    configuration = f"""
        {options}
        ListenAddress 127.0.0.1:PORT
        HostKey {directory}/host
        AuthorizedKeysFile {directory}/user.pub
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        DisableForwarding yes
        Subsystem sftp internal-sftp
        ForceCommand internal-sftp {sftp_options}"""
    auth = {"type": "ssh_key", "username": getpass.getuser(), "passphrase": passphrase}
    with run_daemon(["/usr/sbin/sshd", "-De", "-f"], directory, configuration) as port:
        yield {
            "url": f"sftp://127.0.0.1:{port}{inbox}",
            "host_key": (directory / "host.pub").read_text(),
            "auth": auth | {"private_key": (directory / "user").read_text()},
        }


@pytest.mark.parametrize(
    "server",
    [
        {"key_type": "rsa"},
        {"key_type": "rsa", "key_format": "PEM", "passphrase": "secret"},
        {"key_type": "ecdsa", "key_format": "PKCS8", "passphrase": "secret"},
        {"key_type": "rsa", "options": "HostKeyAlgorithms ssh-rsa"},
        {"options": "Ciphers aes128-ctr\nMACs hmac-sha2-512-etm@openssh.com"},
        {"options": "Ciphers chacha20-poly1305@openssh.com\nRekeyLimit 256K"},
        {"sftp_options": "-P posix-rename"},
        {"sftp_options": "-P remove"},
        {"sftp_options": "-P posix-rename,stat,lstat,fstat,opendir,read,setstat,fsetstat"},
    ],
    ids=str,
)
def test_openssh_file_is_replaced(partner, inbox, server):
    (inbox / "a.csv").write_text("old")
    content = ",".join(map(str, range(100_000)))
    with serve_openssh(inbox, **server) as settings:
        partner.configure(settings)
        assert partner.api.call("POST", f"partners/{partner.name}/test", {})["ok"]
        partner.deliver("a.csv", content)
    assert read_files(inbox) == {"a.csv": content}


def test_handshake_failure_names_the_algorithms(partner, inbox):
    with serve_openssh(inbox, "KexAlgorithms sntrup761x25519-sha512@openssh.com") as settings:
        partner.configure(settings)
        message = partner.deliver("a.csv", expected_status="FAILED")
    assert "sntrup761x25519" in message
    assert "curve25519-sha256" in message


def test_any_host_key_is_accepted_unless_revoked(partner, inbox):
    generate_key(inbox.parent / "other")
    other_key = (inbox.parent / "other.pub").read_text()
    with serve_openssh(inbox, key_type="ecdsa") as settings:
        partner.configure(settings, host_key=f"# comment\nhost {other_key}host {settings['host_key']}")
        partner.deliver("a.csv")
        partner.configure(settings, host_key=f"host {other_key}@revoked host {settings['host_key']}")
        assert "is not host_key" in partner.deliver("b.csv", expected_status="FAILED")


@pytest.mark.parametrize("key_format", ["RFC4716", "PEM", "PKCS8"])
@pytest.mark.parametrize("passphrase", [None, "wrong"])
def test_wrong_passphrase_is_rejected_by_the_put(partner, tmp_path, key_format, passphrase):
    generate_key(tmp_path / "key", "ecdsa", key_format, "secret")
    auth = {"type": "ssh_key", "username": "user", "private_key": (tmp_path / "key").read_text()}
    with pytest.raises(RuntimeError, match=r"auth\.passphrase"):
        partner.configure({"url": "sftp://127.0.0.1/", "auth": auth | {"passphrase": passphrase}})


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_password_login(partner, inbox, method):
    hooks = Hooks()
    hooks.login_methods = (method,)
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, auth=AUTH | {"password": "wrong"})
        assert f"{method} was rejected" in partner.deliver("a.csv", expected_status="FAILED")
        partner.configure(settings)
        partner.deliver("a.csv")


def test_login_with_key_and_password(partner, inbox):
    hooks = Hooks()
    hooks.login_methods = ("publickey", "password")
    generate_key(inbox.parent / "key")
    auth = AUTH | {"type": "ssh_key", "private_key": (inbox.parent / "key").read_text()}
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, auth=auth | {"password": None})
        assert "was accepted; it asks for password" in partner.deliver("a.csv", expected_status="FAILED")
        partner.configure(settings, auth=auth)
        partner.deliver("a.csv")


@pytest.mark.parametrize(
    "command",
    [
        "ssh-keygen -qt ed25519 -a 129 -N secret -f key",
        "openssl genpkey -algorithm ed25519 | openssl pkcs8 -topk8 -iter 1000001 -passout pass:secret >key",
    ],
)
def test_key_with_excessive_decryption_cost_is_rejected(partner, tmp_path, command):
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    auth = {"type": "ssh_key", "username": "user", "private_key": (tmp_path / "key").read_text()}
    with pytest.raises(RuntimeError, match="at most 128 bcrypt rounds"):
        partner.configure({"url": "sftp://127.0.0.1/", "auth": auth | {"passphrase": "secret"}})


def test_unresponsive_sftp_server_times_out(partner, inbox):
    hooks = Hooks()
    is_released = threading.Event()
    hooks.on_open = is_released.wait
    with serve_sftp(inbox, hooks) as settings:
        try:
            partner.configure(settings, timeout_ms=500)
            assert "timed out" in partner.deliver("a.csv", expected_status="FAILED")
        finally:
            is_released.set()


# AES128-SHA needs an RSA certificate, so with it only TLS 1.3 is left.
@pytest.mark.parametrize(("options", "file_count"), [("", 120), ("ssl_ciphers=AES128-SHA", 6)])
def test_vsftpd_with_required_session_reuse_needs_no_retry(partner, inbox, options, file_count):
    directory = inbox.parent
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=server"
    request += " -keyout key.pem -out certificate.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=directory, check=True)
    configuration = f"""listen=YES listen_address=127.0.0.1 listen_port=PORT run_as_launching_user=YES
        seccomp_sandbox=NO isolate=NO isolate_network=NO anonymous_enable=YES anon_root={directory}
        write_enable=YES anon_upload_enable=YES anon_other_write_enable=YES ssl_enable=YES allow_anon_ssl=YES
        rsa_cert_file={directory}/certificate.pem rsa_private_key_file={directory}/key.pem {options}"""
    with run_daemon(["/usr/sbin/vsftpd"], directory, "\n".join(configuration.split()) + "\n") as port:
        tls = {"ca": (directory / "certificate.pem").read_text()}
        partner.configure({"url": f"ftp://127.0.0.1:{port}/in", "tls": tls})
        for task_id in [partner.submit(f"{index}.csv") for index in range(file_count)]:
            task = partner.wait_until_final(task_id)
            assert task["status"] == "DONE", task["transport_message"]
    assert read_files(inbox) == {f"{index}.csv": "new" for index in range(file_count)}
