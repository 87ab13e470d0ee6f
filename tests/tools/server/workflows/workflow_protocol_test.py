"""The server's side of workflows, driven over HTTP as a client library would."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from installation import (
    BROKERS,
    IS_KAFKA,
    Installation,
    find_files_with,
    parse_json_lines,
    run_waybill,
    wait_until,
)
from local_server import PROGRAM, ROOT

MIB = 1 << 20
HOUR_MS = 3_600_000


class Attempt:
    def __init__(self, server, claimed):
        self.server, self.task, self.token = server, claimed["task"], claimed["token"]
        self.page = claimed.get("workflow")

    def report(self, status, **fields):
        report = {"task": self.task, "token": self.token, "status": status, **fields}
        return self.server.call("POST", "reports", {"reports": [report]})["results"][0]

    def store(self, *checkpoints):
        return self.report("progress", checkpoints=checkpoints)

    def suspend(self, **fields):
        assert self.report("suspend", cursor=self.page["cursor"], **fields)["suspended"]

    def list_entries(self):
        return [entry.get("name", entry["type"]) for entry in self.page["entries"]]


class Service:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def submit(self, **fields):
        return self.server.call("POST", "tasks", {"service": self.name, **fields})["id"]

    def claim_all(self, **fields):
        claim = {"worker": "w", "services": [self.name], "workflows": [self.name], "max": 1000, **fields}
        return [Attempt(self.server, each) for each in self.server.call("POST", "claims", claim)["attempts"]]

    def claim(self, **fields):
        return self.claim_all(wait_ms=60_000, max=1, **fields)[0]

    def start(self, **fields):
        self.submit(**fields)
        return self.claim()


class WorkflowServer(Installation):
    def get_task(self, task):
        return self.call("GET", f"tasks/{task}")

    def get_state(self, task):
        return "{status} {run_state}".format(**self.get_task(task))

    def get_history(self, task):
        return " ".join(event["type"] for event in self.call("GET", f"tasks/{task}/events")["events"])

    def send_signal(self, task, name, **fields):
        return self.call("POST", f"tasks/{task}/signals", {"name": name, **fields})

    def post_action(self, task, action, **fields):
        return self.call("POST", f"tasks/{task}/{action}", fields)

    def run_cli(self, *arguments):
        return subprocess.check_output([PROGRAM, *arguments], env=self.environment, text=True)

    def restart(self):
        self.kill()
        self.start()


@pytest.fixture(scope="module")
def server():
    with WorkflowServer() as server:
        yield server


@pytest.fixture
def flow(server, request):
    return Service(server, request.node.originalname)


@pytest.fixture
def children(server, flow):
    return Service(server, f"{flow.name}-child")


def raises_error(text):
    return pytest.raises(RuntimeError, match=text)


def test_first_write_of_a_checkpoint_wins_and_a_stale_token_writes_none(server, flow):
    attempt = flow.start()
    timer = {"name": "a", "status": "waiting", "until": 5}
    assert attempt.store(timer, timer, {"name": "a", "value": 2**63 + 1}, {"name": "a", "value": 2})["ok"]
    assert attempt.store({"name": "a", "value": 3}, timer | {"wait": 2})["ok"]
    attempt.report("return", checkpoints=[{"name": "b"}])
    assert attempt.store({"name": "c"})["code"] == "stale_attempt"

    entries = flow.claim().page["entries"]
    assert [(entry["name"], entry.get("value")) for entry in entries] == [
        ("a", None),
        ("a", 2**63 + 1),
        ("b", None),
    ]
    assert server.call("GET", f"tasks/{attempt.task}/checkpoints") == {
        "checkpoints": entries,
        "signals": [],
        "next": None,
    }


def test_workflow_keeps_its_progress_across_attempts_and_a_job_does_not(server, flow, children):
    progress = {"done": 3, "total": 9}
    for service, workflows, expected in ((flow, [flow.name], progress), (children, [], None)):
        task = service.submit()
        assert service.claim(workflows=workflows).report("return", progress=progress)["ok"]
        assert service.claim(workflows=workflows).report("success")["ok"]
        assert server.get_task(task)["progress"] == expected


def test_lost_worker_aborts_a_job_but_not_a_workflow_that_makes_progress(server, flow, children):
    job = children.submit()
    children.claim(lease_ms=1, workflows=[])
    server.wait_for_status(job, "ABORTED")

    task = flow.submit(retry={"limit": 1, "wait_ms": 0})
    for index in range(3):
        attempt = flow.claim()
        attempt.report("return", checkpoints=[{"name": f"step-{index}"}])
        flow.claim(lease_ms=1)
    flow.claim(lease_ms=1)
    server.wait_for_status(task, "ABORTED")
    assert server.get_history(task).count("Aborted") == 4


def test_suspended_workflow_keeps_its_key_and_its_wait_across_a_server_restart(server, flow):
    attempt = flow.start(mediation_key=flow.name, retry={"limit": 0})
    second = flow.submit(mediation_key=flow.name)
    attempt.suspend(until=attempt.page["now"] + HOUR_MS, signals=["approval"])
    attempt.suspend(signals=["approval"])
    timer = flow.start()
    timer.suspend(until=timer.report("progress", cursor=0)["now"] + 2000)
    server.restart()
    assert flow.claim().task == timer.task
    assert server.get_history(timer.task) == "Created Attempted Suspended Released Attempted"

    server.send_signal(attempt.task, "other")
    task = server.get_task(attempt.task)
    assert (server.get_state(attempt.task), task["retries"], task["long_running"]) == (
        "PENDING MEDIATING",
        0,
        True,
    )
    assert task["waiting_for"] == {"signals": ["approval"], "until": task["next_attempt_at"]}
    assert "approval" in server.run_cli("show", attempt.task)
    assert flow.claim_all() == []

    server.run_cli("signal", attempt.task, "approval", '{"by":"ann"}')
    resumed = flow.claim()
    assert (resumed.task, resumed.page["entries"][1]["value"]) == (attempt.task, {"by": "ann"})
    assert '{"by":"ann"}' in server.run_cli("checkpoints", attempt.task)
    resumed.report("success")
    assert flow.claim().task == second


def test_early_signal_is_kept_and_a_repeat_counts_once(server, flow):
    task = flow.submit()
    first = server.send_signal(task, "go", payload=1, idempotency_key="k")
    assert server.send_signal(task, "go", payload=2, idempotency_key="k") == first
    attempt = flow.claim()
    assert [entry["value"] for entry in attempt.page["entries"]] == [1]

    server.send_signal(task, "go", payload=3)
    result = attempt.report(
        "suspend", cursor=attempt.page["cursor"], signals=["go"], checkpoints=[{"name": "a"}]
    )
    assert (result["suspended"], [entry["value"] for entry in result["entries"]]) == (False, [3])
    assert not attempt.report("suspend", cursor=result["cursor"], until=result["now"])["suspended"]
    attempt.report("success")
    assert server.send_signal(task, "go", idempotency_key="k") == first
    with raises_error("already_final"):
        server.send_signal(task, "go")


def test_signal_that_races_a_suspension_is_never_lost(server, flow):
    attempts = [flow.start() for _ in range(30)]
    with ThreadPoolExecutor(8) as threads:
        races = [
            (
                threads.submit(server.send_signal, attempt.task, "go"),
                threads.submit(attempt.report, "suspend", cursor=attempt.page["cursor"], signals=["go"]),
            )
            for attempt in attempts
        ]
    resumed = {attempt.task: attempt.page for attempt in flow.claim_all()}
    for signal, suspension in races:
        result = suspension.result()
        page = resumed.pop(result["task"]) if result["suspended"] else result
        assert [entry["seq"] for entry in page["entries"]] == [signal.result()["seq"]]
    assert resumed == {}


def test_awaited_child_wakes_its_parent_and_its_failure_does_not_fail_it(server, flow, children):
    attempt = flow.start(mediation_key=flow.name)
    call = {"parent": attempt.task, "awaited": True}
    with raises_error("dependency cycle"):
        children.submit(mediation_key=flow.name, **call)
    with raises_error("awaited needs a parent"):
        children.submit(awaited=True)
    child = children.submit(idempotency_key=flow.name, input=1, **call)
    assert children.submit(idempotency_key=flow.name, input=2, **call) == child
    attempt.suspend()
    assert server.get_task(attempt.task)["blocked_by"] == [child]

    server.post_action(child, "resubmit")
    assert flow.claim_all() == []
    children.claim(workflows=[]).report("fail", retry=False, message="no paper")
    large = children.submit(**call)
    children.claim().report("success", output="a" * MIB)
    attempt = flow.claim()
    failure, success = attempt.page["entries"]
    assert (failure["task"], failure["status"], failure["message"]) == (child, "FAILED", "no paper")
    assert (success["task"], success["value_omitted"], "value" in success) == (large, True, False)
    attempt.report("success")
    server.wait_for_status(attempt.task, "DONE")


def test_repeated_call_after_a_restart_reruns_a_failed_child_and_reports_a_finished_one(
    server, flow, children
):
    attempt = flow.start()
    calls = [{"parent": attempt.task, "awaited": True, "idempotency_key": flow.name + name} for name in "ab"]
    failed, finished = [children.submit(**call) for call in calls]
    children.claim().report("fail", retry=False)
    attempt.report("fail", retry=False)
    children.claim().report("success", output=7)

    server.post_action(attempt.task, "restart")
    attempt = flow.claim()
    assert attempt.page["entries"] == []
    assert [children.submit(**call) for call in calls * 2] == [failed, finished] * 2
    children.claim().report("success", output=8)
    entries = attempt.report("progress", cursor=0)["entries"]
    assert [(entry["task"], entry["value"]) for entry in entries] == [(finished, 7), (failed, 8)]


def test_failed_workflow_keeps_its_children_and_passes_its_attributes_to_them():
    with WorkflowServer() as server:
        flow, children = Service(server, "flow"), Service(server, "child")
        attempt = flow.start(attributes={"customer": "4711", "part": "all"})
        child = children.start(parent=attempt.task, awaited=True, attributes={"part": "one"})
        assert server.get_task(child.task)["attributes"] == {"customer": "4711", "part": "one"}
        child.report("success")
        # An unfinished child keeps the workflow from being removed.
        unfinished = children.start(parent=attempt.task)
        attempt.report("fail", retry=False)
        assert server.clean_up()["changed"] == 0
        unfinished.report("success")
        assert server.clean_up()["changed"] == 3


def test_interrupt_stops_children_and_lets_the_workflow_compensate(server, flow, children):
    attempt = flow.start()
    task = attempt.task
    child = children.submit(parent=task, awaited=True)
    attempt.suspend(signals=["approval"])
    server.post_action(task, "interrupt")
    server.wait_for_status(child, "STOPPED")
    with raises_error("already_interrupting"):
        server.post_action(task, "interrupt")

    flow.claim(lease_ms=1)
    attempt = flow.claim()
    assert (attempt.list_entries(), server.get_state(task)) == (
        ["interrupt", "child"],
        "RUNNING INTERRUPTING",
    )
    refund = children.submit(parent=task, awaited=True, compensates=True)
    attempt.suspend(checkpoints=[{"name": "reserve"}, {"name": "approval", "status": "interrupted"}])
    server.restart()
    children.claim().report("success")
    flow.claim().report("interrupted")
    assert (server.get_state(task), server.get_state(refund)) == ("STOPPED INTERRUPTED", "DONE COMPLETED")

    server.post_action(task, "restart")
    assert flow.claim().list_entries() == ["reserve"]


def test_forced_interrupt_skips_the_compensation(server, flow, children):
    attempt = flow.start()
    refund = children.submit(parent=attempt.task, compensates=True)
    attempt.suspend()
    with raises_error("is_workflow"):
        server.post_action(attempt.task, "resubmit")
    server.post_action(attempt.task, "interrupt")
    assert server.get_state(refund) == "NEW QUEUED"
    server.run_cli("interrupt", attempt.task, "--force")
    assert server.get_state(attempt.task) == "STOPPED INTERRUPTED"
    server.wait_for_status(refund, "STOPPED")


def test_restart_discards_the_failed_step_or_all_from_a_named_one(server, flow):
    def restart(*options):
        server.run_cli("restart", task, *options)
        attempt = flow.claim()
        attempt.report("success")
        return attempt.page["run"], attempt.page["generation"], attempt.list_entries()

    attempt = flow.start()
    task = attempt.task
    server.send_signal(task, "signal")
    steps = [
        ("caught", "failed"),
        ("charge", "waiting"),
        ("pack", "done"),
        ("charge", "failed"),
        ("sibling", "failed"),
        ("label", "done"),
    ]
    checkpoints = [{"name": name, "status": status} for name, status in steps]
    attempt.report("fail", retry=False, failed_step="charge", checkpoints=checkpoints)

    with raises_error("unknown_step"):
        server.post_action(task, "restart", from_step="typo")
    assert restart() == (1, 0, ["signal", "caught", "pack", "label"])
    assert restart("--force", "--from-step", "pack") == (2, 1, ["signal", "caught"])
    assert restart("--force") == (3, 2, ["signal"])


def test_restart_discards_the_steps_that_a_discarded_step_caused(server, flow):
    def restart(**fields):
        server.post_action(task, "restart", **fields)
        attempt = flow.claim()
        return attempt, [f"{entry['type']} {entry['name']}" for entry in attempt.page["entries"]]

    attempt = flow.start()
    task = attempt.task
    checkpoints = [
        {"name": "caught", "status": "failed"},
        {"name": "pack", "cause": "caught"},
        {"name": "charge", "status": "failed", "cause": "caught"},
        {"name": "refund", "status": "waiting", "cause": "charge"},
        {"name": "refund", "status": "failed", "cause": "charge"},
        {"name": "concurrent", "cause": "caught"},
        {"name": "alert", "cause": "refund"},
    ]
    attempt.report("fail", retry=False, failed_step="charge", checkpoints=checkpoints)
    attempt, entries = restart()
    kept = ["checkpoint caught", "checkpoint pack"]
    expected = [*kept, "discarded refund", "checkpoint concurrent", "discarded alert"]
    assert entries == expected
    listed = server.call("GET", f"tasks/{task}/checkpoints")["checkpoints"]
    assert [entry.get("cause") for entry in listed] == [None, "caught", "caught"]

    # The failed step keeps its key, even if its cause is discarded.
    checkpoints = [
        {"name": "charge", "status": "interrupted"},
        {"name": "refund", "cause": "charge"},
        {"name": "alert", "status": "failed", "cause": "charge"},
    ]
    attempt.report("fail", retry=False, failed_step="alert", checkpoints=checkpoints)
    server.restart()
    attempt, entries = restart()
    assert entries == [*expected, "discarded refund"]

    attempt.report("fail", retry=False)
    assert restart(from_step="concurrent")[1] == kept


def test_restart_errors_of_the_command_line_name_its_options_and_commands(server, flow):
    def get_error(*options):
        command = [PROGRAM, "restart", attempt.task, *options]
        return subprocess.run(command, env=server.environment, text=True, capture_output=True).stderr

    attempt = flow.start()
    attempt.report("success", checkpoints=[{"name": "pack"}])
    assert "restart it with --force" in get_error()
    assert f"`waybill checkpoints {attempt.task}` lists" in get_error("--force", "--from-step", "typo")


def test_claim_of_a_long_history_has_only_its_end_and_the_rest_is_paged(server, flow):
    attempt = flow.start()
    names = [f"step-{index}" for index in range(1500)]
    attempt.store(*({"name": name} for name in names[:1000]))
    attempt.report("return", checkpoints=[{"name": name} for name in names[1000:]])
    attempt = flow.claim()
    assert attempt.list_entries() == names[-8:]
    assert attempt.page["after"] == attempt.page["entries"][0]["seq"] - 1

    first = attempt.report("progress", cursor=0)
    second = attempt.report("progress", cursor=first["cursor"])
    assert (first["more"], "more" in second) == (True, False)
    assert [entry["name"] for entry in first["entries"] + second["entries"]] == names
    listed = json.loads(server.run_cli("checkpoints", attempt.task, "--json"))["entries"]
    assert [entry["name"] for entry in listed] == names


def test_invalid_requests_are_rejected_with_their_cause(server, flow, children):
    attempt = flow.start()
    largest = "a" * (MIB - 2)
    result = attempt.report("success", checkpoints=[{"name": "a"}, {"name": "b", "value": largest + "a"}])
    assert (result["code"], 'step "b"' in result["detail"]) == ("checkpoint_too_large", True)
    assert server.get_history(attempt.task) == "Created Attempted"
    assert attempt.store({"name": "b", "value": largest})["ok"]
    server.send_signal(attempt.task, "a", payload=largest)
    with raises_error("too_large"):
        server.send_signal(attempt.task, "a", payload=largest + "a")
    attempt.report("return")
    attempt = flow.claim()
    assert len(attempt.report("progress", cursor=0)["entries"]) == 2

    for cause, status, fields in [
        ("cursor is required", "suspend", {}),
        ("until needs the status", "progress", {"until": 1}),
        (r"checkpoints\[0\].name", "progress", {"checkpoints": [{"name": "a" * 1025}]}),
        ("1000", "progress", {"checkpoints": [{"name": "a"}] * 1001}),
    ]:
        with raises_error(cause):
            attempt.report(status, **fields)
    with raises_error("must also be in services"):
        flow.claim_all(workflows=["other"])
    children.submit()
    assert children.claim(workflows=[]).report("suspend", cursor=0)["code"] == "not_a_workflow"
    with raises_error("not_a_workflow"):
        server.send_signal(children.submit(steps=[{"service": "idle"}]), "a")


@pytest.mark.skipif(IS_KAFKA, reason="it is slow, and the limits do not depend on the journal")
def test_history_limits_are_enforced():
    with WorkflowServer() as server:
        flow = Service(server, "flow")
        attempt = flow.start()
        for start in range(0, 100_000, 1000):
            assert attempt.store(*({"name": str(index)} for index in range(start, start + 1000)))["ok"]
        assert attempt.store({"name": "0"})["ok"]
        assert attempt.store({"name": "one more"})["code"] == "too_many_checkpoints"

        attempt = flow.start()
        value = "a" * (MIB - 5)
        for index in range(128):
            assert attempt.store({"name": f"{index:03}", "value": value})["ok"]
        assert attempt.store({"name": "a"})["code"] == "history_too_large"
        with raises_error("history_too_large"):
            server.send_signal(attempt.task, "a")

        task = flow.submit()
        with ThreadPoolExecutor(32) as threads:
            list(threads.map(lambda _: server.send_signal(task, "a"), range(10_000)))
        with raises_error("too_many_signals"):
            server.send_signal(task, "a")


def test_idempotency_key_filter_finds_jobs_and_deliveries_in_every_scope(server, flow):
    key = flow.name
    server.call("PUT", "queues/pickup", {})
    server.call("PUT", "partners/acme", {"url": "http://127.0.0.1:1/", "queue": "pickup"})
    delivery = {"partner": "acme", "document": {"id": "PO-1", "content": "a"}, "idempotency_key": key}
    ids = [
        flow.submit(idempotency_key=key),
        flow.submit(idempotency_key=key, mediation_key="m"),
        server.call("POST", "tasks", delivery)["id"],
    ]
    flow.submit(idempotency_key=f"{key}-other", mediation_key="m")

    def list_ids(query):
        return [
            task["id"]
            for task in reversed(server.call("GET", f"tasks?idempotency_key={key}{query}")["tasks"])
        ]

    assert (list_ids(""), list_ids(f"&service={flow.name}"), list_ids("&document=PO-1")) == (
        ids,
        ids[:2],
        ids[2:],
    )
    assert (
        json.loads(server.run_cli("tasks", "--idempotency-key", key, "--count", "--json"))["status"]["NEW"]
        == 2
    )
    server.call("POST", "tasks/interrupt", {"filter": {"idempotency_key": key}})
    assert server.erase({"idempotency_key": key}) == (3, 3)
    assert list_ids("") == []
    assert key not in json.dumps(server.call("GET", "audit"))


def test_workflow_data_is_exported_archived_and_erased_but_never_published():
    def run_workflow(marker):
        attempt = flow.start(attributes={"customer": marker[0]})
        attempt.suspend(
            signals=[f"{marker}-name"],
            checkpoints=[{"name": f"{marker}-step", "value": f"{marker}-value" * 40_000}],
        )
        server.send_signal(
            attempt.task, f"{marker}-name", payload=f"{marker}-payload", idempotency_key=f"{marker}-key"
        )
        flow.claim().report("success")
        return attempt.task

    with WorkflowServer() as server:
        flow = Service(server, "flow")
        archived = run_workflow("ARCHIVED")
        assert server.clean_up()["changed"] == 1
        wait_until(lambda: not find_files_with(server.directory / "waybill-data", "ARCHIVED-"))
        live = run_workflow("LIVE")
        assert not any(marker in json.dumps(server.replay()) for marker in ["LIVE-", "ARCHIVED-"])
        if IS_KAFKA:
            kcat = ["kcat", "-Ceq", "-b", BROKERS, "-t", f"{server.topic_prefix}.tasks.default"]
            wait_until(lambda: subprocess.check_output(kcat).count(live.encode()) >= 7)
            assert b"LIVE-" not in subprocess.check_output(kcat)

        bundle = server.export("--service", "flow")
        assert run_waybill("verify", bundle).returncode == 0
        for task, marker in [(archived, "ARCHIVED"), (live, "LIVE")]:
            entries = parse_json_lines((bundle / "tasks" / task / "workflow.jsonl").read_text())
            assert [entry["value"] for entry in entries] == [f"{marker}-value" * 40_000, f"{marker}-payload"]

        assert find_files_with(server.archive, "ARCHIVED-name")
        assert server.erase({"service": "flow"}) == (2, 2)
        assert find_files_with(server.archive, "ARCHIVED-") == []
        wait_until(lambda: not find_files_with(server.directory / "waybill-data", "LIVE-"))
        assert server.call("GET", f"tasks/{live}/checkpoints") == {
            "checkpoints": [],
            "signals": [],
            "next": None,
        }
        assert server.verify()["views_compared"]


@pytest.mark.skipif(IS_KAFKA, reason="it starts its own server")
def test_benchmark_resumes_its_suspended_workflows():
    output = subprocess.check_output(
        [sys.executable, ROOT / "tools/benchmarks/suspended_workflows.py", "1000"], text=True
    )
    assert "1000 suspended" in output
