"""POST /v1/reports with a `claim`."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import re
import secrets
import subprocess
import urllib.request

import pytest
from installation import IS_KAFKA, TIMEOUT_SECONDS, wait_until
from local_server import PROGRAM
from lossy_proxy import LossyProxy
from service_fixtures import Domain, make_server, raises_error
from task_load import Connection


def build_request(attempts, **claim_fields):
    claim = {"worker": "w", "services": ["report"], "lease_ms": 600_000, "claim_id": secrets.token_hex(8)}
    reports = [{"task": each["task"], "token": each["token"], "status": "success"} for each in attempts]
    return {"reports": reports, "claim": claim | claim_fields}


def get_task_ids(attempts):
    return [attempt["task"] for attempt in attempts]


def count_commits(nodes):
    commit_count = 0
    for node in nodes:
        request = urllib.request.Request(f"{node.url}/metrics", headers=Connection(node).headers)
        with urllib.request.urlopen(request) as response:
            counts = re.findall(rb"(?m)^waybill_commit_duration_seconds_count\S* (\d+)", response.read())
        commit_count += sum(map(int, counts))
    return commit_count


def check_one_commit_per_task(domain, nodes):
    def run_tasks():
        # Each task can start only after the previous one has ended.
        ids = [domain.submit(mediation_key="k") for _ in range(10)]
        attempts = domain.claim()
        initial_count = count_commits(nodes)
        for task in ids:
            assert get_task_ids(attempts) == [task]
            response = domain.call("POST", "reports", build_request(attempts))
            assert [result["ok"] for result in response["results"]] == [True]
            attempts = response["attempts"]
        assert attempts == []
        return count_commits(nodes) - initial_count

    # A shard that a node has just loaded adds a commit of its own.
    assert any(run_tasks() == 10 for _ in range(5))


def test_outcome_and_next_attempt_share_a_commit(domain, server):
    check_one_commit_per_task(domain, [server])


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_outcome_and_next_attempt_share_a_commit_through_any_node():
    with make_server() as first, first.make_second_node() as second:
        wait_until(lambda: [len(node["shards"]) for node in first.call("GET", "nodes")["nodes"]] == [1, 1])
        for node, node_name in ((first, "first"), (second, "second")):
            domain = Domain(node, "default")
            check_one_commit_per_task(domain, [first, second])
            assert domain.call("GET", "tasks?limit=1")["tasks"][0]["node"] == node_name


@pytest.mark.parametrize("partitions", [1, 2])
def test_repeat_returns_the_same_attempts(domain, partitions):
    domain.call("PUT", "services/report", {"partitions": partitions})
    ids = [domain.submit(idempotency_key=str(key)) for key in range(12)]
    claimed_ids, attempts = [], []
    while len(claimed_ids) < len(ids) or attempts:
        request = build_request(attempts, max=2)
        response = domain.call("POST", "reports", request)
        assert domain.call("POST", "reports", request) == response
        assert domain.call("POST", "claims", request["claim"])["attempts"] == response["attempts"]
        assert [result["ok"] for result in response["results"]] == [True] * len(attempts)
        attempts = response["attempts"]
        assert len(attempts) in ([1, 2] if len(claimed_ids) < len(ids) else [0])
        claimed_ids += get_task_ids(attempts)
    assert sorted(claimed_ids) == sorted(ids)
    assert {domain.get_task(task)["status"] for task in ids} == {"DONE"}


def test_invalid_claim_stores_nothing(domain):
    task = domain.submit()
    attempts = domain.claim()
    for fields, error in [
        ({"wait_ms": 1}, r"claim\.wait_ms must be 0"),
        ({"claim_id": None}, r"claim\.claim_id"),
        ({"max": 0}, r"claim\.max"),
    ]:
        with raises_error(error):
            domain.call("POST", "reports", build_request(attempts, **fields))
    assert domain.get_task(task)["status"] == "RUNNING"


def test_failed_claim_does_not_affect_the_reports(domain):
    task = domain.submit()
    response = domain.call("POST", "reports", build_request(domain.claim(), services=None, queue="missing"))
    assert (response.keys(), response["claim_error"]["status"]) == ({"results", "claim_error"}, 400)
    assert domain.get_task(task)["status"] == "DONE"


def test_claim_needs_the_right_to_work_in_its_domain(domain, server):
    default_task = Domain(server, "default").submit("private")
    with raises_error("forbidden"):
        domain.as_role("viewer").call("POST", "reports", build_request([]))
    for default_role, expected_status in ((None, 404), ("viewer", 403), ("worker", None)):
        roles = {domain.name: "worker"} | ({"default": default_role} if default_role else {})
        connection = Connection(server)
        token = server.call("PUT", f"users/{secrets.token_hex(4)}", {"roles": roles})["token"]
        connection.headers["Authorization"] = f"Bearer {token}"
        task = domain.submit()
        # Without ?domain=, the reports are for any of the caller's domains, and the claim is for `default`.
        response = connection.call("POST", "reports", build_request(domain.claim(), services=["private"]))
        assert domain.get_task(task)["status"] == "DONE"
        assert response.get("claim_error", {}).get("status") == expected_status
        assert get_task_ids(response.get("attempts", [])) == ([] if expected_status else [default_task])


def test_draining_server_stores_the_outcome_and_starts_no_attempt():
    # A running command keeps the server in its grace period.
    with make_server('[services.blocking]\ncommand = ["sleep", "600"]\n') as server:
        domain = Domain(server, "default")
        domain.wait_for_status(domain.submit("blocking"), "RUNNING")
        tasks = [domain.submit(), domain.submit()]
        attempts = domain.claim(max=1)
        server.process.terminate()
        wait_until(
            lambda: "claim_error" in domain.call("POST", "reports", build_request([], services=["idle"]))
        )
        assert domain.call("POST", "reports", build_request(attempts))["claim_error"]["code"] == "draining"
        assert [domain.get_task(task)["status"] for task in tasks] == ["DONE", "NEW"]


def test_waybill_work_claims_with_its_outcomes_despite_lost_responses_and_claim_errors(server):
    domain = Domain(server, "default")
    ids = [domain.submit("copy", input=index) for index in range(4)]
    with LossyProxy(server.port) as proxy:
        proxy.lossy_paths, proxy.claim_error_count = ("/v1/reports",), 1
        environment = server.environment | {"WAYBILL_URL": proxy.url}
        with subprocess.Popen([PROGRAM, "work", "copy", "--", "cat"], env=environment) as worker:
            try:
                domain.wait_for_status(ids[-1], "DONE")
            finally:
                worker.terminate()
            assert worker.wait(TIMEOUT_SECONDS) == 0
    claims = [body["claim"] for body in proxy.get_posted_bodies("/v1/reports") if "claim" in body]
    assert {claim["max"] for claim in claims} == {1}
    assert (len({claim["claim_id"] for claim in claims}), proxy.claim_error_count) == (len(ids), 0)
    for index, task in enumerate(ids):
        assert [each["output"] for each in domain.call("GET", f"tasks/{task}/attempts")["attempts"]] == [
            index
        ]
