"""ETags, PATCH, and actions that are safe to repeat."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import http.client
import http.server
import json
import subprocess
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from installation import IS_KAFKA, TIMEOUT_SECONDS, Installation, wait_until
from local_server import PROGRAM

Response = namedtuple("Response", "status etag body")
URL = "http://127.0.0.1:1/"
RETRY = {"limit": 3, "wait_ms": 1234, "factor": 1.5, "max_wait_ms": 9999, "jitter": 0.25}
SUBSCRIPTIONS = [{"type": "order.*", "attributes": {"region": "eu"}}]
#: For each collection: settings that differ from the defaults, and a patch.
SETTINGS = {
    "partners": (
        {
            "url": URL,
            "retry": RETRY,
            "rate": {"limit": 2, "per_ms": 1500},
            "concurrency": 3,
            "ordered": True,
            "timeout_ms": 61_001,
            "window": {"cron": "0 8 * * *", "zone": "Asia/Tokyo", "duration_ms": 7},
            "breaker": {"failures": 2, "probe_ms": 9},
            "headers": {"X-Key": "k"},
            "subscriptions": SUBSCRIPTIONS,
        },
        {"concurrency": 4},
    ),
    "queues": ({"cron": "0 2 29 2 *", "zone": "Asia/Tokyo"}, {"cron": "0 2 29 feb *"}),
    "schedules": (
        {
            "type": "once",
            "at": "2099-10-25T00:30:00.123Z",
            "zone": "Europe/Berlin",
            "lateness_action": "skip",
            "overlap": True,
            "task": {
                "service": "a",
                "input": {"id": 2**63, "none": None},
                "retry": RETRY,
                "priority": 4,
                "fairness_key": "k",
            },
        },
        {"description": "changed"},
    ),
    "users": (
        {"roles": {"default": ["worker", "auditor"]}, "token_expires_at": "2099-01-01T00:00:00.001Z"},
        {"token_expires_at": "2098-01-01T00:00:00.000Z"},
    ),
    "services": (
        {"concurrency": 2, "rate": {"limit": 2, "per_ms": 9}, "retry": RETRY, "subscriptions": SUBSCRIPTIONS},
        {"timeout_ms": 5},
    ),
    "domains": ({}, {"publish_output": True}),
}


def send_request(server, method, path, body=None, **headers):
    """A keyword such as `if_match` is a header."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT_SECONDS)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    content = None if body is None else json.dumps(body)
    connection.request(method, f"/v1/{path}", content, {"Authorization": f"Bearer {server.token}", **headers})
    with connection.getresponse() as response:
        result = Response(response.status, response.headers["ETag"], json.loads(response.read() or "null"))
    connection.close()
    return result


def make_path(domain, collection):
    name = f"n{domain.name}"
    return f"{collection}/{name}" + ("" if collection in ("users", "domains") else f"?domain={domain.name}")


def run_concurrently(function, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


@pytest.mark.parametrize("collection", SETTINGS)
def test_patch_changes_only_its_fields_and_preconditions_guard_each_write(server, domain, collection):
    settings, patch = SETTINGS[collection]
    path = make_path(domain, collection)
    # A service exists without stored settings.
    if collection != "services":
        assert send_request(server, "PATCH", path, patch).status == 404
    assert send_request(server, "PUT", path, settings, if_match="*").status == 412
    created = send_request(server, "PUT", path, settings, if_none_match="*")
    assert created.status == 201
    assert send_request(server, "PUT", path, settings, if_none_match="*").status == 412
    before = send_request(server, "GET", path)
    assert before.etag == created.etag == send_request(server, "PATCH", path, {}).etag

    patched = send_request(server, "PATCH", path, patch, if_match=f'"other", W/{before.etag}')
    assert patched.etag != before.etag
    derived = {"updated_at": None, "effective": None}
    assert patched.body | derived == before.body | patch | derived
    for method, body in [("PUT", settings), ("PATCH", patch), ("DELETE", None)]:
        stale = send_request(server, method, path, body, if_match=before.etag)
        assert (stale.status, stale.body["code"]) == (412, "precondition_failed")
    assert send_request(server, "GET", path).etag == patched.etag

    assert send_request(server, "DELETE", path, if_match=patched.etag).status == 204
    assert send_request(server, "PUT", path, settings, if_match=patched.etag).status == 412
    assert send_request(server, "GET", path).status == 404


def test_default_domain_exists_for_preconditions(server):
    assert send_request(server, "PUT", "domains/default", {}, if_none_match="*").status == 412
    etag = send_request(server, "GET", "domains/default").etag
    patched = send_request(server, "PATCH", "domains/default", {"publish_output": True}, if_match=etag)
    assert patched.body["publish_output"] is True
    assert send_request(server, "PUT", "domains/default", {}, if_match=patched.etag).status < 300


def test_hold_keeps_the_etag_and_patch_keeps_the_hold(server, domain):
    path = f"partners/a?domain={domain.name}"
    etag = send_request(server, "PUT", path, {"url": URL}).etag
    domain.call("POST", "partners/a/hold")
    assert send_request(server, "PATCH", path, {"ordered": True}, if_match=etag).body["held"] is True


def test_one_of_several_concurrent_writes_with_the_same_etag_succeeds(server, domain):
    path = f"partners/a?domain={domain.name}"
    etag = send_request(server, "PUT", path, {"url": URL}).etag

    def write(index):
        body = {"url": f"{URL}{index}"}
        return send_request(server, ["PUT", "PATCH"][index % 2], path, body, if_match=etag).status

    statuses = run_concurrently(write, 12)
    assert sorted(statuses) == [200] + [412] * 11
    assert domain.call("GET", "partners/a")["url"] == f"{URL}{statuses.index(200)}"


def test_concurrent_patches_all_take_effect(domain):
    domain.call("PUT", "partners/a", {"url": URL})
    run_concurrently(lambda index: domain.call("PATCH", "partners/a", {"headers": {f"X-{index}": "v"}}), 12)
    assert set(domain.call("GET", "partners/a")["header_names"]) == {f"X-{index}" for index in range(12)}


def test_concurrent_partner_set_commands_all_take_effect(server, domain):
    domain.call("PUT", "partners/a", {"url": URL})
    options = [["--concurrency", "3"], ["--timeout", "7s"], ["--rate", "2/s"], ["--retries", "9"]]
    command = [PROGRAM, "partner", "set", "a", "--domain", domain.name]
    run_concurrently(
        lambda index: subprocess.check_output(command + options[index], env=server.environment), 4
    )
    partner = domain.call("GET", "partners/a")
    assert (partner["concurrency"], partner["timeout_ms"]) == (3, 7000)
    assert (partner["rate"]["limit"], partner["retry"]["limit"]) == (2, 9)


def test_patch_merges_objects_and_null_resets(domain):
    domain.call("PUT", "partners/a", SETTINGS["partners"][0])
    partner = domain.call("PATCH", "partners/a", {"retry": {"limit": 9, "jitter": None}, "rate": None})
    assert partner["retry"] == {"limit": 9, "wait_ms": 1234, "factor": 1.5, "max_wait_ms": 9999}
    assert partner["rate"] is None
    assert domain.call("PATCH", "partners/a", {"headers": None})["credentials"] == []

    domain.call("PUT", "schedules/a", SETTINGS["schedules"][0])
    task = domain.call("PATCH", "schedules/a", {"task": {"input": {"other": None}}})["task"]
    assert task == SETTINGS["schedules"][0]["task"] | {"input": {"other": None}}


@pytest.mark.parametrize(
    ("patch", "detail"),
    [
        ({"rate": {"per_ms": 0}}, "rate.per_ms must be"),
        ({"held": None}, "held is not a known field"),
        ({"auth": {"password": "p"}}, "auth.type is required"),
        ([], "must be an object"),
    ],
)
def test_invalid_patch_is_rejected(server, domain, patch, detail):
    path = f"partners/a?domain={domain.name}"
    settings = SETTINGS["partners"][0] | {"auth": {"type": "basic", "username": "u", "password": "old"}}
    etag = send_request(server, "PUT", path, settings).etag
    response = send_request(server, "PATCH", path, patch)
    assert response.status == 400
    assert detail in response.body["detail"]
    assert send_request(server, "GET", path).etag == etag


def test_patched_headers_are_merged_by_name_in_any_case(domain, receiver):
    domain.put_partner("a", headers={"X-Kept": "kept", "X-Replaced": "old", "X-Removed": "old"})
    domain.call(
        "PATCH", "partners/a", {"headers": {"x-replaced": "new", "X-REMOVED": None, "X-Added": "added"}}
    )
    domain.call("POST", "tasks", {"partner": "a", "document": {"content": "c"}})
    [(_, headers, _)] = receiver.wait_for_requests(1)
    sent = {name.lower(): value for name, value in headers.items() if name.lower().startswith("x-")}
    assert sent == {"x-kept": "kept", "x-replaced": "new", "x-added": "added"}


def test_patch_of_allowed_types_narrows_the_selection(domain):
    domain.put_partner("a", "order.paid", "invoice.paid", allowed_types=["order.*", "invoice.*"])
    assert len(domain.call("PATCH", "partners/a", {"ordered": True})["subscriptions"]) == 2
    subscriptions = domain.call("PATCH", "partners/a", {"allowed_types": ["order.*"]})["subscriptions"]
    assert [each["type"] for each in subscriptions] == ["order.paid"]


def test_patch_of_roles_keeps_other_domains_and_the_token(server, domain):
    created = server.call("PUT", f"users/u{domain.name}", {"roles": {"default": "viewer"}})
    patched = server.call("PATCH", f"users/u{domain.name}", {"roles": {domain.name: "admin"}})
    assert "token" not in patched
    me = send_request(server, "GET", "me", Authorization=f"Bearer {created['token']}").body
    assert me["roles"] == {"default": "viewer", domain.name: "admin"}


def test_repeated_drain_makes_one_attempt(domain):
    domain.call("PUT", "queues/q", {})
    domain.put_partner("reject", queue="q")
    task = domain.call("POST", "tasks", {"partner": "reject", "document": {"content": "c"}})["id"]
    for key in ["first", "first", "second", "first"]:
        domain.call("POST", "queues/q/drain", {"idempotency_key": key})
        wait_until(lambda: not domain.call("GET", "queues/q")["draining"])
    assert len(domain.call("GET", f"tasks/{task}/attempts")["attempts"]) == 2


def test_restart_with_ended_before_takes_effect_once(server, domain):
    task = domain.call("GET", f"tasks/{domain.fail_job('a')}")
    ended_before = (datetime.fromisoformat(task["updated_at"]) + timedelta(milliseconds=1)).isoformat()
    path = f"tasks/{task['id']}/restart"
    assert send_request(server, "POST", path, {"ended_before": task["updated_at"]}).status == 412
    assert send_request(server, "POST", path, {"ended_before": ended_before}).status == 200
    domain.report(domain.claim("a"))
    assert send_request(server, "POST", path, {"ended_before": ended_before}).status == 412
    assert domain.call("GET", f"tasks/{task['id']}")["status"] == "FAILED"


@contextmanager
def run_proxy(server, before_put):
    """Yields the URL of a proxy for `server` that calls `before_put` before it forwards a PUT."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def forward_request(self):
            if self.command == "PUT":
                before_put()
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            preconditions = {name: value for name, value in self.headers.items() if name.startswith("If-")}
            response = send_request(
                server, self.command, self.path.removeprefix("/v1/"), body, **preconditions
            )
            self.send_response(response.status)
            if response.etag:
                self.send_header("ETag", response.etag)
            self.end_headers()
            self.wfile.write(json.dumps(response.body).encode())

        do_GET = do_POST = do_PUT = forward_request  # noqa: N815

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(("concurrent_cron", "exit_code"), [("0 3 * * *", 1), ("0 2 * * *", 0)])
def test_apply_overwrites_no_concurrent_change(
    domain, environment, run_command, tmp_path, is_stored, concurrent_cron, exit_code
):
    if is_stored:
        domain.call("PUT", "queues/nightly", {"cron": "0 1 * * *"})
    (tmp_path / "setup.toml").write_text('[queues.nightly]\ncron = "0 2 * * *"')
    with run_proxy(
        domain.server, lambda: domain.call("PUT", "queues/nightly", {"cron": concurrent_cron})
    ) as url:
        environment["WAYBILL_URL"] = url
        output = run_command("apply", "setup.toml", exit_code=exit_code)
    assert ("queues.nightly: another client changed it" in output) == bool(exit_code)
    assert domain.call("GET", "queues/nightly")["cron"] == concurrent_cron


def test_etag_and_run_keys_survive_a_crash():
    with Installation() as server:
        etag = send_request(server, "PUT", "schedules/a", SETTINGS["schedules"][0]).etag
        task = server.call("POST", "schedules/a/run", {"idempotency_key": "first"})["last_task"]
        server.kill()
        server.start()
        assert server.call("POST", "schedules/a/run", {"idempotency_key": "first"})["last_task"] == task
        assert server.call("POST", "schedules/a/run", {"idempotency_key": "second"})["last_task"] != task
        assert len(server.call("GET", "tasks")["tasks"]) == 2
        assert (
            send_request(server, "PUT", "schedules/a", SETTINGS["schedules"][0], if_match=etag).status == 200
        )


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_node_without_the_shard_forwards_preconditions():
    first = Installation()
    with (first.directory / "waybill.toml").open("a") as configuration:
        configuration.write("standby_count = 0\n")
    with first, first.make_second_node() as second:
        for index, (reader, writer) in enumerate([(first, second), (second, first)]):
            path = f"queues/q{index}"
            send_request(writer, "PUT", path, {})
            etag = send_request(reader, "GET", path).etag
            assert send_request(writer, "PUT", path, {}, if_none_match="*").status == 412
            assert send_request(writer, "PATCH", path, {"cron": "0 2 * * *"}, if_match=etag).status == 200
            assert send_request(writer, "PATCH", path, {"cron": "0 3 * * *"}, if_match=etag).status == 412
