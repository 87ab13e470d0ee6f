"""Why tasks wait, and ending a retry wait."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from installation import wait_until
from service_fixtures import HOUR_MS, raises_error

LONG_RETRY = {"limit": 1, "wait_ms": HOUR_MS}


class ThrottlingHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(429)
        self.send_header("Retry-After", "600")
        self.end_headers()


@pytest.fixture
def partner_url():
    with HTTPServer(("127.0.0.1", 0), ThrottlingHandler) as partner:
        threading.Thread(target=partner.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{partner.server_port}"
        partner.shutdown()


def deliver(domain, partner, **fields):
    return domain.call("POST", "tasks", {"partner": partner, "document": {"content": "x"}, **fields})


def test_each_waiting_job_has_its_reason_in_replies_lists_and_trees(domain):
    parent, running = domain.submit("work"), domain.submit("work", mediation_key="k")
    attempts = domain.claim("work")
    submissions = {
        "backlog": {"service": "work"},
        "no_worker": {"service": "unclaimed", "parent": parent},
        "not_before": {"service": "work", "delay_ms": HOUR_MS},
        "dependencies": {"service": "work", "after": [running]},
        "mediation_key": {"service": "work", "mediation_key": "k"},
    }
    replies = {name: domain.call("POST", "tasks", task) for name, task in submissions.items()}
    domain.report(attempts[:1])
    listed = {task["id"]: task["wait_reason"] for task in domain.call("GET", "tasks")["tasks"]}
    for name, reply in replies.items():
        assert reply["wait_reason"]["type"] == name
        assert reply["wait_reason"] == listed[reply["id"]] == domain.get_task(reply["id"])["wait_reason"]
    assert replies["not_before"]["wait_reason"]["until"] == replies["not_before"]["next_attempt_at"]
    assert listed[running] is None
    tree = domain.call("GET", f"tasks/{parent}/tree")["tasks"]
    assert [task["wait_reason"]["type"] for task in tree] == ["children", "no_worker"]


def test_each_waiting_delivery_has_its_reason(domain, partner_url):
    domain.call("PUT", "queues/nightly", {"cron": "0 0 29 2 *"})
    for name, settings in {
        "hold": {},
        "drain": {"queue": "nightly"},
        "window": {"window": {"cron": "0 0 29 2 *"}},
        "order": {"ordered": True},
        "pause": {},
    }.items():
        domain.call("PUT", f"partners/{name}", {"url": partner_url, **settings})
    domain.call("POST", "partners/hold/hold", {"reason": "their upgrade"})
    deliver(domain, "order", delay_ms=HOUR_MS)
    deliver(domain, "pause")
    wait_until(lambda: domain.call("GET", "partners/pause")["paused_until"])

    reasons = {}
    for name in ("hold", "drain", "window", "order", "pause"):
        reply = deliver(domain, name)
        reasons[name] = domain.call("GET", f"documents/{reply['id']}")["tasks"][0]["wait_reason"]
        assert (reasons[name]["type"], reasons[name]) == (name, reply["wait_reason"])
    assert reasons["hold"]["message"] == "partner hold is held: their upgrade"
    assert "-02-29T00:00" in reasons["window"]["until"]
    assert reasons["drain"]["until"] == reasons["window"]["until"]
    assert reasons["pause"]["until"] == domain.call("GET", "partners/pause")["paused_until"]


def test_job_for_a_node_that_has_left_names_that_node(domain):
    schedule = {"type": "complex", "cron": "0 0 29 2 *", "target": "first", "task": {"service": "report"}}
    domain.call("PUT", "schedules/local", schedule)
    task = domain.call("POST", "schedules/local/run")["last_task"]
    assert domain.get_wait_type(task) == "no_worker"
    server = domain.server
    server.kill()
    server._arguments = tuple("renamed" if each == "first" else each for each in server._arguments)
    server.start()
    wait_until(lambda: domain.get_wait_type(task) == "absent_target")
    assert "first" in domain.get_task(task)["wait_reason"]["message"]


def test_retry_ends_the_wait_and_uses_no_further_retry(domain):
    task, delayed = domain.submit(retry=LONG_RETRY), domain.submit(delay_ms=HOUR_MS)
    domain.report(domain.claim(), "fail")
    waiting = domain.get_task(task)
    assert (waiting["wait_reason"]["type"], waiting["wait_reason"]["until"]) == (
        "retry_wait",
        waiting["next_attempt_at"],
    )
    assert "retry" in waiting["actions"]
    assert domain.claim() == []
    with raises_error("forbidden"):
        domain.as_role("submitter").call("POST", f"tasks/{task}/retry")

    retried = domain.as_role("operator").call("POST", f"tasks/{task}/retry")
    assert (retried["retries"], retried["next_attempt_at"], "retry" in retried["actions"]) == (1, None, False)
    event = domain.call("GET", f"tasks/{task}/events")["events"][-1]
    assert (event["type"], event["ends_retry_wait"], event["by"]) == (
        "Released",
        True,
        f"operator-{domain.name}",
    )
    for rejected in (task, delayed):
        with raises_error("no_retry_wait"):
            domain.call("POST", f"tasks/{rejected}/retry")
    assert [(each["task"], each["attempt"]) for each in domain.claim()] == [(task, 2)]


def test_command_line_retries_by_id_or_by_filter(domain):
    first, *_ = domain.submit_with_keys("a--", retry=LONG_RETRY)
    domain.report(domain.claim(), "fail")
    assert domain.run_command("retry", first)[1] == f"{first} PENDING QUEUED"
    assert domain.run_command("retry", "--service", "report", "--dry-run") == [
        "3 matched, 2 would be retried"
    ]
    assert len(domain.claim()) == 1
    assert domain.run_command("retry", "--service", "report") == ["3 matched, 2 retried"]
    assert len(domain.claim()) == 2
    [entry] = domain.call("GET", "audit?subject=operation")["changes"]
    assert (entry["verb"], entry["changed"]) == ("retry", 2)
