"""Trace contexts and a delivery's own headers, driven over HTTP and the command line."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import re
import secrets
import subprocess

import pytest
from installation import Installation, find_files_with, run_waybill, wait_until
from local_server import PROGRAM
from receiver import run_receiver
from task_load import Connection

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
TRACEPARENT = f"00-{TRACE_ID}-b7ad6b7169203331-01"
OTHER_TRACEPARENT = f"00-{'1' * 32}-{'2' * 16}-00"
CONTEXT = {"traceparent": TRACEPARENT, "tracestate": "vendor=a,other=b"}
PRINT_CONTEXT = ["sh", "-c", 'printf %s "$TRACEPARENT|$TRACESTATE"']


class TracedServer(Installation):
    def __init__(self):
        super().__init__()
        self.requests = {}
        self.environment["TRACEPARENT"] = OTHER_TRACEPARENT
        with (self.directory / "waybill.toml").open("a") as config:
            config.write(f"[services.print]\ncommand = {json.dumps(PRINT_CONTEXT)}\n")

    def record_request(self, headers, _):
        """Echoes the headers."""
        self.requests[headers["webhook-id"]] = headers
        return str(headers).encode()

    def post(self, path, body, headers=CONTEXT):
        connection = Connection(self)
        connection.headers |= headers
        return connection.call("POST", path, body)

    def get_context(self, task):
        return {name: value for name, value in self.call("GET", f"tasks/{task}").items() if name in CONTEXT}

    def get_output(self, task):
        self.wait_for_status(task, "DONE")
        return self.call("GET", f"tasks/{task}")["output"]

    def get_request(self, task):
        self.wait_for_status(task, "DONE")
        return self.requests[task]

    def claim(self, **fields):
        return self.call("POST", "claims", {"worker": "w", "wait_ms": 60_000, **fields})["attempts"][0]

    def run_cli(self, *arguments, **variables):
        return subprocess.check_output(
            [PROGRAM, *arguments], env=self.environment | variables, text=True
        ).strip()


@pytest.fixture(scope="module")
def server():
    with TracedServer() as server, run_receiver(server.record_request) as server.partner_url:
        server.call("PUT", "partners/plain", {"url": server.partner_url})
        auth = {"type": "basic", "username": "ann", "password": "a-password"}
        server.call(
            "PUT", "partners/keyed", {"url": server.partner_url, "auth": auth, "headers": {"X-Key": "k"}}
        )
        server.call("PUT", "partners/files", {"url": "ftp://127.0.0.1/in"})
        server.call("POST", "partners/files/hold", {})
        yield server


def make_delivery(partner="plain", **fields):
    return {"partner": partner, "document": {"content": "text"}, **fields}


def test_every_route_that_creates_tasks_stores_the_context(server):
    server.call(
        "PUT", "schedules/yearly", {"cron": "0 0 1 1 *", "type": "complex", "task": {"service": "idle"}}
    )
    server.call("PUT", "services/subscriber", {"subscriptions": [{"type": "traced"}]})
    ids = [
        server.post("tasks", {"service": "idle"})["id"],
        *server.post("tasks/batch", {"tasks": [{"service": "idle"}] * 2})["ids"],
        server.post("partners/plain/documents", "text")["id"],
        server.post("schedules/yearly/run", {})["last_task"],
        *server.post("messages", {"type": "traced", "document": {"content": "text"}})["ids"],
    ]
    assert [server.get_context(task) for task in ids] == [CONTEXT] * 6


@pytest.mark.parametrize(
    "traceparent",
    [
        TRACEPARENT.upper(),
        TRACEPARENT[:-1],
        TRACEPARENT + "-more",
        "ff" + TRACEPARENT[2:],
        "01" + TRACEPARENT[2:] + "more",
        TRACEPARENT.replace(TRACE_ID, "0" * 32),
        f"00-{TRACE_ID}-{'0' * 16}-01",
    ],
)
def test_invalid_traceparent_is_ignored_as_a_header_and_rejected_as_a_field(server, traceparent):
    task = server.post("tasks", {"service": "idle"}, CONTEXT | {"traceparent": traceparent})["id"]
    assert server.get_context(task) == {}
    with pytest.raises(RuntimeError, match="traceparent must be a W3C traceparent"):
        server.call("POST", "tasks", {"service": "idle", "traceparent": traceparent})


@pytest.mark.parametrize(
    ("tracestate", "expected"),
    [
        ("a=1 , ,\tb@c=x y", "a=1,b@c=x y"),
        ("a=1,B=2", None),
        ("a=1=2", None),
        (",".join(f"k{index}=v" for index in range(32)),) * 2,
        (",".join(f"k{index}=v" for index in range(33)), None),
        (f"a={'x' * 256},b={'y' * 256},c=1", f"a={'x' * 256},c=1"),
    ],
)
def test_tracestate_is_normalized_and_a_higher_version_becomes_version_00(server, tracestate, expected):
    headers = {"traceparent": f"cc{TRACEPARENT[2:]}-future", "tracestate": tracestate}
    task = server.post("tasks", {"service": "idle"}, headers)
    assert (task["traceparent"], task.get("tracestate")) == (TRACEPARENT, expected)


def test_repeated_header_fields_are_joined(server):
    # Names that differ in case make http.client send both fields.
    task = server.post("tasks", {"service": "idle"}, CONTEXT | {"TraceState": "third=c"})
    assert task["tracestate"] == "vendor=a,other=b,third=c"
    assert "traceparent" not in server.post(
        "tasks", {"service": "idle"}, CONTEXT | {"TraceParent": TRACEPARENT}
    )


def test_repeat_from_another_span_returns_the_first_task(server):
    job = {"service": "idle", "idempotency_key": "repeat", "steps": [{"service": "idle"}]}
    first = server.post("tasks", job)["id"]
    assert server.post("tasks", job, {"traceparent": OTHER_TRACEPARENT})["id"] == first
    assert server.post("tasks", job, {})["id"] == first
    assert server.get_context(first) == CONTEXT


def test_claim_children_steps_and_successors_have_the_context(server):
    job = {"service": "parent", "attributes": {"region": "eu"}, "interruption": "resubmittable"}
    parent = server.post("tasks", job)["id"]
    successor = server.call("POST", f"tasks/{parent}/resubmit", {})["resubmitted_as"]
    attempt = server.claim(services=["parent"])
    assert attempt.items() >= {"task": successor, "attributes": {"region": "eu"}, **CONTEXT}.items()
    child = server.call(
        "POST", "tasks", {"service": "idle", "parent": successor, "steps": [{"service": "step"}]}
    )
    assert server.get_context(child["id"]) == CONTEXT
    assert server.claim(services=["step"]).items() >= CONTEXT.items()
    own = server.post("tasks", {"service": "idle", "parent": successor, "traceparent": OTHER_TRACEPARENT})
    assert server.get_context(own["id"]) == {"traceparent": OTHER_TRACEPARENT}


def test_command_has_the_context_of_its_task_and_not_of_the_server(server):
    variables = {name.upper(): value for name, value in CONTEXT.items()}
    assert server.get_output(server.run_cli("submit", "print", **variables)) == "|".join(CONTEXT.values())
    assert server.get_output(server.call("POST", "tasks", {"service": "print"})["id"]) == "|"
    remote = server.post("tasks", {"service": "remote", "attributes": {"input": "a"}})["id"]
    with subprocess.Popen(
        [PROGRAM, "work", "remote", "--", *PRINT_CONTEXT], env=server.environment
    ) as worker:
        try:
            assert server.get_output(remote) == "|".join(CONTEXT.values())
        finally:
            worker.kill()


def test_partner_receives_the_context_and_headers_that_no_reader_sees(server):
    secret = secrets.token_hex(12)
    delivery = make_delivery(headers={"Authorization": f"Bearer {secret}", "X-Tenant": secret[::-1]})
    task = server.post("tasks", delivery, {"traceparent": f"00-{secrets.token_hex(16)}-{'3' * 16}-01"})
    request = server.get_request(task["id"])
    assert (request["Authorization"], request["X-Tenant"]) == (f"Bearer {secret}", secret[::-1])
    assert request["traceparent"] == task["traceparent"]

    shown = [server.call("GET", f"tasks/{task['id']}{part}") for part in ("", "/events", "/attempts")]
    assert "X-Tenant: [hidden]" in shown[0]["output"]
    evidence = shown[2]["attempts"][0]["request_headers"]
    assert (evidence["X-Tenant"], evidence["traceparent"]) == ("[hidden]", task["traceparent"])
    bundle = server.export("--task", task["id"])
    assert run_waybill("verify", bundle).returncode == 0
    for value in (secret, secret[::-1]):
        assert value not in json.dumps(shown)
        assert find_files_with(bundle, value) == []

    data = server.directory / "waybill-data"
    assert find_files_with(data, secret)
    assert server.erase({"id": task["id"]}) == (1, 1)
    assert server.get_context(task["id"]) == {}
    wait_until(lambda: not find_files_with(data, secret) and not find_files_with(data, task["traceparent"]))


def test_headers_outlast_a_restart_and_the_erasure_of_a_predecessor(server):
    server.call("PUT", "partners/held", {"url": server.partner_url})
    server.call("POST", "partners/held/hold", {})
    headers = {"X-Order": "4711", "X-Key": "from the delivery"}
    task = server.call("POST", "tasks", make_delivery("held", headers=headers, interruption="resubmittable"))[
        "id"
    ]
    successor = server.call("POST", f"tasks/{task}/resubmit", {})["resubmitted_as"]
    assert server.erase({"id": task}) == (1, 1)
    server.kill()
    server.start()
    server.call("PUT", "partners/held", {"url": server.partner_url, "headers": {"x-key": "from the partner"}})
    server.call("POST", "partners/held/release", {})
    request = server.get_request(successor)
    assert (request["X-Order"], request.get_all("X-Key")) == ("4711", ["from the partner"])


def test_command_line_sends_headers_to_each_partner(server):
    (document := server.directory / "order.txt").write_text("text")
    ids = server.run_cli("deliver", "plain", document, "--also", "keyed", "--header", "X-Order: 4711").split()
    assert [server.get_request(task)["X-Order"] for task in ids] == ["4711"] * 2


def test_worker_of_a_queue_receives_the_headers(server):
    server.call("PUT", "queues/pickup", {})
    server.call("PUT", "partners/pulled", {"url": server.partner_url, "queue": "pickup"})
    largest = {"X-Large": "x" * (8192 - len("X-Large"))}
    server.call("POST", "tasks", make_delivery("pulled", headers=largest))
    assert server.claim(queue="pickup")["headers"] == largest


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (make_delivery(headers={"X-A": "a\r\nX-B: b"}), "must not hold control characters"),
        (make_delivery(headers={"X-A:": "a"}), "is not the name of a header"),
        (make_delivery(headers={"X-A": "a", "x-a": "b"}), "is given twice"),
        *[
            (make_delivery(headers={name: "a"}), "is set by waybill")
            for name in ("Host", "Content-Length", "Webhook-Signature", "webhook-message-type", "traceparent")
        ],
        (make_delivery(headers={"X-Large": "x" * 8186}), "at most 8192 bytes"),
        (make_delivery(headers={f"X-{index}": "a" for index in range(33)}), "32"),
        (make_delivery("keyed", headers={"x-key": "a"}), "is set by the partner's"),
        (make_delivery("keyed", headers={"authorization": "a"}), "is set by the partner's"),
        (make_delivery("files", headers={"X-A": "a"}), "http or https"),
        ({"service": "idle", "headers": {"X-A": "a"}}, "needs a partner"),
    ],
)
def test_invalid_headers_are_rejected(server, task, message):
    with pytest.raises(RuntimeError, match=f"headers.*{re.escape(message)}"):
        server.call("POST", "tasks", task)


def test_headers_are_rejected_where_others_could_read_them(server):
    delivery = make_delivery(headers={"X-A": "a"})
    for task in (delivery, {"service": "idle", "steps": [delivery]}):
        with pytest.raises(RuntimeError, match="headers cannot be stored in a schedule"):
            server.call("PUT", "schedules/secret", {"type": "repeat", "interval_ms": 3_600_000, "task": task})
    with pytest.raises(RuntimeError, match="Waybill-Headers"):
        server.call("POST", 'partners/plain/documents?task={"headers":{}}', "text")
