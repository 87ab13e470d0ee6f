"""A document that arrives over HTTP is stored once, and becomes one message."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import hashlib
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from inbound_client import RECEIVED_TYPE, download_document, post_document
from installation import IS_KAFKA, find_files_with, wait_until
from local_server import PROGRAM
from portal_client import PortalClient, validate_response
from task_load import Connection

CHUNK_BYTES = 256 * 1024


@pytest.fixture(autouse=True)
def inbound_only_partner(domain):
    assert validate_response("Partner", domain.call("PUT", "partners/acme", {}))["url"] is None


def test_document_without_subscribers_is_listed_and_outlasts_a_crash(domain, server):
    domain.put_partner("other")
    delivery = domain.call("POST", "tasks", {"partner": "other", "document": {"content": "out"}})["id"]
    headers = {"Content-Type": "application/edi-x12", "X-Api-Key": "private"}
    status, receipt = post_document(domain, b"ISA*\xff\r\n", headers=headers, file_name="ü.x12")
    assert (status, receipt["ids"]) == (201, [])
    assert receipt["sha256"] == hashlib.sha256(b"ISA*\xff\r\n").hexdigest()
    server.kill()
    server.start()

    [task] = domain.list_tasks("inbound=true&partner=acme")
    validate_response("Task", task)
    assert (task["id"], task["status"], task["inbound"], task["actions"]) == (receipt["id"], "DONE", True, [])
    assert task["attributes"] == {"partner": "acme", "transport": "http", "file_name": "ü.x12"}
    assert task["document"]["content_type"] == "application/edi-x12"
    assert [task["id"] for task in domain.list_tasks("inbound=false")] == [delivery]
    assert sum(domain.call("GET", "stats?inbound=true")["status"].values()) == 1
    assert download_document(domain, receipt["document"]) == b"ISA*\xff\r\n"
    [attempt] = domain.call("GET", f"tasks/{task['id']}/attempts")["attempts"]
    assert attempt["request_headers"] == {"Content-Type": "application/edi-x12", "Content-Length": "7"}
    with pytest.raises(RuntimeError, match="holds a received document"):
        domain.call("POST", f"tasks/{task['id']}/restart", {"force": True})


def test_subscribers_match_on_attributes_and_get_the_bytes(domain, receiver):
    domain.put_partner("archive", {"type": RECEIVED_TYPE, "attributes": {"partner": "acme"}})
    domain.put_partner("wrong-partner", {"type": RECEIVED_TYPE, "attributes": {"partner": "other"}})
    domain.put_partner("user-types", "*")
    domain.put_service("orders", {"type": RECEIVED_TYPE, "attributes": {"kind": "order"}})

    _, receipt = post_document(domain, b"UNB+", attributes='{"kind":"order"}')

    assert domain.list_recipients(receipt) == ["archive", "orders"]
    [(_, headers, body)] = receiver.wait_for_requests(1)
    assert (headers["webhook-message-type"], body) == (RECEIVED_TYPE, b"UNB+")
    [attempt] = domain.claim("orders")
    assert attempt["attributes"]["partner"] == "acme"
    assert download_document(domain, attempt["input"]["document"]["id"]) == b"UNB+"
    document = domain.call("GET", f"documents/{receipt['document']}")
    assert [task["id"] for task in document["tasks"]] == [receipt["id"], *receipt["ids"]]


def test_json_document_is_a_jobs_input_unless_it_is_invalid(domain):
    domain.put_service("orders", RECEIVED_TYPE)
    value = {"text": "x" * 2 * CHUNK_BYTES}
    for content in (json.dumps(value), "{'id': 7}"):
        post_document(domain, content, headers={"Content-Type": "application/json"})
    valid, invalid = domain.claim("orders")
    assert (valid["input"], invalid["input"]["document"]["size"]) == (value, 9)


@pytest.mark.parametrize("size", [0, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES])
def test_repeated_key_stores_nothing_more(domain, size):
    domain.put_service("first", RECEIVED_TYPE)
    content = random.randbytes(size)
    _, receipt = post_document(domain, content, headers={"Idempotency-Key": "k"})
    domain.put_service("late", RECEIVED_TYPE)

    assert post_document(domain, iter([content[:9], content[9:]]), idempotency_key="k") == (200, receipt)
    assert len(domain.list_tasks()) == 2
    assert download_document(domain, receipt["document"]) == content
    status, problem = post_document(domain, content + b"x", idempotency_key="k")
    assert (status, problem["code"]) == (409, "idempotency_conflict")


def test_keys_belong_to_one_partner_and_one_direction(domain):
    domain.put_partner("other")
    domain.call("POST", "tasks", {"partner": "other", "document": {"content": "a"}, "idempotency_key": "k"})
    statuses = [post_document(domain, b"a", name, idempotency_key="k")[0] for name in ("acme", "other")]
    statuses += [post_document(domain, b"a")[0] for _ in range(2)]
    assert statuses == [201] * 4


def test_restart_completes_a_message_that_a_crash_interrupted(domain, server):
    # With these attributes, the tasks fill about 15 commits.
    attributes = json.dumps({f"name-{index}": "x" * 1000 for index in range(28)})
    names = [f"p{index:03}" for index in range(300)]
    for name in names:
        domain.put_partner(name, RECEIVED_TYPE, window={"cron": "0 0 29 2 *"})

    with ThreadPoolExecutor() as threads:
        threads.submit(post_document, domain, b"order", attributes=attributes)
        wait_until(lambda: domain.call("GET", "tasks?limit=1")["tasks"], interval_seconds=0)
        server.kill()
    server.start()

    wait_until(lambda: domain.list_tasks("inbound=true&status=DONE"))
    assert domain.call("GET", "stats")["status"] == {"DONE": 1, "NEW": len(names)}
    assert [task["partner"] for task in domain.list_tasks("inbound=false")] == names


def test_hold_queue_and_order_of_deliveries_do_not_apply(domain):
    domain.call("PUT", "queues/nightly", {})
    domain.put_partner("acme", queue="nightly", ordered=True)
    domain.call("POST", "tasks", {"partner": "acme", "document": {"content": "out"}})
    domain.call("POST", "partners/acme/hold", {})
    task = domain.call("GET", f"tasks/{post_document(domain, b'in')[1]['id']}")
    assert (task["status"], task["queue"]) == ("DONE", None)


def test_document_is_exported_erased_and_removed(domain, server):
    marker = f"content-{domain.name}"
    domain.put_service("orders", RECEIVED_TYPE)
    _, receipt = post_document(domain, marker, headers={"User-Agent": marker}, file_name=marker)
    domain.report(domain.claim("orders"), "success")

    bundle = server.export("--task", receipt["id"])
    directory = bundle / "tasks" / receipt["id"]
    assert [path.read_text() for path in directory.glob("document.*")] == [marker]
    assert json.loads((directory / "task.json").read_text())["inbound"]
    assert marker in (directory / "attempts.json").read_text()

    assert domain.call("POST", "tasks/erase", {"filter": {"inbound": True}})["erased"] == 1
    assert download_document(domain, receipt["document"]) == marker.encode()
    assert domain.call("POST", "tasks/erase", {"filter": {"attribute.partner": "acme"}})["erased"] == 1
    wait_until(lambda: not find_files_with(server.directory / "waybill-data", marker))
    assert server.clean_up(domain.name)["changed"] == 2
    server.verify()


def test_partner_token_sends_only_as_its_partner(domain):
    domain.put_service("orders", RECEIVED_TYPE)
    domain.put_partner("other")
    portal = PortalClient(domain, "acme")

    status, receipt = post_document(domain, b"a", token=portal.token)
    assert (status, receipt["ids"], len(domain.claim("orders"))) == (201, [], 1)
    assert portal.list_ids() == []
    for name in ("other", "unknown"):
        assert post_document(domain, b"a", name, token=portal.token)[0] == 403
    assert post_document(domain, b"a", token=portal.token, attributes='{"a":"b"}')[0] == 403
    Connection(domain.server).send("DELETE", f"partners/acme?domain={domain.name}")
    domain.call("PUT", "partners/acme", {})
    assert post_document(domain, b"a", token=portal.token)[0] == 401


@pytest.mark.parametrize(
    ("request_fields", "expected_status", "expected_detail"),
    [
        ({"partner": "unknown"}, 404, "unknown"),
        ({"attributes": '{"partner":"other"}'}, 400, "which waybill sets"),
        ({"attributes": '{"a":1}'}, 400, "must be a string"),
        ({"idempotency_key": "a", "headers": {"Idempotency-Key": "b"}}, 400, "differ"),
        ({"file_name": "x" * 1025}, 400, "file_name must have"),
        ({"headers": {"Content-Length": str(2**30 + 1)}}, 413, "1024 MiB"),
    ],
)
def test_invalid_request_stores_nothing(domain, request_fields, expected_status, expected_detail):
    status, problem = post_document(domain, b"a", **request_fields)
    assert (status, domain.list_tasks()) == (expected_status, [])
    assert expected_detail in problem["detail"]


def test_partner_without_url_gets_no_delivery(domain):
    with pytest.raises(RuntimeError, match="partner_without_url"):
        domain.call("POST", "tasks", {"partner": "acme", "document": {"content": "a"}})
    with pytest.raises(RuntimeError, match="partner_without_url"):
        domain.call("POST", "partners/acme/test", {})
    with pytest.raises(RuntimeError, match="url is required for"):
        domain.call("PUT", "partners/acme", {"subscriptions": [{"type": "*"}]})

    domain.put_partner("acme", window={"cron": "0 0 29 2 *"})
    task = domain.call("POST", "tasks", {"partner": "acme", "document": {"content": "a"}})["id"]
    with pytest.raises(RuntimeError, match="url is required while"):
        domain.call("PUT", "partners/acme", {})
    domain.call("POST", f"tasks/{task}/interrupt", {})
    domain.call("PUT", "partners/acme", {})
    with pytest.raises(RuntimeError, match="partner_without_url"):
        domain.call("POST", f"tasks/{task}/restart", {})


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_any_node_takes_a_document(domain, server):
    content = random.randbytes(3 * CHUNK_BYTES)
    with server.make_second_node() as second:
        results = [
            post_document(domain, content, server=node, idempotency_key="k") for node in (second, server)
        ]
        assert [status for status, _ in results] == [201, 200]
        assert download_document(domain, results[0][1]["document"]) == content
        second.process.terminate()
        second.process.wait()


def test_command_line_stores_lists_and_downloads_a_file(domain, server, tmp_path):
    def run_command(*arguments):
        command = [PROGRAM, *arguments, "--domain", domain.name]
        return subprocess.run(command, env=server.environment, stdout=subprocess.PIPE, check=True).stdout

    (tmp_path / "order.x12").write_bytes(content := random.randbytes(CHUNK_BYTES + 1))
    assert b"only receives documents" in run_command("partner", "add", "new")
    task_id = run_command("receive", "new", tmp_path / "order.x12", "--attribute", "a=b").decode().strip()

    task = domain.call("GET", f"tasks/{task_id}")
    assert task["attributes"] == {"a": "b", "file_name": "order.x12", "partner": "new", "transport": "http"}
    assert b"from new" in run_command("tasks", "--inbound")
    assert run_command("download", task["document"]["id"]) == content
