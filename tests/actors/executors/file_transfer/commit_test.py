"""What each failure leaves on the partner's server, over both protocols."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import os
import threading
import time

import asyncssh
import pytest
from faulty_servers import DisconnectError, Hooks, read_files, serve_ftp, serve_sftp


@pytest.fixture
def hooks():
    return Hooks()


@pytest.fixture(params=[serve_sftp, serve_ftp])
def settings(request, inbox, hooks):
    with request.param(inbox, hooks) as server_settings:
        yield server_settings


def deny_request(*_):
    raise PermissionError(13, "Permission denied")


def test_denied_rename_keeps_the_existing_file(partner, settings, inbox, hooks):
    (inbox / "a.csv").write_text("old")
    hooks.rename = deny_request
    partner.configure(settings)
    assert "upload" in partner.deliver("a.csv", expected_status="FAILED")
    assert read_files(inbox) == {"a.csv": "old"}
    partner.configure(settings, upload="direct")
    partner.deliver("a.csv")
    assert read_files(inbox) == {"a.csv": "new"}


@pytest.mark.parametrize("upload", ["rename", "direct"])
def test_truncated_upload_fails_and_keeps_the_existing_file(partner, settings, inbox, hooks, upload):
    (inbox / "a.csv").write_text("old")
    hooks.on_close = lambda path: os.truncate(path, 4096)
    partner.configure(settings, upload=upload)
    assert "4096 of 100000" in partner.deliver("a.csv", "x" * 100_000, "FAILED")
    assert read_files(inbox) == {"a.csv": "old"}
    del hooks.on_close
    partner.deliver("a.csv", "x" * 100_000)
    assert read_files(inbox) == {"a.csv": "x" * 100_000}


@pytest.mark.parametrize("upload", ["rename", "direct"])
def test_failed_close_leaves_no_file(partner, inbox, hooks, upload):
    hooks.on_close = deny_request
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, upload=upload)
        assert "could not close" in partner.deliver("a.csv", "x" * 100_000, "FAILED")
    assert read_files(inbox) == {}


def test_failed_overwrite_reports_the_lost_file(partner, settings, inbox, hooks):
    hooks.rename = deny_request
    hooks.on_close = lambda path: os.truncate(path, 1)
    partner.configure(settings, upload="direct")
    assert "is lost" not in partner.deliver("a.csv", expected_status="FAILED")
    (inbox / "a.csv").write_text("old")
    assert "the previous a.csv was overwritten and is lost" in partner.deliver("a.csv", "new", "FAILED")
    (inbox / "a.csv").write_text("old")
    del hooks.on_close
    assert partner.deliver("a.csv") == "stored as a.csv"


def test_interrupted_overwrite_reports_the_lost_file(partner, inbox, hooks):
    is_writing, may_continue = threading.Event(), threading.Event()
    hooks.rename = deny_request
    hooks.on_write = lambda: (is_writing.set(), may_continue.wait(60))
    (inbox / "a.csv").write_text("old")
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, upload="direct")
        task_id = partner.submit("a.csv", "x" * 100_000)
        assert is_writing.wait(60)
        partner.api.call("POST", f"tasks/{task_id}/interrupt", {})
        task = partner.wait_until_final(task_id, final_statuses=("STOPPED",))
        may_continue.set()
    assert "the previous a.csv was overwritten and is lost" in task["transport_message"]


def test_file_is_not_overwritten_on_a_full_sftp_disk(partner, inbox, hooks):
    (inbox / "a.csv").write_text("old")
    hooks.rename = deny_request
    hooks.free_bytes = 96
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, upload="direct")
        assert "previous file is unchanged" in partner.deliver("a.csv", "x" * 100, "FAILED")
        assert read_files(inbox) == {"a.csv": "old"}
        hooks.free_bytes = 97
        partner.deliver("a.csv", "x" * 100)
    assert read_files(inbox) == {"a.csv": "x" * 100}


def test_file_collected_on_close_is_sent_once(partner, settings, inbox, hooks):
    copies = []

    def collect_file(path):
        copies.append(path.read_text())
        path.unlink()

    hooks.on_close = collect_file
    partner.configure(settings, retry_limit=5)
    assert "upload" in partner.deliver("a.csv", "first", "FAILED")
    partner.configure(settings, retry_limit=5, upload="direct")
    partner.deliver("b.csv", "second")
    assert copies == ["first", "second"]


@pytest.mark.parametrize("error", [PermissionError(13, "Permission denied"), DisconnectError()])
def test_backup_is_restored_when_the_second_rename_fails(partner, settings, inbox, hooks, error):
    def rename(source, target):
        if source.suffix == ".part" and not target.exists():
            raise error
        Hooks.rename(hooks, source, target)

    (inbox / "a.csv").write_text("old")
    hooks.rename = rename
    partner.configure(settings)
    partner.deliver("a.csv", expected_status="FAILED")
    assert read_files(inbox) == {"a.csv": "old"}


def test_next_attempt_restores_a_backup_that_the_rollback_could_not(partner, settings, inbox, hooks):
    def disconnect(*_):
        raise DisconnectError

    def rename(source, target):
        if source.suffix == ".part" and not target.exists():
            hooks.rename = disconnect
            disconnect()
        Hooks.rename(hooks, source, target)

    (inbox / "a.csv").write_text("old")
    hooks.rename = rename
    partner.configure(settings)
    task = partner.wait_until_final(partner.submit("a.csv"))
    assert f"may remain as .{task['id']}.old" in task["transport_message"]

    del hooks.rename
    hooks.on_close = lambda path: os.truncate(path, 1)
    partner.api.call("POST", f"tasks/{task['id']}/restart", {})
    assert partner.wait_until_final(task["id"])["status"] == "FAILED"
    assert read_files(inbox) == {"a.csv": "old"}


def test_directory_with_the_file_name_is_not_moved(partner, settings, inbox):
    (inbox / "a.csv").mkdir()
    partner.configure(settings)
    partner.deliver("a.csv", expected_status="FAILED")
    assert [(path.name, path.is_dir()) for path in inbox.iterdir()] == [("a.csv", True)]


@pytest.mark.parametrize("upload", ["rename", "direct"])
def test_file_names_are_unchanged_unless_unsafe(partner, settings, inbox, hooks, upload):
    unchanged = ["50% off.csv", "report 12:30.csv", "a%20b", "x;type=a", 'q?#*<>|"&+é', "100%", "a%2fb"]
    expected_names = {name: name for name in unchanged} | {
        "a/b": "a%2Fb",
        "a%2Fb": "a%252Fb",
        "a%252Fb": "a%25252Fb",
        ".a": "%2Ea",
        "%2Ea": "%252Ea",
        "..\\up": "%2E.%5Cup",
        "~root": "%7Eroot",
        "end ": "end%20",
        "end%20": "end%2520",
    }
    partner.configure(settings, upload=upload)
    for document_id in expected_names:
        partner.deliver(document_id, document_id)
    assert read_files(inbox) == {name: document_id for document_id, name in expected_names.items()}
    assert hooks.login_count == 1


def test_time_in_file_name_is_the_same_in_each_attempt(partner, inbox, hooks):
    names = []

    def fail_first_close(path):
        names.append(path.name)
        if len(names) == 1:
            time.sleep(1)  # {time} has a resolution of one second.
            deny_request()

    hooks.on_close = fail_first_close
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, retry_limit=1, upload="direct", file_name="{date}-{time}")
        partner.deliver("a.csv")
    assert names == [names[0]] * 2
    assert not names[0].startswith("1970")


def test_stale_login_uses_no_retry(partner, settings, inbox, hooks):
    def disconnect_once():
        del hooks.on_open
        raise DisconnectError

    partner.configure(settings)
    partner.deliver("a.csv")
    hooks.on_open = disconnect_once
    partner.deliver("b.csv")
    assert read_files(inbox) == {"a.csv": "new", "b.csv": "new"}


@pytest.mark.parametrize(
    ("reply", "is_held"), [("451 Failure writing", True), ("452 Disk full", True), ("553 Bad name", False)]
)
def test_only_an_unavailable_ftp_server_opens_the_breaker(partner, inbox, hooks, reply, is_held):
    hooks.open_reply = reply
    with serve_ftp(inbox, hooks) as settings:
        partner.configure(settings, retry_limit=3, breaker={"failures": 2, "probe_ms": 600_000})
        task_id = partner.submit("a.csv")
        task = partner.wait_until_final(task_id, final_statuses=("FAILED", "HELD"))
        assert reply in task["transport_message"]
        assert partner.api.call("GET", f"partners/{partner.name}")["held_by_breaker"] == is_held
        assert ("quota may be full" in task["transport_message"]) == is_held


@pytest.mark.parametrize(
    ("hook_name", "is_held"), [("on_open", False), ("on_write", True), ("on_close", True)]
)
def test_sftp_failure_status_opens_the_breaker_once_the_file_is_open(
    partner, inbox, hooks, hook_name, is_held
):
    def fail_request(*_):
        raise asyncssh.SFTPFailure("Failure")

    setattr(hooks, hook_name, fail_request)
    with serve_sftp(inbox, hooks) as settings:
        partner.configure(settings, retry_limit=3, breaker={"failures": 2, "probe_ms": 600_000})
        task = partner.wait_until_final(partner.submit("a.csv"), final_statuses=("FAILED", "HELD"))
        assert "SFTP status 4" in task["transport_message"]
        assert ("quota may be full" in task["transport_message"]) == is_held
        assert partner.api.call("GET", f"partners/{partner.name}")["held_by_breaker"] == is_held
