"""Cleanups, replays, verifications and erasures with an archive."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import random
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from installation import (
    IS_KAFKA,
    SAMPLE,
    Installation,
    find_files_with,
    flip_byte,
    overwrite_file,
    parse_json_lines,
    run_waybill,
    wait_until,
)
from local_server import PROGRAM
from task_load import Connection

pytest_plugins = ["archive_fixtures"]
sqlite_only = pytest.mark.skipif(IS_KAFKA, reason="it copies the embedded journal")


def drop_removed_events(events):
    return [event for event in events if event["type"] != "Removed"]


def run_jobs(server, count, input_bytes):
    """Their inputs are incompressible, so that writing the archive takes some time."""
    generator = random.Random(1)
    tasks = [
        {
            "service": "bulk",
            "input": f"marker-{index % 2}-{generator.randbytes(input_bytes // 2).hex()}",
            "attributes": {"customer": f"c{index % 2}"},
        }
        for index in range(count)
    ]
    for start in range(0, count, 100):
        server.call("POST", "tasks/batch", {"tasks": tasks[start : start + 100]})
    while server.call("GET", "tasks?status=PENDING,NEW,QUEUED&limit=1")["tasks"]:
        server.report("bulk", "success")


def kill_while_writing(server, operation):
    """Kills the server once `operation` has a temporary file in the archive, or has ended."""
    with ThreadPoolExecutor() as threads:
        request = threads.submit(operation)
        wait_until(lambda: request.done() or any(server.archive.glob("*.tmp")), interval_seconds=0.001)
        server.kill()
    server.start()


def test_cleanup_moves_history_to_sealed_files(server, partner_url):
    server.call("PUT", "partners/acme", {"url": partner_url})
    job = server.run_job("alpha")
    server.deliver("acme", {"content": "large-document" * 50_000})
    before_cleanup = datetime.now(UTC).isoformat()
    events, tasks = server.replay(), server.replay("--at", before_cleanup)
    heads = server.verify()["heads"]

    assert server.clean_up(dry_run=True)["changed"] == 2
    assert server.list_archive_files() == []
    assert server.clean_up().items() >= {"matched": 2, "changed": 2}.items()

    [file] = server.list_archive_files()
    assert stat.S_IMODE(file.stat().st_mode) == 0o400
    assert find_files_with(server.archive, "log-alpha") == [file.name]
    assert server.call("GET", "tasks")["tasks"] == []
    assert drop_removed_events(server.replay()) == events
    assert server.replay("--at", before_cleanup) == tasks
    assert {event["task"] for event in server.replay("--attribute", "customer=alpha")} == {job}
    verified = server.verify(*(f"--head={head}" for head in heads))
    assert verified["archive"] == {"files": 1, "tasks": 2, "events": len(events)}
    assert (
        drop_removed_events(parse_json_lines(server.run_tool("replay", config="journal.toml").stdout)) == []
    )
    assert "out-alpha" in server.read_tool_output(
        "replay", "--at", before_cleanup, "--archive-directory", "archive", config="journal.toml"
    )


def test_cleanup_service_archives(server):
    job = server.run_job("alpha")
    cleanup = server.call("POST", "tasks", {"service": "waybill.cleanup", "input": {"older_than_ms": 0}})[
        "id"
    ]
    server.wait_for_status(cleanup, "DONE")
    assert server.verify()["archive"]["tasks"] == 1
    assert server.replay("--task", job)[0]["type"] == "Created"


def test_task_that_cannot_be_removed_is_not_archived(server):
    needed = server.run_job("needed")
    server.call("POST", "tasks", {"service": "later", "after": [needed]})
    server.run_job("removed")
    assert server.clean_up().items() >= {"matched": 2, "changed": 1}.items()
    assert find_files_with(server.archive, "needed") == []


def test_nothing_is_removed_if_archive_cannot_be_written(server):
    job = server.run_job("alpha")
    server.archive.rmdir()
    server.archive.write_text("")
    with pytest.raises(RuntimeError, match=r"archive_failed.*archive.*(Not a directory|File exists)"):
        server.clean_up()
    assert server.call("GET", f"tasks/{job}")["input"] == "in-alpha"
    server.archive.unlink()
    with pytest.raises(RuntimeError, match="archive_failed"):
        server.erase({"service": "report"})
    assert server.clean_up()["changed"] == 1


def test_corrupt_or_missing_file_is_named(server):
    server.run_job("alpha")
    server.clean_up()
    [file] = server.list_archive_files()
    server.run_job("beta")
    server.clean_up()
    [other_file] = set(server.list_archive_files()) - {file}
    content = file.read_bytes()
    offsets = [len(content) // 2] if IS_KAFKA else [0, len(content) // 2, -1, -5, -9, -20, -41, -70]
    for corrupt in [
        *(flip_byte(content, offset) for offset in offsets),
        content[:-1],
        other_file.read_bytes(),
    ]:
        overwrite_file(file, corrupt)
        result = server.run_tool("verify")
        assert result.returncode == 1
        assert f"{file.name} is corrupt" in result.stderr

    file.unlink()
    for command in ["verify", "replay"]:
        result = server.run_tool(command)
        assert result.returncode == 1
        assert "missing" in result.stderr
        assert file.name in result.stderr
    assert "key-beta" in result.stdout


def test_erasure_reaches_archive(server):
    server.call("PUT", "domains/other", {})
    erased = server.run_job("alpha")
    server.run_job("beta")
    server.clean_up()
    server.run_job("gamma")
    server.clean_up()
    server.run_job("delta", domain="other", attributes={"customer": "alpha"})
    server.clean_up("other")
    server.run_job("alpha-live", attributes={"customer": "alpha"})
    heads = server.verify()["heads"]
    inodes = {file.name: file.stat().st_ino for file in server.list_archive_files()}

    assert server.erase({"attribute.customer": "alpha"}, dry_run=True) == (2, 2)
    assert server.erase({"attribute.customer": "alpha", "status": "FAILED"}) == (0, 0)
    [file_name] = find_files_with(server.archive, "in-alpha")
    assert server.erase({"attribute.customer": "alpha"}) == (2, 2)

    assert find_files_with(server.archive, "alpha") == find_files_with(server.archive, "in-delta") != []
    assert find_files_with(server.archive, "log-beta") == [file_name]
    assert [file.name for file in server.list_archive_files() if file.stat().st_ino != inodes[file.name]] == [
        file_name
    ]
    assert stat.S_IMODE((server.archive / file_name).stat().st_mode) == 0o400
    assert server.verify(*(f"--head={head}" for head in heads))["archive"]["tasks"] == 4
    events = server.replay("--task", erased)
    assert [event["type"] for event in events][-3:] == ["Succeeded", "Removed", "Erased"]
    assert "alpha" not in json.dumps(events)
    assert server.erase({"attribute.customer": "alpha"}) == (0, 0)
    assert server.erase({"service": "report"}) == (4, 2)


def test_erasure_needs_force_if_archive_file_is_missing(server):
    server.run_job("alpha")
    server.clean_up()
    server.run_job("alpha")
    server.list_archive_files()[0].unlink()
    with pytest.raises(RuntimeError, match="archive_incomplete"):
        server.erase({"attribute.customer": "alpha"})
    assert server.erase({"attribute.customer": "alpha"}, force=True) == (1, 1)


def test_server_without_its_archive_neither_erases_nor_cleans_up(server):
    server.run_job("alpha")
    server.clean_up()
    server.run_job("beta")
    server.kill()
    config = server.directory / "waybill.toml"
    config.write_text(config.read_text().replace("archive_directory", "# archive_directory"))
    server.start()
    with pytest.raises(RuntimeError, match="has no archive_directory"):
        server.erase({"attribute.customer": "alpha"})
    with pytest.raises(RuntimeError, match="has no archive_directory"):
        server.clean_up()
    assert server.call("POST", "cleanup", {"older_than_ms": 0, "force": True})["changed"] == 1


def test_shared_document_stays_until_its_last_task_is_erased(server, partner_url):
    server.call("PUT", "partners/acme", {"url": partner_url})
    server.call("PUT", "queues/later", {})
    server.call("PUT", "partners/waiting", {"url": partner_url, "queue": "later"})
    document = {"id": "invoice-1", "content": "shared-content"}
    first = server.deliver("acme", document, attributes={"customer": "a"})
    server.deliver("acme", document, attributes={"customer": "b"})
    kept = server.deliver("waiting", document, status="QUEUED")
    assert server.clean_up()["changed"] == 2
    assert find_files_with(server.archive, "shared-content") != []

    assert server.erase({"attribute.customer": "a"}) == (1, 1)
    assert find_files_with(server.archive, "shared-content") != []
    assert find_files_with(server.export("--task", first), "shared-content") == []
    assert server.erase({"attribute.customer": "b"}) == (1, 1)
    assert find_files_with(server.archive, "shared-content") == []
    assert find_files_with(server.archive, "invoice-1") == []
    assert sorted(find_files_with(server.export("--task", kept), "shared-content"))[-1] == "proof.bin"
    server.verify()


def test_erased_task_is_archived_without_its_data(server):
    job = server.run_job("alpha")
    server.erase({"attribute.customer": "alpha"})
    assert server.clean_up()["changed"] == 1
    assert find_files_with(server.archive, "alpha") == []
    assert server.verify()["archive"]["tasks"] == 1
    assert [event["type"] for event in server.replay("--task", job)][-2:] == ["Erased", "Removed"]


@sqlite_only
def test_copies_of_tasks_that_were_not_removed(server):
    """Restoring an earlier journal simulates a crash between writing a file and removing its tasks."""
    restarted = server.run_job("alpha", status="fail")
    server.run_job("beta", service="other")
    server.read_tool_output("backup", "backup")
    server.clean_up()
    server.kill()
    shutil.rmtree(server.directory / "waybill-data")
    (server.directory / "backup").rename(server.directory / "waybill-data")
    server.start()
    assert server.verify()["archive"] == {"files": 1, "tasks": 0, "events": 0}

    assert server.erase({"attribute.customer": "beta"}) == (1, 1)
    assert find_files_with(server.archive, "beta") == []
    server.call("POST", f"tasks/{restarted}/restart")
    assert server.erase({"attribute.customer": "alpha"}) == (1, 0)
    server.report("report", "success")
    server.clean_up()
    assert [event["seq"] for event in server.replay("--task", restarted)] == [1, 2, 3, 4, 5, 6, 7]
    assert server.erase({"attribute.customer": "alpha", "status": "FAILED"}) == (0, 0)
    assert len(find_files_with(server.archive, "in-alpha")) == 2
    assert server.erase({"attribute.customer": "alpha", "status": "DONE"}) == (1, 1)
    assert find_files_with(server.archive, "alpha") == []
    server.verify()


@sqlite_only
def test_erasure_that_journal_does_not_record_is_detected(server):
    server.run_job("alpha")
    server.clean_up()
    server.read_tool_output("backup", "backup")
    server.erase({"attribute.customer": "alpha"})
    result = server.run_tool("verify", "--data", "backup")
    assert result.returncode == 1
    assert server.list_archive_files()[0].name in result.stderr
    assert "no erasure is recorded" in result.stderr


def test_kill_during_cleanup_and_erasure(server):
    run_jobs(server, count=600, input_bytes=10_000)
    events = server.replay()
    kill_while_writing(server, server.clean_up)
    assert drop_removed_events(server.replay()) == events
    server.clean_up()
    assert server.verify()["archive"]["tasks"] == 600
    assert drop_removed_events(server.replay()) == events

    kill_while_writing(server, lambda: server.erase({"attribute.customer": "c0"}))
    result = server.run_tool("verify")
    assert result.returncode == 0 or "the erasure has not finished" in result.stderr
    server.erase({"attribute.customer": "c0"})
    assert {file.suffix for file in server.list_archive_files()} == {".zst"}
    assert find_files_with(server.archive, "marker-0-") == []
    assert find_files_with(server.archive, "marker-1-") != []
    assert len({event["task"] for event in server.replay() if event["type"] == "Erased"}) == 300
    server.verify()


def test_repeat_completes_erasure_that_crashed_before_rewriting_file(server):
    job = server.run_job("alpha")
    server.clean_up()
    [file] = server.list_archive_files()
    content = file.read_bytes()
    server.erase({"attribute.customer": "alpha"})
    overwrite_file(file, content)
    (server.archive / f"{file.name[:16]}.tmp").write_text("alpha")
    assert "the erasure has not finished" in server.run_tool("verify").stderr
    assert find_files_with(server.export("--task", job), "alpha") == []
    assert server.erase({"attribute.customer": "alpha"}) == (1, 1)
    assert find_files_with(server.archive, "alpha") == []


def test_erasure_follows_agent_to_its_steps_in_other_files_and_in_journal(server):
    steps = [{"service": "step", "input": f"step-{index}-" + "x" * 15_000_000} for index in range(2)]
    steps += [{"service": "step", "input": f"step-{index}-"} for index in range(2, 4)]
    server.run_job("large", input="y" * 10_000_000)
    agent = server.call(
        "POST", "tasks", {"service": "agent", "steps": steps, "attributes": {"customer": "a"}}
    )["id"]
    for _ in steps:
        server.report("step", "success")
    server.wait_for_status(agent, "DONE")
    last_step = server.call("GET", "tasks?service=step&limit=1")["tasks"][0]["id"]
    server.call("POST", "tasks", {"service": "later", "after": [last_step]})
    assert server.clean_up()["changed"] == 5
    assert len(find_files_with(server.archive, "step-")) == 2

    assert server.erase({"attribute.customer": "a"}) == (5, 5)
    assert find_files_with(server.archive, "step-") == []
    assert server.call("GET", f"tasks/{last_step}")["input"] is None
    server.verify()


def test_erasure_by_name_of_deleted_partner_and_by_document(server, partner_url):
    server.call("PUT", "partners/acme", {"url": partner_url})
    unnamed = server.deliver("acme", {"content": "first-content"})
    server.deliver("acme", {"id": "second", "content": "second-content"})
    server.deliver("acme", {"content": "third-content"})
    server.clean_up()
    Connection(server).send("DELETE", "partners/acme")
    assert server.erase({"document": unnamed}) == server.erase({"document": "second"}) == (1, 1)
    assert find_files_with(server.archive, "first-content") == find_files_with(server.archive, "second") == []
    assert server.erase({"partner": "acme"}) == (3, 1)
    assert find_files_with(server.archive, "third-content") == []


@sqlite_only
def test_replay_does_not_keep_files_open(server):
    for index in range(40):
        server.run_job(f"job-{index}")
        server.clean_up()
    command = ["prlimit", "--nofile=30", PROGRAM, "replay", "--config", "waybill.toml"]
    assert subprocess.check_output(command, cwd=server.directory).count(b'"Created"') == 40


def test_recorded_archive_is_read(tmp_path):
    shutil.copy(SAMPLE / "journal.db", tmp_path)
    options = ["--data", tmp_path, "--archive-directory", SAMPLE / "archive"]
    assert "The archive is intact: 1 files, 3 tasks" in run_waybill("verify", *options).stdout
    assert run_waybill("replay", *options).stdout.count('"Created"') == 3


@pytest.mark.skipif(not IS_KAFKA, reason="a cluster needs Kafka")
def test_nodes_share_archive(server):
    with server.make_second_node() as second_node:
        wait_until(lambda: len(server.call("GET", "nodes")["nodes"]) == 2)
        for cleaning_node, erasing_node in [(server, second_node), (second_node, server)]:
            server.run_job("alpha")
            assert Connection(cleaning_node).call("POST", "cleanup", {"older_than_ms": 0})["changed"] == 1
            assert find_files_with(server.archive, "in-alpha") != []
            erasure = {"filter": {"attribute.customer": "alpha"}}
            assert Connection(erasing_node).call("POST", "tasks/erase", erasure)["erased"] == 1
            assert find_files_with(server.archive, "alpha") == []
        assert server.verify()["archive"]["tasks"] == 2


def test_concurrent_cleanups_archive_each_task_once(server):
    run_jobs(server, count=1200, input_bytes=100)
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda _: server.clean_up(), range(3)))
    assert sum(result["changed"] for result in results) == 1200
    assert server.verify()["archive"] == {"files": 1, "tasks": 1200, "events": 3600}


@sqlite_only
def test_format_1_tasks_are_archived_and_erased():
    with Installation.from_format_1_recording() as server:
        done = server.call("GET", "tasks?attribute.month=01")["tasks"][0]["id"]
        events = server.replay()
        removed_count = server.clean_up()["changed"]
        assert server.verify()["archive"]["tasks"] == removed_count > 0
        assert drop_removed_events(server.replay())[: len(events)] == drop_removed_events(events)
        assert (
            server.export("--task", done) / "tasks" / done / "log.txt"
        ).read_text() == "first try\nsecond try\n"
        assert server.erase({"attribute.month": "01"}) == (1, 1)
        assert find_files_with(server.archive, "second try") == []
        server.verify()
