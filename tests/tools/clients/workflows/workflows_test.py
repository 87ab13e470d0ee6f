"""Runs the same workflows on each installed client, against a real server."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import hashlib
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
import waybill
from installation import TIMEOUT_SECONDS, wait_until
from installed_clients import install_client_program
from local_server import LocalServer
from lossy_proxy import LossyProxy


class Scenario:
    """The workers append a line to the file `calls` for each call, and gates are files beside it."""

    def __init__(self, command, server):
        self.command, self.server = command, server
        self.client = waybill.Client(server.url, server.token, patience=TIMEOUT_SECONDS)
        self.workers = []
        self.open_gate("calls")

    def start_worker(self, concurrency=10, **environment):
        command = [*self.command, str(concurrency)]
        worker = subprocess.Popen(
            command, cwd=self.server.directory, env=self.server.environment | environment
        )
        self.workers.append(worker)
        return worker

    def start_workflow(self, service, input=None, **environment):
        self.start_worker(**environment)
        return self.client.submit(service, input)["id"]

    def stop_worker(self):
        self.workers[-1].terminate()
        assert self.workers[-1].wait(TIMEOUT_SECONDS) == 0

    def replace_worker(self, **environment):
        """The new worker has no run in memory, so it replays."""
        self.stop_worker()
        self.start_worker(**environment)

    def open_gate(self, name):
        (self.server.directory / name).touch()

    def get_calls(self):
        return (self.server.directory / "calls").read_text().splitlines()

    def wait_for_calls(self, *lines):
        wait_until(lambda: set(lines) <= set(self.get_calls()))

    def wait_for_suspension(self, task, signal_name="next"):
        wait_until(lambda: signal_name in self.client.task(task).get("waiting_for", {}).get("signals", []))

    def get_results(self, task):
        return {
            each["name"]: each["status"]
            for each in self.client.checkpoints(task)
            if each["status"] != "waiting"
        }

    def get_event_types(self, task):
        return [event["type"] for event in self.client.events(task)]

    def get_output(self, task):
        return self.client.result(task, TIMEOUT_SECONDS)

    def get_failure_message(self, task):
        final_task = self.client.wait(task, TIMEOUT_SECONDS)
        assert final_task["status"] == "FAILED"
        return final_task["transport_message"]

    def resume_and_get_output(self, task):
        self.client.send_signal(task, "next")
        return self.get_output(task)


@pytest.fixture(scope="module", params=[".py", ".ts"], ids=["python", "typescript"])
def command(request, tmp_path_factory):
    program = Path(__file__).with_name("workflows_program").with_suffix(request.param)
    return install_client_program(program, tmp_path_factory.mktemp("project"))


@pytest.fixture
def scenario(command):
    with LocalServer() as server:
        scenario = Scenario(command, server)
        yield scenario
        for worker in scenario.workers:
            worker.kill()
            worker.wait()


def assert_matches(texts, patterns):
    for text, pattern in zip(texts, patterns, strict=True):
        assert re.search(pattern, str(text)), text


def test_repeated_names_are_numbered_and_a_cached_run_is_not_replayed(scenario):
    task = scenario.start_workflow("loop", ["item", "item#2", "item", "item"])
    for index in range(4):
        scenario.wait_for_calls(str(index))
        scenario.wait_for_suspension(task)
        scenario.client.send_signal(task, "next")
    assert scenario.get_output(task) == [0, 1, 2, 3]
    assert list(scenario.get_results(task))[::2] == ["item", "item#2", "item#3", "item#4"]
    assert scenario.get_calls() == ["function", "0", "1", "2", "3"]
    assert scenario.client.task(task)["retries"] == 0


def test_cached_run_continues_after_another_worker_advanced_it(scenario):
    task = scenario.start_workflow("loop", ["item"] * 3, concurrency=1)
    scenario.wait_for_suspension(task)
    scenario.client.submit("gated", "occupied")
    scenario.wait_for_calls("occupied")
    scenario.start_worker()
    scenario.client.send_signal(task, "next")
    scenario.wait_for_calls("1")
    scenario.wait_for_suspension(task)
    scenario.stop_worker()
    scenario.open_gate("occupied")
    scenario.client.send_signal(task, "next")
    assert scenario.resume_and_get_output(task) == [0, 1, 2]
    assert scenario.get_calls() == ["function", "0", "occupied", "function", "1", "2"]


def test_replay_returns_the_values_of_the_first_execution(scenario):
    task = scenario.start_workflow("values")
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    scenario.resume_and_get_output(task)
    first, replayed = scenario.get_calls()
    assert first == replayed
    assert "-01-01T00:00:00" in first


def test_invalid_result_fails_its_step_without_a_retry(scenario):
    task = scenario.start_workflow("invalid")
    expected = [
        "StepFailed: step invalid failed: InvalidResult: .*(: a set|the value is a Set).* not JSON",
        "invalid#2 .*(object|Response).* not JSON-serializable",
        "invalid#3 .*(NaN|nan)",
        "invalid#4 .*1048577 bytes, and the limit is 1048576",
        "invalid#5 .*nested more than 100 levels",
        "invalid#6 .*surrogate",
        "step inner was called inside step outer",
        "^1048574$",
    ]
    assert_matches(scenario.get_output(task), expected)
    assert len(scenario.client.checkpoints(task)) == len(expected)


def test_rejected_output_fails_the_workflow_and_keeps_its_last_step(scenario):
    task = scenario.start_workflow("oversized")
    with pytest.raises(waybill.TaskFailed, match="FAILED: the server rejected .*output"):
        scenario.get_output(task)
    assert scenario.get_results(task) == {"last": "done"}


def test_workflow_suspends_only_after_its_parallel_steps_end(scenario):
    task = scenario.start_workflow("parallel")
    scenario.wait_for_calls("left", "right", "after pause")
    scenario.open_gate("right")
    wait_until(lambda: "branch#2" in scenario.get_results(task))
    assert "Suspended" not in scenario.get_event_types(task)
    scenario.open_gate("left")
    scenario.wait_for_suspension(task)
    assert scenario.resume_and_get_output(task) == ["left", "right", "after pause", None]


def test_replay_of_a_race_has_the_same_winner(scenario):
    task = scenario.start_workflow("race")
    scenario.wait_for_calls("winner fast")
    scenario.open_gate("slow")
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    scenario.resume_and_get_output(task)
    assert sorted(scenario.get_calls()) == ["fast", "fast", "slow", "winner fast", "winner fast"]


def test_cancelled_wait_consumes_no_signal(scenario):
    task = scenario.start_workflow("first")
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    scenario.client.send_signal(task, "vote", "yes")
    assert scenario.resume_and_get_output(task) == ["timer", "signal", "yes"]


def test_early_signals_are_kept_in_order_and_a_repeat_counts_once(scenario):
    task = scenario.client.submit("signals", [None, 60, 0.05], idempotency_key="ballot")["id"]
    for vote in ("yes", "yes", "no"):
        scenario.client.send_signal(task, "vote", vote, idempotency_key=vote)
    scenario.start_worker()
    assert_matches(scenario.get_output(task), ["^yes$", "^no$", "(TimeoutError|WaitTimedOut): signal vote"])
    scenario.client.submit("signals", [])
    assert [each["id"] for each in scenario.client.tasks(idempotency_key="ballot")] == [task]
    with pytest.raises(waybill.Refused, match="409"):
        scenario.client.send_signal(task, "vote")


def test_signal_after_the_deadline_is_left_for_the_next_wait(scenario):
    task = scenario.start_workflow("signals", [3, None])
    scenario.wait_for_suspension(task, "vote")
    scenario.stop_worker()
    wait_until(lambda: "Released" in scenario.get_event_types(task))
    scenario.client.send_signal(task, "vote", "late")
    scenario.start_worker()
    assert_matches(scenario.get_output(task), ["did not arrive", "^late$"])


def test_step_retries_with_one_key_and_restart_continues_from_it(scenario):
    task = scenario.start_workflow("payment")
    wait_until(lambda: scenario.get_results(task).get("charge") == "failed")
    scenario.open_gate("audit")
    with pytest.raises(waybill.TaskFailed, match="step charge failed: .*Error: no funds"):
        scenario.get_output(task)
    assert "no funds" in scenario.client.log(task)
    charges = [f"charge {task}/0/charge {number}" for number in (1, 2, 3)]
    assert sorted(scenario.get_calls()) == ["audit", *charges, "reserve"]

    scenario.open_gate("funds")
    scenario.client.restart(task)
    assert scenario.get_output(task) == ["charged", "audit"]
    assert scenario.get_calls()[5:] == charges[:1]

    scenario.client.restart(task, from_step="charge", force=True)
    scenario.get_output(task)
    assert scenario.get_calls()[6:] == [f"charge {task}/1/charge 1"]


def test_restart_discards_the_compensation_of_an_interrupt_and_changes_its_keys(scenario):
    task = scenario.start_workflow("subscription")
    for call in ("0/charge", "0/charge#2", "0/charge#3"):
        if call != "0/charge":
            scenario.client.restart(task)
            scenario.client.send_signal(task, "next")
        scenario.wait_for_calls(call)
        scenario.wait_for_suspension(task)
        scenario.client.interrupt(task)
        assert scenario.client.wait(task, TIMEOUT_SECONDS)["status"] == "STOPPED"
    expected = ["0/charge", "0/refund", "0/charge#2", "0.1/refund", "0/charge#3", "0.2/refund"]
    assert scenario.get_calls() == expected
    assert [child["status"] for child in scenario.client.tasks(parent=task)] == ["DONE"] * 3


def test_restart_repeats_a_finally_block_but_no_earlier_or_concurrent_step(scenario):
    task = scenario.start_workflow("cleanup")
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    scenario.client.send_signal(task, "branch")
    scenario.wait_for_calls("0/concurrent")
    scenario.client.send_signal(task, "next")
    assert "step work failed" in scenario.get_failure_message(task)
    assert scenario.get_calls() == ["0/unlock", "0/work", "0/lock", "0/concurrent"]

    scenario.open_gate("funds")
    scenario.client.restart(task)
    scenario.get_output(task)
    assert scenario.get_calls()[4:] == ["0/work", "0.1/lock"]


def test_restart_discards_an_uninterruptible_step_that_follows_a_join(scenario):
    task = scenario.start_workflow("joined")
    scenario.wait_for_suspension(task)
    scenario.client.send_signal(task, "next")
    scenario.get_failure_message(task)
    scenario.client.restart(task)
    scenario.get_failure_message(task)
    assert scenario.get_calls() == ["0/work", "0/concurrent", "0/refund", "0/work", "0.1/refund"]


def test_restarted_child_leaves_its_workflow_failed_and_is_not_repeated_by_it(scenario):
    task = scenario.start_workflow("purchase")
    scenario.get_failure_message(task)
    [child] = scenario.client.tasks(parent=task)
    scenario.open_gate("funds")
    scenario.client.restart(child["id"])
    assert scenario.get_output(child["id"]) == "paid"
    assert scenario.client.task(task)["status"] == "FAILED"
    scenario.client.restart(task)
    assert scenario.get_output(task) == "paid"
    assert scenario.get_calls() == ["paid"]


def test_timer_fails_the_workflow_only_while_an_operation_is_pending(scenario):
    scenario.start_worker()
    for case, step in {"step": "card", "signal": "next", "later": "next"}.items():
        message = scenario.get_failure_message(scenario.client.submit("timers", case)["id"])
        assert re.search(f"^step {step} is pending .*(wait_for_first|waitForFirst)", message)
    assert scenario.get_calls() == []
    output = scenario.get_output(scenario.client.submit("timers", "inside")["id"])
    assert "step card failed: TimeoutError" in output


def test_missing_await_fails_the_workflow_without_a_retry(scenario):
    scenario.start_worker()
    for case in ("step", "sleep", "child", "first"):
        task = scenario.client.submit("mistakes", case)["id"]
        assert re.search("returned without awaiting .* lost$", scenario.get_failure_message(task))
        assert scenario.client.task(task)["retries"] == 0


def test_invalid_retry_option_is_named(scenario):
    scenario.start_worker()
    task = scenario.client.submit("mistakes", "retry", retry={"limit": 0})["id"]
    assert re.search("retry must be .* any of limit, .* not 3", scenario.get_failure_message(task))


def test_workflow_function_that_is_registered_as_a_handler_is_named(scenario, capfd):
    worker = scenario.start_worker(UNDECORATED="1")
    if scenario.command[0] == "node":
        task = scenario.client.submit("undecorated", {}, retry={"limit": 0})["id"]
        assert re.search(r"service undecorated .* in workflow\(\)", scenario.get_failure_message(task))
    else:
        assert worker.wait(TIMEOUT_SECONDS) == 1
        assert re.search("service undecorated .* @waybill.workflow", capfd.readouterr().err)


def test_child_failures_are_caught_and_do_not_fail_the_parent(scenario):
    task = scenario.start_workflow("children", concurrency=1)
    expected = [r"^\[1\]$", "^TaskFailed: .* FAILED: .*no such account", "^StepFailed: .*unknown", r"^\[\]$"]
    assert_matches(scenario.get_output(task), expected)
    assert sorted(child["status"] for child in scenario.client.tasks(parent=task)) == [
        "DONE",
        "DONE",
        "FAILED",
    ]
    child_key = hashlib.sha256(f"{task}/0/call".encode()).hexdigest()
    assert [child["output"] for child in scenario.client.tasks(idempotency_key=child_key)] == [[1]]


def test_compensation_runs_once_and_only_after_an_interrupt(scenario):
    task = scenario.start_workflow("compensating")
    scenario.wait_for_suspension(task, "never")
    scenario.replace_worker()
    assert scenario.get_calls() == []
    scenario.client.interrupt(task)
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    with pytest.raises(waybill.TaskFailed, match="STOPPED"):
        scenario.resume_and_get_output(task)
    assert scenario.get_calls() == ["catch Interrupted", "finally"]
    statuses = {child["service"]: child["status"] for child in scenario.client.tasks(parent=task)}
    assert statuses == {"unstaffed": "STOPPED", "echo": "DONE"}


def test_interrupt_reaches_a_running_step(scenario):
    task = scenario.start_workflow("busy", True)
    scenario.wait_for_calls("work")
    scenario.client.interrupt(task)
    assert scenario.client.wait(task, TIMEOUT_SECONDS)["status"] == "STOPPED"
    assert scenario.get_results(task) == {"work": "interrupted"}


def test_interrupt_waits_for_an_uninterruptible_step(scenario):
    with LossyProxy(scenario.server.port) as proxy:
        task = scenario.start_workflow("busy", False, WAYBILL_URL=proxy.url)
        scenario.wait_for_calls("work")
        scenario.client.interrupt(task)
        interrupt_seq = scenario.client.events(task)[-1]["seq"]
        # A cursor at or past the interrupt shows that the run has seen it.
        wait_until(
            lambda: any(
                report.get("cursor", 0) >= interrupt_seq
                for body in proxy.get_posted_bodies("/v1/reports")
                for report in body["reports"]
            )
        )
        scenario.open_gate("work")
        assert scenario.client.wait(task, TIMEOUT_SECONDS)["status"] == "STOPPED"
    assert scenario.get_results(task) == {"work": "done", "later": "interrupted"}


def test_stopping_worker_stores_its_running_step_and_returns_the_workflow(scenario):
    task = scenario.start_workflow("busy", True, concurrency=1)
    scenario.wait_for_calls("work")
    worker = scenario.workers[0]
    worker.terminate()
    # The worker removes its handler when it begins to stop.
    status_path = Path(f"/proc/{worker.pid}/status")
    wait_until(
        lambda: (
            not int(re.findall(r"SigCgt:\s+(\w+)", status_path.read_text())[0], 16) >> (signal.SIGTERM - 1)
            & 1
        )
    )
    scenario.open_gate("work")
    assert worker.wait(TIMEOUT_SECONDS) == 0
    assert (scenario.get_results(task), scenario.get_event_types(task)[-1]) == ({"work": "done"}, "Returned")


def test_worker_stops_while_the_server_is_down(scenario):
    scenario.start_workflow("busy", True, LEASE_SECONDS="1")
    scenario.wait_for_calls("work")
    scenario.server.kill()
    scenario.open_gate("work")
    scenario.workers[0].terminate()
    assert scenario.workers[0].wait(TIMEOUT_SECONDS) == 1
    assert "later" not in scenario.get_calls()


def test_new_code_continues_an_old_run(scenario):
    task = scenario.start_workflow("versioned", STEPS="kept removed moved")
    scenario.wait_for_suspension(task)
    scenario.replace_worker(STEPS="moved added kept")
    scenario.resume_and_get_output(task)
    assert scenario.get_calls() == ["kept", "removed", "moved", "added"]


def test_history_larger_than_a_report_and_a_page_is_replayed(scenario):
    task = scenario.start_workflow("wide", 1100, concurrency=100)
    scenario.wait_for_suspension(task)
    scenario.replace_worker()
    assert scenario.resume_and_get_output(task) is True
    assert len(scenario.get_results(task)) == 2201
    assert scenario.client.counts(parent=task)["DONE"] == 1100


def test_workflows_share_requests_and_lost_responses_repeat_no_step(scenario):
    tasks = scenario.client.submit_batch([{"service": "loop", "input": ["item"] * 2}] * 100)
    tasks.append(scenario.client.submit("wide", 1)["id"])
    for task in tasks[:100] + tasks:
        scenario.client.send_signal(task, "next")
    with LossyProxy(scenario.server.port) as proxy:
        proxy.lossy_paths = ("/v1/claims", "/v1/reports", "/v1/tasks/batch")
        scenario.start_worker(concurrency=200, WAYBILL_URL=proxy.url)
        assert [scenario.get_output(task) for task in tasks] == [[0, 1]] * 100 + [True]
        assert len(proxy.get_posted_bodies("/v1/reports")) < 100
    assert sorted(scenario.get_calls()) == sorted(["function", "0", "1"] * 100)
    assert len(list(scenario.client.tasks(parent=tasks[-1]))) == 1


def test_simulation_skips_sleeps_and_needs_no_server(command, tmp_path):
    (tmp_path / "audit").touch()
    text = subprocess.check_output([*command, "simulate"], cwd=tmp_path, timeout=TIMEOUT_SECONDS)
    output, steps, deliveries, skipped_hours, errors = json.loads(text)
    assert_matches(output, ["^yes$", "did not arrive", "^1$", "TaskFailed: .*no such account"])
    assert steps == ["pause", "vote", "vote#2", "notify", "call", "call#2"]
    assert (deliveries, skipped_hours) == ([["acme", "order 7"]], 25)
    expected = [
        "waits forever for the signals ..vote",
        "StepFailed: step charge failed",
        "no handler for the service missing",
        "retries is not a known field",
        "retry.limits is not a known field",
        "without awaiting step lost",
        r"@waybill.workflow|workflow\(\)",
    ]
    assert_matches(errors, expected)
