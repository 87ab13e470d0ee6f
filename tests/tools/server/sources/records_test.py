"""What a record becomes, and how a source reports its state."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import hashlib
import re
import secrets

import pytest
from confluent_kafka import Consumer, TopicPartition
from installation import BROKERS, IS_KAFKA, wait_until
from local_server import ROOT
from source_fixtures import MIB, SourceServer, create_topics, run_receiver
from waybill import Client

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE_ID}-00f067aa0ba902b7-01"
GROUP = f"source-{secrets.token_hex(6)}"
SOURCES = {
    "jobs": {"service": "jobs", "ordered": True, "priority": 7, "attributes.team": "sales"},
    "unusable": {"service": "unusable", "ordered": True, "kafka.group.id": GROUP},
    "deliveries": {"partner": "shop", "content_type": "text/csv"},
    "messages": {"message_type": "order.created"},
    "backlog": {"service": "backlog", "backlog_max": 2},
    "tenant": {"service": "tenant", "domain": "tenant"},
    "partitioned": {"service": "partitioned", "ordered": True},
}


@pytest.fixture(scope="module")
def topics():
    with create_topics(*[1] * len(SOURCES)) as created:
        yield dict(zip(SOURCES, created, strict=True))


@pytest.fixture(scope="module")
def server(topics):
    with SourceServer(*[topics[name].format_source(name, **SOURCES[name]) for name in SOURCES]) as server:
        yield server


def claim_attempts(server, service):
    return server.call("POST", "claims", {"worker": "w", "services": [service], "max": 100})["attempts"]


def test_job_gets_the_value_key_headers_and_defaults(server, topics):
    topic, binary_key, long_key = topics["jobs"], b"\x00\x00\x01", b"k" * 1025
    headers = [("ce_type", "old"), ("ce_type", "new"), ("ce_traceparent", TRACEPARENT), ("other", b"\xff")]
    topic.send(b' {"n": 18446744073709551617}\n', key="é", headers=headers)
    topic.send(b"2", key=binary_key, headers={"traceparent": "invalid"})
    topic.send(b"3", key=long_key)
    topic.send(b"null")
    server.wait_for_offsets("jobs", 4)

    tasks = server.list_tasks("service=jobs")
    assert [task["input"] for task in tasks] == [{"n": 2**64 + 1}, 2, 3, None]
    hashed_keys = [f"sha256:{hashlib.sha256(key).hexdigest()}" for key in [binary_key, long_key]]
    assert [task["mediation_key"] for task in tasks] == ["é", *hashed_keys, None]
    assert tasks[0]["attributes"] == {"ce_type": "new", "record_key": "é", "team": "sales"}
    assert (tasks[1]["origin"]["name"], tasks[1]["priority"]) == (f"{topic.name}/0@1", 7)
    assert server.call("GET", f"tasks/{tasks[0]['id']}/events")["events"][0]["by"] == "source/jobs"
    assert [each.get("traceparent") for each in claim_attempts(server, "jobs")] == [TRACEPARENT] + [None] * 3


def test_unusable_record_is_held_by_a_failed_task_and_blocks_nothing(server, topics):
    topic = topics["unusable"]
    records = [
        (b'{"card": 4111', None, "not valid JSON"),
        (b"\xff\x00", None, "not valid JSON"),
        (b"1, 2", None, "not valid JSON"),
        (b"", None, "is empty"),
        (None, None, "is null"),
        (b'"%s"' % (b"x" * (16 * MIB - 1)), None, "has 16777217 bytes"),
        (b"1", {"ce_id": b"\xff"}, "ce_id must be UTF-8"),
        (b"1", {f"ce_{index}": "v" for index in range(64)}, "more than 64 attributes"),
    ]
    for value, headers, _ in records:
        topic.enqueue(value, key="key", headers=headers)
    topic.send(b'"usable"', key="key")
    server.wait_for_offsets("unusable", len(records) + 1)

    failed = server.list_tasks("service=unusable&status=FAILED")
    for task, (value, _, cause) in zip(failed, records, strict=True):
        assert cause in task["transport_message"]
        assert "4111" not in task["transport_message"]
        assert server.read_document(task) == (value or b"")
        assert task["attributes"]["record_key"] == "key"
    assert [attempt["input"] for attempt in claim_attempts(server, "unusable")] == ["usable"]
    with pytest.raises(RuntimeError, match="unusable_record"):
        server.call("POST", f"tasks/{failed[0]['id']}/restart", {})

    metrics = server.read_metrics()
    assert 'waybill_source_records_total{domain="default",source="unusable"} 9\n' in metrics
    assert 'waybill_source_unusable_records_total{domain="default",source="unusable"} 8\n' in metrics
    for path in ["docs/metrics.md", "docs/sources.md", "tools/monitoring/alerts.yml"]:
        for name in re.findall(r"waybill_source_\w+", (ROOT / path).read_text()):
            assert f"\n{name}{{" in metrics

    consumer = Consumer({"bootstrap.servers": BROKERS, "group.id": GROUP})
    wait_until(lambda: consumer.committed([TopicPartition(topic.name, 0)])[0].offset == 9)
    consumer.close()


def test_source_waits_for_its_partner_and_an_unusable_record_does_not_hold_it(server, topics):
    topic = topics["deliveries"]
    topic.send(b"a,b", None)
    topic.send(b"1", headers={"content-type": "text/plain\r\nX-Injected: 1"})
    topic.send(b"\xff", headers={"content-type": "image/png", "traceparent": TRACEPARENT})
    wait_until(lambda: server.get_source("deliveries")["lag"] == 4)
    assert "partner shop does not exist" in server.wait_for_state("deliveries", "error")["last_error"]
    assert 'waybill_source_failing{domain="default",source="deliveries"} 1\n' in server.read_metrics()

    with run_receiver() as receiver:
        server.call("PUT", "partners/shop", {"url": receiver.url, "ordered": True})
        wait_until(lambda: len(receiver.accepted) == 2)
    received = [(headers["Content-Type"], body) for headers, body in receiver.accepted]
    assert received == [("text/csv", b"a,b"), ("image/png", b"\xff")]
    assert TRACE_ID in receiver.accepted[1][0]["traceparent"]
    assert len(server.list_tasks("partner=shop&status=FAILED")) == 2


def test_record_is_published_to_the_subscribers_of_its_type(server, topics):
    topic = topics["messages"]
    server.call("PUT", "services/all-orders", {"subscriptions": [{"type": "order.*"}]})
    server.call("PUT", "services/shipping", {"subscriptions": [{"type": "order.shipped"}]})
    topic.send(b"1")
    for value, message_type in [(b"2", "order.shipped"), (b"3", "unmatched"), (b"4", "waybill.task.failed")]:
        topic.send(value, headers={"ce_type": message_type})
    topic.send(b"{")
    server.wait_for_offsets("messages", 5)

    assert [attempt["input"] for attempt in claim_attempts(server, "all-orders")] == [1, 2]
    assert [attempt["input"] for attempt in claim_attempts(server, "shipping")] == [2]
    failed = server.list_tasks("service=waybill.source&status=FAILED")
    assert [server.read_document(task) for task in failed] == [b"4", b"{"]


def test_source_pauses_at_backlog_max_and_shows_its_lag(server, topics):
    topics["backlog"].send(b"1", b"2")
    assert "backlog_max is 2" in server.wait_for_state("backlog", "paused")["pause_reason"]
    topics["backlog"].send(b"3")
    wait_until(lambda: server.get_source("backlog")["lag"] == 1)
    assert server.list_inputs("backlog") == [1, 2]
    metrics = server.read_metrics()
    assert 'waybill_source_lag_records{domain="default",source="backlog",partition="0"} 1\n' in metrics
    assert 'waybill_source_paused{domain="default",source="backlog"} 1\n' in metrics
    assert re.search(r"backlog .* paused +1 ", server.run_cli("source", "list"))

    server.report("backlog", "success")
    server.wait_for_offsets("backlog", 3)


def test_source_waits_for_its_domain_and_is_visible_only_in_it(server, topics):
    topics["tenant"].send(b"1")
    assert server.wait_for_state("tenant", "error")["last_error"] == "domain tenant does not exist"
    server.call("PUT", "domains/tenant", {})
    server.wait_for_offsets("tenant", 1)
    assert [task["input"] for task in server.list_tasks("domain=tenant")] == [1]

    token = server.call("PUT", "users/ann", {"roles": {"tenant": "admin"}})["token"]
    client = Client(server.url, token, domain="tenant")
    assert [source["name"] for source in client.list_sources()] == ["tenant"]
    assert set(re.findall(r'source="(\w+)"', server.read_metrics(token))) == {"tenant"}
    with pytest.raises(Exception, match="there is no source"):
        client.request("POST", "/v1/sources/jobs/skip")
    with pytest.raises(RuntimeError, match="has the source"):
        server.call("DELETE", "domains/tenant")
    assert "source" not in {change["subject"] for change in server.call("GET", "audit")["changes"]}


@pytest.mark.skipif(IS_KAFKA, reason="that journal has one shard")
def test_ordered_source_stops_while_its_service_has_partitions(server, topics):
    server.call("PUT", "services/partitioned", {"partitions": 2})
    assert "Omit ordered" in server.wait_for_state("partitioned", "error")["last_error"]
    topics["partitioned"].send(b"1", key="key")
    server.call("PUT", "services/partitioned", {"partitions": 1})
    server.wait_for_offsets("partitioned", 1)
