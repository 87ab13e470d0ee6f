"""Polls of OpenSSH's and vsftpd's directories, and of servers whose operations a test can intercept."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs, disable-error-code=import-untyped

import contextlib
import os
import random
import subprocess
import threading
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import asyncssh
import pytest
from faulty_servers import DisconnectError, Hooks, serve_ftp, serve_sftp
from inbound_client import RECEIVED_TYPE, list_received_files, wait_for_poll_error
from installation import IS_KAFKA, wait_until
from local_server import PROGRAM, LocalServer
from partner_servers import ALLOW_LOOPBACK, run_daemon, serve_sftp_partner
from portal_client import validate_response
from request_relay import relay_ftp, relay_sftp
from task_load import Connection

FAST_POLL = {"interval_ms": 100, "stable_ms": 1000}
# AES128-SHA needs an RSA certificate, so with it only TLS 1.3 is left.
VSFTPD_OPTIONS = {
    "ftp": "",
    "ftps-1.2": "ssl_enable=YES",
    "ftps-1.3": "ssl_enable=YES ssl_ciphers=AES128-SHA",
}


@contextlib.contextmanager
def serve_vsftpd(outbox, options):
    root = outbox.parent
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=server"
    request += " -keyout key.pem -out certificate.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=root, check=True)
    configuration = f"""listen=YES listen_address=127.0.0.1 listen_port=PORT run_as_launching_user=YES
        seccomp_sandbox=NO isolate=NO isolate_network=NO anonymous_enable=YES anon_root={root}
        write_enable=YES anon_other_write_enable=YES allow_anon_ssl=YES force_dot_files=YES
        rsa_cert_file={root}/certificate.pem rsa_private_key_file={root}/key.pem {options}"""
    with run_daemon(["/usr/sbin/vsftpd"], root, "\n".join(configuration.split()) + "\n") as port:
        tls = {"ca": (root / "certificate.pem").read_text()} if "ssl_enable" in options else None
        yield {"url": f"ftp://127.0.0.1:{port}/{outbox.name}", "tls": tls}


def serve_directory(protocol, outbox):
    return (
        serve_sftp_partner(outbox) if protocol == "sftp" else serve_vsftpd(outbox, VSFTPD_OPTIONS[protocol])
    )


@contextlib.contextmanager
def serve_intercepted_directory(protocol, outbox, hook):
    if protocol == "sftp":
        with relay_sftp(hook) as command, serve_sftp_partner(outbox, command) as settings:
            yield settings
    else:
        with serve_vsftpd(outbox, "") as settings, relay_ftp(urlsplit(settings["url"]).port, hook) as port:
            yield {"url": f"ftp://127.0.0.1:{port}/{outbox.name}"}


def put_polled_partner(domain, settings, **poll):
    """The partner has no url of its own."""
    poll = FAST_POLL | {"url": settings["url"]} | poll
    return domain.call("PUT", "partners/acme", settings | {"url": None, "poll": poll})


def wait_until_removed(path):
    """Under its claimed names too."""
    wait_until(lambda: not any(name.startswith(path.name) for name in os.listdir(path.parent)))


def wait_until_claimed(path):
    wait_until(lambda: not path.exists())


def wait_for_documents(domain, count):
    wait_until(lambda: len(domain.list_tasks("inbound=true")) >= count)


@pytest.fixture
def outbox(tmp_path, domain):
    directory = tmp_path / "out"
    directory.mkdir()
    yield directory
    # The server outlives the test, and another server may get the port.
    domain.call("PUT", "partners/acme", {})


@pytest.mark.parametrize("protocol", ["sftp", *VSFTPD_OPTIONS])
def test_complete_files_are_stored_oldest_first_and_deleted(domain, outbox, protocol):
    domain.put_service("orders", RECEIVED_TYPE)
    files = [("z ü %41;type=a.csv", b"a\r\nb\nc"), ("empty", b""), ("large.bin", random.randbytes(3_000_001))]
    ignored_names = {".hidden", "a.part", "b.TMP"}
    for index, (name, content) in enumerate(files):
        (outbox / name).write_bytes(content)
        os.utime(outbox / name, (0, 1_700_000_000 + index))
    for name in ignored_names:
        (outbox / name).write_text("unfinished")
    (outbox / "directory").mkdir()

    with serve_directory(protocol, outbox) as settings:
        validate_response("Partner", put_polled_partner(domain, settings))
        assert domain.call("POST", "partners/acme/test", {})["ok"]
        wait_until_removed(outbox / "large.bin")
        assert domain.call("GET", "partners/acme")["poll_error"] is None

    assert {path.name for path in outbox.iterdir()} == ignored_names | {"directory"}
    assert list_received_files(domain) == files
    assert len(domain.claim("orders")) == len(files)
    task = domain.list_tasks("inbound=true")[0]
    assert (task["attributes"]["transport"], task["document"]["content_type"], task["output"]) == (
        "sftp" if protocol == "sftp" else "ftp",
        "text/csv",
        {"modified_at": "2023-11-14T22:13:20.000Z"},
    )


@pytest.mark.parametrize("protocol", ["sftp", "ftp"])
def test_reused_name_is_a_new_document_and_no_moved_file_is_replaced(domain, outbox, protocol):
    (outbox / "done").mkdir()
    (outbox / "other.txt").write_text("unmatched")
    with serve_directory(protocol, outbox) as settings:
        origin, _, path = settings["url"].partition("127.0.0.1")
        port, _, directory = path.partition("/")
        poll = FAST_POLL | {"directory": f"/{directory}", "pattern": "*.edi", "move_to": "done"}
        domain.call("PUT", "partners/acme", settings | {"url": f"{origin}127.0.0.1{port}/in", "poll": poll})
        for _ in range(2):
            (outbox / "daily.edi").write_text("same")
            wait_until_claimed(outbox / "daily.edi")
        wait_until_removed(outbox / "daily.edi")

    assert list_received_files(domain) == [("daily.edi", b"same")] * 2
    second = domain.list_tasks()[1]["id"]
    assert {path.name for path in (outbox / "done").iterdir()} == {"daily.edi", f"daily.edi.{second}"}


@pytest.mark.parametrize("protocol", ["sftp", "ftp"])
def test_crash_between_storing_and_removing_makes_no_duplicate(domain, server, outbox, protocol):
    domain.put_service("orders", RECEIVED_TYPE)
    (outbox / "order.edi").write_bytes(content := random.randbytes(600_000))
    with serve_directory(protocol, outbox) as settings:
        put_polled_partner(domain, settings, move_to="done")
        message = wait_for_poll_error(domain, "did not move it to done")
        [task] = domain.list_tasks("inbound=true")
        assert task["id"] in message
        assert "order.edi" not in message
        server.kill()
        (outbox / "done").mkdir()
        server.start()
        wait_until_removed(outbox / "order.edi")
        wait_until(lambda: domain.call("GET", "partners/acme")["poll_error"] is None)

    assert list_received_files(domain) == [("order.edi", content)]
    assert len(domain.list_tasks("service=orders")) == 1


@pytest.mark.parametrize(("protocol", "move_to"), [("sftp", None), ("ftp", None), ("ftp", "archive")])
def test_file_that_is_overwritten_just_before_its_removal_is_stored(domain, outbox, protocol, move_to):
    (outbox / "archive").mkdir()
    path = outbox / "a.edi"
    path.write_text("ISA*first")
    pending_versions = ["UNB+second"]

    def overwrite_file(operation, request):
        if pending_versions and (operation == "remove" or b"archive/" in request):
            path.write_text(pending_versions.pop())

    with serve_intercepted_directory(protocol, outbox, overwrite_file) as settings:
        put_polled_partner(domain, settings, move_to=move_to)
        wait_until_removed(path)
    assert list_received_files(domain) == [("a.edi", b"ISA*first"), ("a.edi", b"UNB+second")]
    content_types = [task["document"]["content_type"] for task in domain.list_tasks()]
    assert content_types == ["application/edi-x12", "application/edifact"]


def test_writer_that_has_the_claimed_file_open_loses_nothing(domain, outbox):
    """The writer appends only once the poll that claimed and stored the file has ended."""
    path = outbox / "a.edi"
    path.write_text("first")

    def append_to_file(operation, _):
        if operation == "list" and not path.exists() and not writer.closed:
            writer.write(", second")
            writer.close()

    with path.open("a") as writer, serve_intercepted_directory("ftp", outbox, append_to_file) as settings:
        put_polled_partner(domain, settings)
        wait_for_documents(domain, 2)
    assert list_received_files(domain) == [("a.edi", b"first"), ("a.edi", b"first, second")]


def test_claimed_file_is_finished_after_a_crash_before_its_download(domain, server, outbox):
    path = outbox / "a.edi"
    path.write_text("first")
    os.utime(path, (0, 1_700_000_000))
    has_crashed = threading.Event()

    def kill_server(operation, _):
        if operation == "read" and not has_crashed.is_set():
            server.kill()
            has_crashed.set()

    with serve_intercepted_directory("sftp", outbox, kill_server) as settings:
        put_polled_partner(domain, settings, pattern="*.edi")
        wait_until(has_crashed.is_set)
        path.write_text("second")
        server.start()
        wait_for_documents(domain, 2)
    assert list_received_files(domain) == [("a.edi", b"first"), ("a.edi", b"second")]


def test_claim_whose_reply_is_lost_is_not_replaced_by_the_next(domain, outbox):
    """libcurl must not repeat the rename on a new connection."""
    (outbox / "a.edi").write_text("first")
    pending_versions = ["second"]
    hooks = Hooks()

    def rename_and_disconnect(source, target):
        source.replace(target)
        if pending_versions:
            source.write_text(pending_versions.pop())
            raise DisconnectError

    hooks.rename = rename_and_disconnect
    with serve_ftp(outbox, hooks) as settings:
        put_polled_partner(domain, settings)
        wait_for_documents(domain, 2)
    assert list_received_files(domain) == [("a.edi", b"first"), ("a.edi", b"second")]


@pytest.mark.parametrize("protocol", ["sftp", "ftp"])
def test_file_that_cannot_be_renamed_is_stored_and_kept_until_rename_is_false(domain, outbox, protocol):
    path = outbox / "a.edi"
    path.write_text("a")
    with (
        serve_sftp_partner(outbox, "internal-sftp -P rename,posix-rename")
        if protocol == "sftp"
        else serve_vsftpd(outbox, "cmds_denied=RNFR")
    ) as settings:
        put_polled_partner(domain, settings)
        assert "a.edi" not in wait_for_poll_error(domain, "set poll.rename to false")
        result = domain.call("POST", "partners/acme/test", {})
        assert not result["ok"]
        assert "denies renames" in result["message"]
        assert os.listdir(outbox) == [path.name]
        put_polled_partner(domain, settings, rename=False)
        assert domain.call("POST", "partners/acme/test", {})["ok"]
        wait_until_removed(path)
    assert list_received_files(domain) == [("a.edi", b"a")]


def test_name_without_space_for_the_claim_suffix_is_stored_and_kept(domain, outbox):
    longest_name, overlong_name = "a" * 230, "b" * 231
    for name in (longest_name, overlong_name):
        (outbox / name).write_text("a")
    with serve_sftp_partner(outbox) as settings:
        put_polled_partner(domain, settings)
        wait_for_poll_error(domain, "to a name of 256 bytes")
    assert not (outbox / longest_name).exists()
    assert (outbox / overlong_name).exists()
    assert list_received_files(domain) == [(longest_name, b"a"), (overlong_name, b"a")]


@pytest.mark.parametrize("change", ["size", "time"])
def test_changing_file_is_left_alone(domain, outbox, monkeypatch, change):
    """The file changes at each listing, until another file has been fetched twice."""
    path = outbox / "slow.edi"
    path.write_text("x")
    is_finished = threading.Event()
    scan_directory = asyncssh.SFTPServer.scandir

    def change_file(self, directory):
        if not is_finished.is_set():
            modified_at = path.stat().st_mtime
            if change == "size":
                path.write_text(path.read_text() + "x")
            os.utime(path, (0, modified_at + (change == "time")))
        return scan_directory(self, directory)

    monkeypatch.setattr(asyncssh.SFTPServer, "scandir", change_file)
    with serve_sftp(outbox, Hooks()) as settings:
        put_polled_partner(domain, settings)
        for count, name in enumerate(("first", "second"), 1):
            (outbox / name).write_text(name)
            wait_for_documents(domain, count)
        assert [name for name, _ in list_received_files(domain)] == ["first", "second"]
        is_finished.set()
        wait_for_documents(domain, 3)
    assert list_received_files(domain)[2][0] == "slow.edi"


def test_file_that_changes_during_its_download_is_fetched_again(domain, outbox):
    (outbox / "a.edi").write_text("old")
    hooks = Hooks()

    def replace_file(path):
        if path.read_text() == "old":
            path.write_text("newer")

    hooks.on_close = replace_file
    with serve_sftp(outbox, hooks) as settings:
        put_polled_partner(domain, settings)
        wait_until_removed(outbox / "a.edi")
    assert list_received_files(domain) == [("a.edi", b"newer")]


def test_server_with_short_reads_that_removes_each_read_file(domain, outbox, monkeypatch):
    (outbox / "a.edi").write_bytes(content := random.randbytes(100_000))
    read_file = asyncssh.SFTPServer.read
    monkeypatch.setattr(
        asyncssh.SFTPServer,
        "read",
        lambda self, file, offset, size: read_file(self, file, offset, min(size, 20_000)),
    )
    hooks = Hooks()
    hooks.on_close = os.unlink
    with serve_sftp(outbox, hooks) as settings:
        put_polled_partner(domain, settings)
        wait_until(lambda: domain.list_tasks())
    assert list_received_files(domain) == [("a.edi", content)]


def test_unreadable_and_oversized_files_block_no_other(domain, outbox):
    for index, name in enumerate(("unreadable", "oversized", "good")):
        (outbox / name).write_text("a")
        if name == "oversized":
            os.truncate(outbox / name, 2**30 + 1)
        os.utime(outbox / name, (0, 1_700_000_000 + index))
    (outbox / "unreadable").chmod(0o600)
    with serve_directory("ftp", outbox) as settings:
        put_polled_partner(domain, settings)
        wait_for_documents(domain, 1)
        wait_for_poll_error(domain, "it is over 1024 MiB")
        (outbox / "oversized").unlink()
        put_polled_partner(domain, settings)
        wait_for_poll_error(domain, "550 Failed to open file")
    assert list_received_files(domain) == [("good", b"a")]


def test_errors_are_shown_until_a_poll_succeeds(domain, server, outbox):
    (outbox / "a.edi").write_text("a")
    with serve_sftp_partner(outbox) as settings:
        put_polled_partner(domain, settings | {"host_key": None})
        wait_for_poll_error(domain, "the partner has no host_key")
        since = domain.call("GET", "partners/acme")["poll_error"]["since"]
        with urlopen(Request(f"{server.url}/metrics", headers=Connection(server).headers)) as response:
            metrics = response.read().decode()
        assert (
            f'waybill_partner_poll_failing_since_seconds{{domain="{domain.name}",partner="acme"}}' in metrics
        )
        put_polled_partner(domain, settings, url=settings["url"] + "/missing")
        wait_for_poll_error(domain, "could not list")
        domain.call("POST", "partners/acme/hold", {})
        assert domain.call("POST", "partners/acme/release", {})["poll_error"]["since"] == since

        # The long interval delays neither the claim of a new file nor its removal.
        put_polled_partner(domain, settings, interval_ms=3_600_000)
        wait_until_removed(outbox / "a.edi")
        wait_until(lambda: domain.call("GET", "partners/acme")["poll_error"] is None)


@pytest.mark.parametrize("protocol", ["sftp", "ftp"])
def test_partner_test_checks_the_poll_directory(domain, outbox, protocol):
    with serve_directory(protocol, outbox) as settings:
        poll = {"directory": urlsplit(settings["url"]).path.rstrip("/") + "/orders"}
        domain.call("PUT", "partners/acme", settings | {"poll": poll})
        result = domain.call("POST", "partners/acme/test", {})
        assert (result["ok"], result["message"].partition(":")[0]) == (False, "poll.directory")
        (outbox / "orders").mkdir()
        assert domain.call("POST", "partners/acme/test", {})["ok"]


def test_partner_test_fails_if_move_to_needs_a_denied_rename(domain, outbox):
    (outbox / "orders").mkdir()
    with serve_sftp_partner(outbox, "internal-sftp -R") as settings:
        poll = {"directory": str(outbox / "orders"), "rename": False, "move_to": "done"}
        domain.call("PUT", "partners/acme", settings | {"poll": poll})
        result = domain.call("POST", "partners/acme/test", {})
    assert not result["ok"]
    assert result["message"].startswith("poll.directory: the server denies renames")
    assert result["message"].endswith("unset poll.move_to")


def test_removed_poll_fetches_nothing_more(domain, outbox):
    (outbox / "control").mkdir()
    with serve_ftp(outbox, Hooks()) as settings:
        put_polled_partner(domain, settings)
        (outbox / "first").write_text("a")
        wait_until_claimed(outbox / "first")
        domain.call("PUT", "partners/acme", {})
        (outbox / "second").write_text("a")
        control = settings | {"url": None, "poll": FAST_POLL | {"url": settings["url"] + "control"}}
        domain.call("PUT", "partners/control", control)
        for _ in range(2):
            (outbox / "control/file").write_text("a")
            wait_until_claimed(outbox / "control/file")
        domain.call("PUT", "partners/control", {})
    assert (outbox / "second").exists()


def test_address_check_applies_to_a_poll(outbox):
    hooks = Hooks()
    with LocalServer() as server, serve_ftp(outbox, hooks) as settings:
        api = Connection(server)
        with pytest.raises(RuntimeError, match=r"poll\.url names"):
            put_polled_partner(api, settings)
        put_polled_partner(api, settings, url=settings["url"].replace("127.0.0.1", "localhost"))
        wait_for_poll_error(api, "the host resolves to")
    assert hooks.login_count == 0


@pytest.mark.parametrize("protocol", ["sftp", "ftps-1.2"])
def test_poll_goes_through_the_egress_proxy(outbox, tmp_path_factory, protocol):
    (outbox / "a.edi").write_bytes(content := random.randbytes(600_000))
    directory = tmp_path_factory.mktemp("proxy")
    configuration = f'Listen 127.0.0.1\nPort PORT\nLogLevel Connect\nLogFile "{directory}/log"\n'
    with (
        run_daemon(["tinyproxy", "-d", "-c"], directory, configuration) as port,
        serve_directory(protocol, outbox) as settings,
    ):
        (directory / "waybill.toml").write_text(f'egress_proxy = "http://127.0.0.1:{port}"\n')
        with LocalServer("--config", str(directory / "waybill.toml"), *ALLOW_LOOPBACK) as server:
            api = Connection(server)
            put_polled_partner(api, settings)
            wait_until(lambda: api.call("GET", "tasks")["tasks"])
            [task] = api.call("GET", "tasks")["tasks"]
            assert api.send("GET", f"documents/{task['document']['id']}/content") == content
    assert f"CONNECT {urlsplit(settings['url']).netloc}" in (directory / "log").read_text()


@pytest.mark.parametrize(
    ("url", "poll", "expected_error"),
    [
        ("https://a.invalid", {"directory": "/out"}, "is only for a partner whose url is ftp"),
        (None, {"directory": "/out"}, "set poll.url"),
        (None, {"url": "https://a.invalid"}, "must be ftp"),
        ("ftp://a.invalid/in", {"url": "ftp://b.invalid"}, "set poll.directory"),
        ("ftp://a.invalid/in", {"directory": "out"}, "must begin with /"),
        ("ftp://a.invalid/in", {"directory": "/out/../in/"}, "its own deliveries"),
        ("ftp://a.invalid/in", {"directory": "/out", "move_to": "../out"}, "must be another directory"),
        ("ftp://a.invalid/in", {"directory": "/out", "move_to": "a\r\nDELE b"}, "control characters"),
        ("ftp://a.invalid/in", {"directory": "/out", "stable_ms": 999}, "poll.stable_ms"),
    ],
)
def test_invalid_poll_is_rejected(domain, url, poll, expected_error):
    # A plan validates the settings, and starts no poll.
    with pytest.raises(RuntimeError, match=expected_error):
        domain.call("POST", "partners/acme/plan", {"url": url, "poll": poll})


def test_command_line_sets_and_keeps_a_poll(domain, server, outbox):
    def run_command(*arguments):
        command = [PROGRAM, "partner", *arguments, "--domain", domain.name]
        return subprocess.check_output(command, env=server.environment, text=True)

    with serve_ftp(outbox, Hooks()) as settings:
        output = run_command(
            "add", "acme", "--poll", settings["url"], "--user", "user", "--password", "wrong"
        )
        assert f"{settings['url']} is polled every 1m;" in output
        run_command("set", "acme", "--poll-stable", "1s", "--poll-pattern", "*.edi", "--poll-rename", "false")
        wait_for_poll_error(domain, "refused the login")
        assert "POLL FAILING" in run_command("list")
        run_command("set", "acme", "--user", "user", "--password", "secret", "--poll-interval", "100ms")
        (outbox / "a.edi").write_text("a")
        wait_until_removed(outbox / "a.edi")
        poll = domain.call("GET", "partners/acme")["poll"]
        assert (poll["pattern"], poll["rename"]) == ("*.edi", False)
        assert ["poll.stable", "1s"] in map(str.split, run_command("show", "acme").splitlines())
        run_command("set", "acme", "--unset", "poll")
    assert domain.call("GET", "partners/acme")["poll"] is None


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_next_owner_continues_the_polls(domain, server, outbox):
    second = LocalServer(
        "--config",
        str(server.directory / "waybill.toml"),
        "--node",
        "second",
        "--allow-network",
        "127.0.0.1/32",
        token=server.token,
    )
    with serve_sftp_partner(outbox) as settings, second:
        put_polled_partner(domain, settings)
        for index, node in enumerate((server, second)):
            node.process.terminate()
            node.process.wait()
            (outbox / f"{index}.edi").write_text("a")
            wait_until_removed(outbox / f"{index}.edi")
            if node is server:
                server.start()
    assert list_received_files(domain) == [("0.edi", b"a"), ("1.edi", b"a")]
