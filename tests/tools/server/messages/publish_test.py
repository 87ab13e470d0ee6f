"""A published message makes one task for each subscriber."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

from concurrent.futures import ThreadPoolExecutor

import pytest
from installation import find_files_with, wait_until
from task_load import Connection


def raises_error(text):
    return pytest.raises(RuntimeError, match=text)


def test_partners_get_the_document_and_services_get_it_as_input(domain, receiver):
    domain.put_partner("all", "*", "order.*")
    domain.put_partner("europe", {"type": "order.*", "attributes": {"region": "eu"}})
    domain.put_partner("america", {"type": "order.*", "attributes": {"region": "us"}})
    domain.put_partner("invoices", "invoice.sent", "order", "orders.*")
    domain.put_service("audit", "order.shipped")

    published = domain.publish("order.shipped", '{\n "id": 7}', attributes={"region": "eu", "size": "large"})

    assert domain.list_recipients(published) == ["all", "europe", "audit"]
    assert [
        (path, headers["webhook-id"], headers["webhook-message-type"], body)
        for path, headers, body in receiver.wait_for_requests(2)
    ] == [
        (path, task, "order.shipped", b'{\n "id": 7}')
        for path, task in zip(("/all", "/europe"), published["ids"], strict=False)
    ]
    [attempt] = domain.claim("audit")
    assert (attempt["input"], attempt["message_type"]) == ({"id": 7}, "order.shipped")
    assert [task["id"] for task in domain.list_tasks(f"document={published['document']}")] == published["ids"]


def test_job_gets_a_reference_to_a_document_that_is_not_json(domain, server):
    domain.put_service("edi", "*")
    document = domain.publish("order.received", "ISA*00", "application/edi-x12")["document"]
    [attempt] = domain.claim("edi")
    assert attempt["input"] == {
        "document": {"id": document, "content_type": "application/edi-x12", "size": 6}
    }
    assert Connection(server).send("GET", f"documents/{document}/content?domain={domain.name}") == b"ISA*00"


def test_subscriptions_follow_changes_and_outlast_a_crash(domain, server):
    for name in ("changed", "deleted", "kept"):
        domain.put_partner(name, "a")
        domain.put_service(f"{name}-service", "a")
    domain.put_partner("changed", "b")
    domain.put_service("changed-service", "b")
    for path in ("partners/deleted", "services/deleted-service"):
        Connection(server).send("DELETE", f"{path}?domain={domain.name}")
    for _ in range(2):
        assert domain.list_recipients(domain.publish("a")) == ["kept", "kept-service"]
        assert domain.list_recipients(domain.publish("b")) == ["changed", "changed-service"]
        assert domain.publish("c")["ids"] == []
        assert server.call("POST", "messages", {"type": "a", "document": {"content": ""}})["ids"] == []
        server.kill()
        server.start()


def test_repeat_returns_the_same_tasks_whoever_subscribes_by_then(domain, server):
    domain.put_partner("first", "*")
    domain.put_service("one", "*")
    domain.put_service("two", "*")
    published = domain.publish("a", idempotency_key="k")
    domain.put_partner("first")
    domain.put_partner("late", "*")
    assert domain.publish("a", idempotency_key="k") == published
    server.kill()
    server.start()
    assert domain.publish("a", idempotency_key="k") == published
    assert len(domain.list_tasks()) == len(domain.list_tasks("idempotency_key=k")) == 3
    assert domain.list_tasks("idempotency_key=other") == []
    for changed in ({"message_type": "b"}, {"content": "1"}, {"attributes": {"x": "y"}}):
        with raises_error("idempotency_conflict"):
            domain.publish(**{"message_type": "a", "idempotency_key": "k"} | changed)


def test_repeat_completes_a_publish_that_a_crash_interrupted(domain, server):
    # With these attributes, the tasks fill about 60 commits.
    attributes = {f"name-{index}": "x" * 1000 for index in range(60)}
    names = [f"p{index:03}" for index in range(500)]
    for name in names:
        domain.put_partner(name, "*", window={"cron": "0 0 29 2 *"})

    def publish_message():
        return domain.publish("a", attributes=attributes, idempotency_key="k")

    with ThreadPoolExecutor() as threads:
        threads.submit(publish_message)
        wait_until(lambda: domain.call("GET", "tasks?limit=1")["tasks"], interval_seconds=0)
        server.kill()
    server.start()
    published = publish_message()
    assert domain.list_recipients(published) == names
    assert sum(domain.call("GET", "stats")["status"].values()) == len(names)

    for name in names:
        domain.put_partner(f"second-{name}", "*")
    with raises_error("move data into the document"):
        domain.publish("a", attributes={f"{name:-<999}": value for name, value in attributes.items()})


def test_document_is_stored_once_and_erased_with_its_last_task(domain, server):
    marker = f"content-{domain.name}"
    domain.put_partner("partner", "*")
    domain.put_service("service", "*")
    delivery, job = domain.publish("a", f'"{marker}"')["ids"]
    domain.report(domain.claim("service"), "success")
    wait_until(lambda: domain.call("GET", f"tasks/{delivery}")["status"] == "DONE")
    assert domain.call("POST", "tasks/erase", {"filter": {"id": delivery}})["erased"] == 1
    assert domain.call("GET", f"tasks/{job}")["input"] == marker
    assert (server.directory / "waybill-data/journal.db").read_bytes().count(marker.encode()) == 1
    assert domain.call("POST", "tasks/erase", {"filter": {"id": job}})["erased"] == 1
    wait_until(lambda: not find_files_with(server.directory / "waybill-data", marker))
    assert server.clean_up(domain.name)["changed"] == 2
    server.verify()


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"message_type": "waybill.task.failed"}, "reserved"),
        ({"message_type": "order.*"}, "type must be like"),
        ({"message_type": "a\r\nX-Header: 1"}, "type must be like"),
        ({"message_type": "a", "content": "{'id': 7}"}, "document.content, whose content_type is JSON"),
        ({"message_type": "a", "service": "x"}, "service"),
    ],
)
def test_invalid_message_is_rejected(domain, message, error):
    domain.put_partner("all", "*")
    with raises_error(error):
        domain.publish(**message)
    assert domain.list_tasks() == []


def test_invalid_subscription_is_rejected(domain):
    for pattern in ("order*", "*.shipped", "order.*.eu", "", ".*"):
        with raises_error(r"subscriptions\[0\].type must be"):
            domain.put_partner("acme", pattern)
    with raises_error("spans_shards"):
        domain.put_service("wide", "*", partitions=2)
    with raises_error("use a schedule"):
        domain.put_service("waybill.cleanup", "*")
