"""Tests input as people type it, and the errors that name a field or an option."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json

import pytest
from search_support import fail_jobs, find_ids, get_problem, read_cli_output, run_cli

URL = "http://127.0.0.1:9/in"


def test_enumerated_values_are_accepted_in_any_letter_case(domain):
    ids = fail_jobs(
        domain, ["x"], kind="Agent-Action", on_abort="RETRY", retry="Webhook", interruption="NONE"
    )
    task = domain.call("GET", f"tasks/{ids[0]}")
    assert (task["kind"], task["on_abort"], task["retry"]["limit"]) == ("agent_action", "retry", 16)
    assert (
        find_ids(
            domain, status="failed,Rate_Regulated,rate-regulated", run_state="completed", long_running="False"
        )
        == ids
    )
    assert domain.call("GET", "stats?group_by=Service&bucket_ms=10000")["series"][0]["key"] == "report"
    dry_run = {"filter": {"status": ["Failed", "RATE_REGULATED"]}, "dry_run": True}
    assert domain.call("POST", "tasks/restart", dry_run)["matched"] == 1
    assert ids[0] in read_cli_output(domain, "tasks", "--status", "failed,rate_regulated")
    assert ids[0] in read_cli_output(domain, "tasks", "--status", "done, failed")

    auth = {"type": "Basic", "username": "ann", "password": "secret"}
    domain.put_partner("acme", auth=auth)
    domain.call("POST", "tasks", {"partner": "acme", "document": {"content": "x"}})
    assert domain.receiver.wait_for_requests(1)[0][1]["Authorization"] == "Basic YW5uOnNlY3JldA=="
    assert len(domain.call("GET", "audit?subject=Partner")["changes"]) == 1


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("europe/berlin", "Europe/Berlin"),
        ("utc", "UTC"),
        ("AMERICA/PORT-AU-PRINCE", "America/Port-au-Prince"),
    ],
)
def test_zone_is_stored_in_its_official_spelling(domain, typed, stored):
    timing = {"cron": "0 9 * * *", "zone": typed}
    schedule = {"type": "COMPLEX", "task": {"service": "report"}, **timing}
    assert domain.call("PUT", "schedules/daily", schedule)["zone"] == stored
    assert domain.call("PUT", "queues/nightly", timing)["zone"] == stored
    assert domain.put_partner("acme", window=timing)["window"]["zone"] == stored
    assert "09:00:00" in read_cli_output(
        domain, "schedule", "preview", "--cron", timing["cron"], "--zone", typed
    )


def test_time_without_seconds_is_accepted(domain):
    task = read_cli_output(domain, "submit", "report", "--run-at", "2127-01-08T13:00+01:00").strip()
    assert domain.call("GET", f"tasks/{task}")["run_at"] == "2127-01-08T12:00:00.000Z"
    assert find_ids(domain, created_after="2020-01-08T13:00Z") == [task]


@pytest.mark.parametrize(
    ("period", "per_ms"), [("min", 60_000), ("sec", 1000), ("2hours", 7_200_000), ("1m5ms", 60_005)]
)
def test_rate_accepts_unit_names(domain, period, per_ms):
    read_cli_output(domain, "partner", "add", "acme", URL, "--rate", f"100/{period}")
    assert domain.call("GET", "partners/acme")["rate"] == {"limit": 100, "per_ms": per_ms}


@pytest.mark.parametrize("time", ["2027-01-04T09:30:00", "2027-01-04 09:30", "2027-01-04"])
def test_time_without_offset_is_rejected_as_such(domain, time):
    detail = get_problem(domain, "POST", "tasks", {"service": "report", "run_at": time})["detail"]
    assert detail.startswith("run_at has no UTC offset")
    suggestion = detail.split("as in ")[1].split(" or ")[0]
    domain.call("POST", "tasks", {"service": "report", "run_at": suggestion})
    for arguments in (
        ["tasks", "--ended-after"],
        ["audit", "--since"],
        ["replay", "--at"],
        ["submit", "a", "--run-at"],
    ):
        assert f"{arguments[-1]} has no UTC offset" in run_cli(domain, *arguments, time).stderr


@pytest.mark.parametrize(
    ("method", "path", "body", "field"),
    [
        ("PUT", "partners/a", {"url": URL, "rate": {"limit": 1, "per_ms": 0}}, "rate.per_ms"),
        ("PUT", "partners/a", {"url": URL, "queue": "missing"}, "queue"),
        ("PUT", "partners/a", {"url": URL, "window": {"cron": "61 * * * *"}}, "window.cron"),
        ("PUT", "queues/a", {"cron": "@daily", "zone": "mars/olympus"}, "zone"),
        ("PUT", "schedules/a", {"type": "once", "task": {"service": "a"}}, "at"),
        ("POST", "tasks", {"service": "a", "retry": {"factor": 0.5}}, "retry.factor"),
        ("POST", "tasks", {"service": "a", "attributes": {"a b": 1}}, "attributes.a b"),
        (
            "POST",
            "tasks/batch",
            {"tasks": [{"service": "a"}, {"service": "a", "parent": "0000000000001"}]},
            "tasks[1].parent",
        ),
        ("POST", "tasks/restart", {"filter": {"status": "faled"}}, "filter.status"),
        ("GET", "tasks?limit=0", None, "limit"),
    ],
)
def test_problem_names_its_field(domain, method, path, body, field):
    problem = get_problem(domain, method, path, body)
    assert problem["field"] == field
    assert problem["detail"].startswith(f"{field} ")


def test_problem_of_the_whole_body_has_no_field(domain):
    assert "field" not in get_problem(domain, "POST", "tasks", [1])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("submit a --retry-factor 0.5", "--retry-factor must be 1 or more"),
        ("submit a --retries 9999999999", "--retries must be"),
        ("submit a --on-abort never", '--on-abort cannot be "never"'),
        ("submit a --kind run_at", '--kind cannot be "run_at"'),
        ("submit a --after 0000000000001", "--after names 0000000000001"),
        ("submit a --file - --retry-factor 0.5", "--retry-factor must be 1 or more"),
        ("submit a --file - --parent 0000000000001", "--parent names 0000000000001"),
        ("tasks --status faled", '--status cannot be "faled"; did you mean "FAILED"?'),
        ("restart --partner nobody", "--partner names no partner"),
        (f"partner add a {URL} --rate 1/0s", "the period in --rate must be"),
        (f"partner add a {URL} --window @daily --zone mars", '--zone "mars" is not a known time zone'),
        (f"partner add a {URL} --window @daily --window-length 0", "--window-length must be"),
        (
            f"partner add a {URL} --queue nightly",
            "--queue nightly does not exist; run `waybill queue add nightly` first",
        ),
        ("schedule add a report --every 1ms", "--every must be from"),
        ("schedule add a report --hours 9", "--minutes must be given"),
        ('schedule add a --every 1h --task {"service":"a","timeout_ms":-1}', "timeout_ms in --task must be"),
    ],
)
def test_command_line_error_names_the_option(domain, command, expected):
    result = run_cli(domain, *command.split(), stdin="1\n")
    assert result.returncode == 1
    assert f": {expected}" in result.stderr


@pytest.mark.parametrize(
    "command", ["restart --created-after", "tasks --ended-after", "audit --since", "watch --since"]
)
def test_invalid_time_is_a_usage_error_that_suggests_an_age(domain, command):
    name, option = command.split()
    result = run_cli(domain, name, option, "yesterday")
    assert result.returncode == 2
    assert f": {option} must be an RFC 3339 time" in result.stderr
    assert "an age such as 2h" in result.stderr


def test_deliver_error_names_the_option(domain):
    domain.put_partner("acme")
    result = run_cli(domain, "deliver", "acme", "-", "--retry-factor", "0.5", stdin="x")
    assert "--retry-factor must be 1 or more" in result.stderr


def submit_and_list_inputs(domain, path, content, *arguments):
    path.write_bytes(content)
    ids = read_cli_output(domain, "submit", *arguments, "--file", path).split()
    return [domain.call("GET", f"tasks/{task}")["input"] for task in ids]


@pytest.mark.parametrize("indent", [None, 2])
def test_submit_file_takes_a_json_array(domain, tmp_path, indent):
    inputs = [[1, 2], {"name": "Zoë"}, 9007199254740993]
    tasks = json.dumps([{"service": "report", "input": each} for each in inputs], indent=indent)
    windows_content = b"\xef\xbb\xbf" + tasks.replace("\n", "\r\n").encode()
    assert submit_and_list_inputs(domain, tmp_path / "tasks.txt", windows_content) == inputs
    content = json.dumps(inputs, indent=indent).encode()
    assert submit_and_list_inputs(domain, tmp_path / "inputs.json", content, "report") == inputs


def test_submit_file_keeps_lines_that_are_arrays(domain, tmp_path):
    assert submit_and_list_inputs(domain, tmp_path / "a.json", b"[1]\n[2]\n", "report") == [[1], [2]]
    assert submit_and_list_inputs(domain, tmp_path / "a.jsonl", b"[1,2]\n", "report") == [[1, 2]]
    assert (
        "has one line, which is one input"
        in run_cli(domain, "submit", "a", "--file", "-", stdin="[1,2]").stderr
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('[{"service":"a"},{"servce":"a"}]', "item 2: servce is not a known field"),
        (
            '[{"service":"a"},{"partner":"nobody","document":{"content":""}}]',
            "item 2: partner nobody does not exist",
        ),
        ('[\n{"service":"a"},\n', "is not valid JSON"),
    ],
)
def test_invalid_array_submits_nothing(domain, content, expected):
    result = run_cli(domain, "submit", "--file", "-", stdin=content)
    assert (result.returncode, expected in result.stderr) == (1, True), result.stderr
    assert find_ids(domain) == []
