"""Erasures after the archive or the journal was restored from an older copy."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from installation import IS_KAFKA, TIMEOUT_SECONDS, find_files_with, overwrite_file
from local_server import PROGRAM

pytest_plugins = ["archive_fixtures"]
sqlite_only = pytest.mark.skipif(IS_KAFKA, reason="it restores the embedded journal")
ALPHA = {"attribute.customer": "alpha"}


def read_archive(server):
    return {file: file.read_bytes() for file in server.list_archive_files()}


def restore_archive(contents):
    for file, content in contents.items():
        overwrite_file(file, content)


def restore_backup(server):
    server.kill()
    shutil.rmtree(server.directory / "waybill-data")
    (server.directory / "backup").rename(server.directory / "waybill-data")
    server.start()


def list_verification_errors(server):
    result = server.run_tool("verify")
    assert result.returncode == 1
    return result.stderr.splitlines()


def parse_erase_arguments(error):
    return error.split("Repeat the erasure: waybill ")[1].split()


def run_suggested_erasure(server, error):
    command = [PROGRAM, *parse_erase_arguments(error)]
    subprocess.run(command, env=server.environment, check=True, timeout=TIMEOUT_SECONDS)


def list_erased_events(server):
    return sorted(event["task"] for event in server.replay() if event["type"] == "Erased")


@pytest.mark.parametrize("is_repeated_by_id", [False, True])
def test_older_archive_does_not_restore_erased_data(server, is_repeated_by_id):
    task = server.run_job("alpha")
    server.run_job("beta")
    before_cleanup = datetime.now(UTC).isoformat()
    server.clean_up()
    older_archive = read_archive(server)
    server.erase(ALPHA)
    queries = [[], ["--at", before_cleanup], ["--attribute", "customer=alpha"], ["--task", task]]
    expected = [server.read_tool_output("replay", *query) for query in queries]
    assert "alpha" not in "".join(expected)
    assert "in-beta" in expected[1]

    restore_archive(older_archive)
    assert [server.read_tool_output("replay", *query) for query in queries] == expected
    [error] = list_verification_errors(server)
    assert f"{server.list_archive_files()[0].name} still has data whose erasure the journal records" in error
    assert parse_erase_arguments(error) == ["erase", "--domain", "default", task]

    if is_repeated_by_id:
        run_suggested_erasure(server, error)
    else:
        assert server.erase(ALPHA) == (1, 1)
    assert find_files_with(server.archive, "alpha") == []
    assert server.verify()["archive"]["tasks"] == 2
    assert list_erased_events(server) == [task]


def test_older_archive_is_detected_for_task_that_has_only_input(server):
    task = server.call("POST", "tasks", {"service": "report", "input": "alpha"})["id"]
    server.report("report", "success")
    before_cleanup = datetime.now(UTC).isoformat()
    server.clean_up()
    older_archive = read_archive(server)
    server.erase({"id": task})
    restore_archive(older_archive)
    assert "alpha" not in server.read_tool_output("replay", "--at", before_cleanup)
    [error] = list_verification_errors(server)
    assert task in error


def test_document_erased_in_one_file_stays_in_another(server, partner_url):
    server.call("PUT", "partners/acme", {"url": partner_url})
    document = {"id": "invoice-1", "content": "shared-content"}
    erased = server.deliver("acme", document)
    kept = server.deliver("acme", document)
    server.call("POST", "tasks", {"service": "later", "after": [kept]})
    assert server.clean_up()["changed"] == 1
    server.report("later", "success")
    server.clean_up()
    older_archive = read_archive(server)
    server.erase({"id": erased})
    server.verify()

    restore_archive(older_archive)
    [error] = list_verification_errors(server)
    assert parse_erase_arguments(error)[3:] == [erased]
    assert "proof.bin" in find_files_with(server.export("--task", kept), "shared-content")
    assert find_files_with(server.export("--task", erased), "shared-content") == []


@sqlite_only
def test_older_copy_of_task_that_was_erased_in_journal_is_detected(server):
    task = server.run_job("alpha")
    server.read_tool_output("backup", "backup")
    server.clean_up()
    older_archive = read_archive(server)
    restore_backup(server)
    server.erase(ALPHA)
    restore_archive(older_archive)
    assert "alpha" not in server.read_tool_output("replay")
    [error] = list_verification_errors(server)
    assert task in error
    run_suggested_erasure(server, error)
    assert find_files_with(server.archive, "alpha") == []
    server.verify()


@sqlite_only
@pytest.mark.parametrize("is_repeated_by_id", [False, True])
def test_repeated_erasure_is_recorded_in_restored_journal(server, is_repeated_by_id):
    server.run_job("beta", service="other")
    tasks = []
    for _ in range(2):
        tasks.append(server.run_job("alpha"))
        server.clean_up()
    server.read_tool_output("backup", "backup")
    server.erase(ALPHA)
    restore_backup(server)

    assert server.erase({"service": "report"}, dry_run=True) == (2, 2)
    errors = list_verification_errors(server)
    assert sorted(parse_erase_arguments(error)[3:] for error in errors) == [[task] for task in tasks]
    if is_repeated_by_id:
        for error in errors:
            run_suggested_erasure(server, error)
    else:
        assert server.erase({"service": "report"}) == (2, 2)

    assert server.verify()["archive"]["tasks"] == 3
    assert list_erased_events(server) == tasks
    assert server.erase({"service": "report"}) == (2, 0)
    assert (server.export("--task", tasks[0]) / "tasks" / tasks[0] / "erased.txt").exists()
    assert find_files_with(server.archive, "in-beta") != []
