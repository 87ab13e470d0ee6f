"""Reads a real task topic with the example consumers, and with the CloudEvents SDK."""

import contextlib
import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from subprocess import PIPE
from typing import Any

import pytest
from cloudevents.core.bindings.kafka import KafkaMessage, from_binary_event
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from local_server import PROGRAM, ROOT, LocalServer
from task_load import Connection

BROKERS = os.environ.get("WAYBILL_TEST_KAFKA", "127.0.0.1:9092")
TIMEOUT_SECONDS = 240
PAYLOAD = "a-private-payload"
EXAMPLES: dict[str, list[str | Path]] = {
    "cpp": [PROGRAM.parent / "example_consumer"],
    "python": [ROOT / "tools/consumers/run", "python"],
    "java": [ROOT / "tools/consumers/run", "java"],
}


@dataclass
class Topic:
    name: str
    #: From the API, grouped by task.
    events: list[dict[str, Any]]
    #: Grouped by task, in topic order.
    records: list[KafkaMessage]


def erase_and_remove(server: LocalServer, task: str) -> list[dict[str, Any]]:
    """Returns the Erased and Removed events. A removed task has no history, so they come from `watch`."""
    command: list[str | Path] = [PROGRAM, "watch", "--json", "--limit", "2"]
    with subprocess.Popen(command, env=server.environment, stdout=PIPE, stderr=PIPE, text=True) as watch:
        try:
            assert watch.stderr and watch.stderr.readline() == "Watching.\n"
            api = Connection(server)
            api.call("POST", "tasks/erase", {"filter": {"id": task}})
            api.call("POST", "cleanup", {"older_than_ms": 0})
            events = [json.loads(line) for line in watch.communicate(timeout=TIMEOUT_SECONDS)[0].splitlines()]
        finally:
            watch.kill()
    assert [event["type"] for event in events] == ["Erased", "Removed"]
    return events


def make_history(server: LocalServer) -> list[dict[str, Any]]:
    api = Connection(server)

    def submit(task: dict[str, Any]) -> str:
        return str(api.call("POST", "tasks", task)["id"])

    def claim() -> dict[str, str]:
        request = {"worker": "w", "services": ["report"], "wait_ms": 30_000}
        attempt = api.call("POST", "claims", request)["attempts"][0]
        return {"task": attempt["task"], "token": attempt["token"]}

    def report(attempt: dict[str, str], status: str) -> None:
        api.call("POST", "reports", {"reports": [attempt | {"status": status, "output": PAYLOAD}]})

    # This task has no erasable data, so its published events do not depend on when the erasure happens.
    removed = submit({"service": "obsolete"})
    api.call("POST", f"tasks/{removed}/interrupt")
    events = [*api.call("GET", f"tasks/{removed}/events")["events"], *erase_and_remove(server, removed)]
    retried = submit({"service": "report", "input": PAYLOAD, "retry": {"wait_ms": 1}})
    report(claim(), "fail")
    report(claim(), "success")
    attributes = {"town": "Łódź"}
    stopped = submit({"service": "report", "attributes": attributes})
    attempt = claim()
    api.call("POST", f"tasks/{stopped}/interrupt")
    report(attempt, "interrupted")
    api.call("PUT", "queues/pickup", {})
    url = f"http://127.0.0.1:{api.http.port}/unused"
    api.call(
        "PUT",
        "partners/acme",
        {"url": url, "queue": "pickup", "headers": {"X-Key": PAYLOAD}},
    )
    queued = submit({"partner": "acme", "document": {"content": PAYLOAD}})
    return events + [
        # The topic repeats the attributes in a final event.
        event | {"attributes": attributes} if (task, event["type"]) == (stopped, "Interrupted") else event
        for task in sorted([retried, stopped, queued])
        for event in api.call("GET", f"tasks/{task}/events")["events"]
    ]


def read_records(topic: str, count: int) -> list[KafkaMessage]:
    """Returns the first `count` distinct records."""
    settings = {"group.id": topic, "auto.offset.reset": "earliest", "topic.metadata.refresh.interval.ms": 200}
    consumer = Consumer({"bootstrap.servers": BROKERS, **settings})
    consumer.subscribe([topic])
    records: list[KafkaMessage] = []
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while len(records) < count and time.monotonic() < deadline:
        if (message := consumer.poll(0.2)) and not message.error():
            headers: Any = message.headers()
            record = KafkaMessage(dict(headers), message.key(), message.value() or b"")
            records += [] if record in records else [record]
    consumer.close()
    return records


@contextlib.contextmanager
def populate_topic(topic_format: str, directory: Path) -> Iterator[Topic]:
    prefix = f"test-{secrets.token_hex(6)}"
    name, settings = f"{prefix}.tasks.default", directory / "waybill.toml"
    settings.write_text(f'topic_format = "{topic_format}"')
    arguments = ["--kafka", BROKERS, "--topic-prefix", prefix, "--config", str(settings)]
    with LocalServer(*arguments, "--allow-network", "127.0.0.0/8") as server:
        events = make_history(server)
        records = sorted(read_records(name, len(events)), key=lambda record: record.key or b"")
    yield Topic(name, events, records)
    admin = AdminClient({"bootstrap.servers": BROKERS})
    for deletion in admin.delete_topics(
        [topic_name for topic_name in admin.list_topics().topics if topic_name.startswith(prefix)]
    ).values():
        deletion.result()


@pytest.fixture(scope="module")
def topic(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Topic]:
    with populate_topic("flatbuffers", tmp_path_factory.mktemp("topic")) as populated:
        yield populated


def test_records_are_cloud_events_without_payloads(topic: Topic) -> None:
    parsed = [from_binary_event(record) for record in topic.records]
    assert [(event.get_id(), event.get_extension("partitionkey"), event.get_time()) for event in parsed] == [
        (f"{event['task']}/{event['seq']}", event["task"], datetime.fromisoformat(event["at"]))
        for event in topic.events
    ]
    assert {"waybill.task.created", "waybill.task.interrupt_requested"} < {
        event.get_type() for event in parsed
    }
    assert {event.get_datacontenttype() for event in parsed} == {"application/x-flatbuffers"}
    # The SDK decodes any value that is valid UTF-8 to str.
    values = [event.get_data() for event in parsed]
    assert [value.encode() if isinstance(value, str) else value for value in values] == [
        record.value for record in topic.records
    ]
    assert PAYLOAD not in repr(topic.records)


def test_json_record_values_equal_api_events(tmp_path: Path) -> None:
    with populate_topic("json", tmp_path) as topic:
        assert [from_binary_event(record).get_data() for record in topic.records] == topic.events


@pytest.fixture(scope="module")
def repeated_topic(topic: Topic) -> Topic:
    """Simulates a failover: every record except each task's last is published twice."""
    name = f"{topic.name}-repeated"
    admin = AdminClient({"bootstrap.servers": BROKERS})
    admin.create_topics([NewTopic(name, 1)])[name].result()
    producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True})
    last = {record.key: record for record in topic.records}.values()
    for record in [record for record in topic.records if record not in last] + topic.records:
        producer.produce(name, record.value, record.key)
    assert producer.flush(TIMEOUT_SECONDS) == 0
    return Topic(name, topic.events, topic.records)


@pytest.mark.parametrize("language", EXAMPLES)
def test_example_consumer_prints_each_event_once_and_in_order(
    language: str, repeated_topic: Topic, tmp_path: Path
) -> None:
    topic = repeated_topic
    expected = [f"{event['task']}/{event['seq']} {event['type']} {event['status']}" for event in topic.events]
    output_path = tmp_path / "printed"
    with (
        output_path.open("w") as out,
        subprocess.Popen([*EXAMPLES[language], BROKERS, topic.name], stdout=out) as example,
    ):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (
            output_path.read_text().count("\n") < len(expected)
            and example.poll() is None
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        example.kill()
    assert sorted(output_path.read_text().splitlines(), key=lambda line: line.partition("/")[0]) == expected
