"""Tests the filters on failure messages and end times, and the groups of failures."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import contextlib
import json
import random
import secrets
import shlex
import sqlite3
import subprocess
from urllib.parse import urlencode

import pytest
from installation import Installation, find_files_with, wait_until
from local_server import PROGRAM
from message_fixtures import Domain
from search_support import fail_jobs, find_ids, get_problem, read_cli_output
from task_load import Connection


def test_message_matches_a_substring_in_any_letter_case(domain):
    messages = [
        "Connection REFUSED by db",
        "Größe überschritten",
        "ΣΦΆΛΜΑΣ στο İstanbul",
        "订单123失败",
        "50% off_a \"b\" 'c'",
        "",
    ]
    ids = fail_jobs(domain, messages)
    expected_indexes = {
        "ion refu": [0],
        "GRÖSSE ÜBER": [1],
        "gro\u0308ße": [1],
        "σφάλμας": [2],
        "ISTANBUL": [2],
        "失败": [3],
        "%": [4],
        "_": [4],
        '"b"': [4],
        "n": [0, 1, 2],
        "c%n": [],
        "dbgrö": [],
        "absent": [],
    }
    for text, indexes in expected_indexes.items():
        assert find_ids(domain, message=text) == [ids[index] for index in indexes], text


def test_only_the_last_failure_matches_even_after_a_success(domain):
    (task,) = fail_jobs(domain, ["first cause"], may_retry=True)
    assert find_ids(domain, message="first cause") == [task]
    domain.report(domain.claim("report"), message="second cause")
    assert find_ids(domain, message="first") == []
    domain.call("POST", f"tasks/{task}/restart", {})
    domain.report(domain.claim("report"), "success", message="third note")
    assert find_ids(domain, message="second", status="DONE") == [task]
    assert find_ids(domain, message="second", status="FAILED") == []
    assert find_ids(domain, message="third") == []


def test_message_combines_with_other_filters_and_stays_in_its_domain(domain, server, receiver):
    north = fail_jobs(domain, ["disk full", "timeout"], attributes={"region": "north"})
    south = fail_jobs(domain, ["disk full"], "export", attributes={"region": "south"}, idempotency_key="k")
    fail_jobs(Domain(server, receiver), ["disk full"])
    assert find_ids(domain, message="disk") == [north[0], *south]
    assert find_ids(domain, message="disk", **{"attribute.region": "north"}) == north[:1]
    assert find_ids(domain, message="disk", service="export") == south
    assert find_ids(domain, message="disk", idempotency_key="k") == south
    assert find_ids(domain, message="timeout", idempotency_key="k") == []
    assert find_ids(domain, message="disk", id=north[1]) == []


def test_end_time_is_independent_of_creation_time(domain):
    slow = domain.call("POST", "tasks", {"service": "slow"})["id"]
    domain.call("POST", "tasks", {"service": "waiting"})
    (quick,) = fail_jobs(domain, ["disk full"])
    quick_end = domain.call("GET", f"tasks/{quick}")["updated_at"]
    attempts = domain.claim("slow")
    wait_until(lambda: domain.call("POST", "tasks", {"service": "waiting"})["created_at"] > quick_end)
    domain.report(attempts, "success")
    slow_end = domain.call("GET", f"tasks/{slow}")["updated_at"]

    assert find_ids(domain, ended_after=quick_end) == [slow, quick]
    assert find_ids(domain, ended_after=slow_end) == [slow]
    assert find_ids(domain, ended_before=slow_end) == [quick]
    assert find_ids(domain, ended_before=quick_end) == []
    assert find_ids(domain, ended_after=slow_end, message="disk") == []
    assert read_cli_output(domain, "tasks", "--ended-after", "1h", "--count").split() == [
        "DONE",
        "1",
        "FAILED",
        "1",
    ]

    erased = domain.call("POST", "tasks/erase", {"filter": {"ended_after": slow_end}})
    assert (erased["matched"], erased["erased"]) == (1, 1)
    assert find_ids(domain, ended_after=quick_end) == [slow, quick]
    assert domain.call("POST", "tasks/restart", {"filter": {"ended_before": slow_end}})["changed"] == 1
    assert find_ids(domain, ended_after=quick_end) == [slow]


def test_groups_span_shards_and_each_filter_selects_exactly_its_group(domain):
    domain.put_service("report", partitions=2)
    orders = [f"Order {number} not found on host db-{number % 3}" for number in range(95, 107)]
    # A search for the first group's text would also match the second.
    longer = [f"Order {number} not found on host db-1, it's retired" for number in range(5)]
    ids = [task for message in [*orders, *longer, ""] for task in fail_jobs(domain, [message])]
    assert len({task[-1] for task in ids}) == 2, "the last digit of an id depends on its shard"
    fail_jobs(domain, orders[:1], "waiting", may_retry=True, retry={"wait_ms": 3_600_000})

    result = domain.call("GET", "failures")
    assert (result["total"], result["truncated"]) == (18, False)
    assert [(group["pattern"], group["count"]) for group in result["groups"]] == [
        ("Order # not found on host #", 12),
        ("Order # not found on host #, it's retired", 5),
        ("", 1),
    ]
    largest = result["groups"][0]
    assert largest["status"] == {"FAILED": 12}
    assert largest["example"] == {
        "id": max(ids[:12]),
        "service": "report",
        "partner": None,
        "message": orders[ids.index(max(ids[:12]))],
    }
    first_page = domain.call("GET", "failures?limit=1")
    assert (first_page["groups"], first_page["total"], first_page["truncated"]) == ([largest], 18, True)
    assert domain.call("GET", "failures?status=pending")["total"] == 1

    narrowed = domain.call("GET", "failures?message=ORDER+10&long_running=false")["groups"][0]
    assert (
        domain.call("POST", "tasks/restart", {"filter": narrowed["filter"], "dry_run": True})["matched"] == 7
    )
    assert domain.call("POST", "tasks/restart", {"filter": largest["filter"]})["changed"] == 12
    assert find_ids(domain, status="FAILED") == sorted(ids[12:])

    output = read_cli_output(domain, "failures", "--message", "IT'S RETIRED")
    assert "5  Order # not found on host #, it's retired" in output
    command = shlex.split(output.split("Restart: waybill")[1])
    assert read_cli_output(domain, *command) == "5 matched, 5 restarted\n"
    assert find_ids(domain, status="FAILED") == ids[-1:]


def test_group_of_waiting_tasks_has_a_retry_command(domain):
    ids = fail_jobs(domain, ["timeout"], may_retry=True, retry={"limit": 1, "wait_ms": 3_600_000})
    output = read_cli_output(domain, "failures", "--status", "pending")
    assert "Restart:" not in output
    command = shlex.split(output.split("Retry:   waybill")[1])
    assert read_cli_output(domain, *command) == "1 matched, 1 retried\n"
    assert [attempt["task"] for attempt in domain.claim("report")] == ids


def test_replay_and_event_stream_filter_by_message(domain, server):
    disk, _ = fail_jobs(domain, ["Disk full", "timeout"])
    options = ["--domain", domain.name, "--message", "DISK"]
    assert [(event["task"], event["type"]) for event in server.replay(*options)] == [(disk, "Failed")]
    assert [task["id"] for task in server.replay(*options, "--at", "0")] == [disk]
    assert [event["type"] for event in server.replay("--domain", domain.name, "--ended-after", "1h")] == [
        "Failed"
    ] * 2
    assert server.replay("--domain", domain.name, "--ended-before", "1h") == []

    stream = Connection(server)
    query = urlencode({"domain": domain.name, "message": "disk", "since": "2025-01-01T00:00:00Z"})
    stream.http.request("GET", f"/v1/events?{query}", headers=stream.headers)
    with contextlib.closing(stream.http):
        data = next(line for line in stream.http.getresponse() if line.startswith(b"data:"))
    assert json.loads(data.removeprefix(b"data:"))["message"] == "Disk full"


def test_command_failure_message_ends_with_last_stderr_line(domain, server):
    expected_endings = {
        r"printf 'first\n\033[31mno such table\033[0m\r\n\n::progress 1/2\n' >&2": "3: no such table",
        r"printf '10%%\r20%%\rbad byte \377' >&2": "3: bad byte \ufffd",
        "echo only output": "sh exited with status 3",
        "head -c 100000 /dev/zero | tr '\\0' x >&2": "3: " + "x" * 1000 + "…",
    }
    command = [
        PROGRAM,
        "work",
        "script",
        "--domain",
        domain.name,
        "--",
        "sh",
        "-c",
        'eval "$(jq -r .)"; exit 3',
    ]
    with subprocess.Popen(command, env=server.environment) as worker:
        try:
            for script, ending in expected_endings.items():
                task = domain.call(
                    "POST", "tasks", {"service": "script", "input": script, "retry": {"limit": 0}}
                )["id"]
                server.wait_for_status(task, "FAILED")
                assert domain.call("GET", f"tasks/{task}")["transport_message"].endswith(ending)
        finally:
            worker.terminate()


@pytest.mark.parametrize(
    "query", ["message=", "failure_group=12", "failure_group=" + "g" * 16, "ended_after=soon"]
)
def test_invalid_filter_is_rejected(domain, query):
    assert get_problem(domain, "GET", f"failures?{query}")["field"] == query.split("=")[0]


def read_views_files(server):
    return b"".join(path.read_bytes() for path in (server.directory / "waybill-data").glob("views*"))


def test_erasure_and_cleanup_remove_every_version_of_a_message_from_the_views(receiver):
    with Installation() as server:
        domain, generator = Domain(server, receiver), random.Random(1)
        erased, removed, retained = (
            f"{name}-{secrets.token_hex(4)}" for name in ("erased", "removed", "retained")
        )
        # Blocks of every size grow, shrink and split, so SQLite moves their rows between pages.
        tasks = [
            {"service": "report", "input": generator.choice([erased, retained]), "retry": {"wait_ms": 0}}
            for _ in range(600)
        ]
        domain.call("POST", "tasks/batch", {"tasks": tasks})
        for may_retry in (True, True, False):
            attempts = []
            while len(attempts) < len(tasks):
                attempts += domain.claim("report")
            generator.shuffle(attempts)
            for offset in range(0, len(attempts), 60):
                reports = [
                    {
                        "task": each["task"],
                        "token": each["token"],
                        "status": "fail",
                        "retry": may_retry,
                        "message": f"{each['task']} {each['input']} " * generator.choice([1, 1, 5, 40]),
                    }
                    for each in attempts[offset : offset + 60]
                ]
                domain.call("POST", "reports", {"reports": reports})
                domain.call("GET", "tasks?limit=1")
        other_domain = Domain(server, receiver)
        fail_jobs(other_domain, [f"{removed} {index}" for index in range(50)])
        retained_ids = find_ids(domain, message=retained)
        assert len(find_ids(other_domain, message=removed)) == 50
        assert all(marker.encode() in read_views_files(server) for marker in (erased, removed))

        result = domain.call("POST", "tasks/erase", {"filter": {"message": erased.upper()}})
        assert result["erased"] == len(tasks) - len(retained_ids)
        assert erased.encode() not in read_views_files(server)
        server.clean_up(other_domain.name)
        assert removed.encode() not in read_views_files(server)

        # Later writes must not bring a cached page's unused space back.
        domain.call("POST", "tasks/restart", {"filter": {"message": retained}})
        assert (find_ids(domain, message=erased), find_ids(domain, message=retained)) == ([], retained_ids)
        assert erased.upper() not in json.dumps(domain.call("GET", "audit"))
        assert erased.encode() not in read_views_files(server)
        server.verify()

        # The archive has the removed tasks, and a filter by message finds them there.
        assert (
            other_domain.call("POST", "tasks/erase", {"filter": {"message": f"{removed} 7"}})["erased"] == 1
        )
        assert other_domain.call("POST", "tasks/erase", {"filter": {"message": removed}})["erased"] == 49
        assert find_files_with(server.archive, removed) == []


def test_erasure_is_pending_while_a_reader_holds_old_pages_of_the_views(receiver):
    with Installation() as server, contextlib.ExitStack() as readers:
        domain, marker = Domain(server, receiver), secrets.token_hex(8)
        (task,) = fail_jobs(domain, [marker])
        assert find_ids(domain, message=marker) == [task]
        for path in (server.directory / "waybill-data").glob("views*.db"):
            reader = readers.enter_context(
                contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True))
            )
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM tasks").fetchall()
        assert domain.call("POST", "tasks/erase", {"filter": {"id": task}})["state"] == "pending"
        readers.close()
        wait_until(lambda: find_files_with(server.directory / "waybill-data", marker) == [], 0.2)
