"""What the event stream and, on Kafka, the topics give a consumer that makes no API call."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import contextlib
import json
import subprocess
from dataclasses import dataclass

import jsonschema_rs
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from contract import validate_part
from installation import BROKERS, IS_KAFKA, Installation, wait_until
from local_server import ROOT
from task_load import Connection

CONTEXT = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "vendor=a"}
ATTRIBUTES = {"town": "Łódź"}
SECRET = "s3cret-0123456789abcdef"
OUTPUT_BYTES_MAX = 256 * 1024
needs_kafka = pytest.mark.skipif(not IS_KAFKA, reason="only Kafka has topics")


@dataclass
class Record:
    key: str
    headers: dict[str, str]
    value: bytes


class PublishingServer(Installation):
    def __init__(self, topic_format):
        super().__init__()
        if IS_KAFKA:
            with (self.directory / "waybill.toml").open("a") as config:
                config.write(f'topic_format = "{topic_format}"\n')

    def call_in(self, method, path, body=None):
        return self.call(method, f"{path}?domain=sales", body)

    def add_domain(self, name, publish_output):
        self.call("PUT", f"domains/{name}", {"publish_output": publish_output})
        assert self.call("GET", f"domains/{name}")["publish_output"] == publish_output

    def finish_job(self, output, status="success", domain="sales", **fields):
        """`output` is JSON text."""
        task = self.call("POST", f"tasks?domain={domain}", {"service": "job", "input": SECRET, **fields})[
            "id"
        ]
        claim = {"worker": "w", "services": ["job"], "wait_ms": 60_000}
        token = self.call("POST", f"claims?domain={domain}", claim)["attempts"][0]["token"]
        report = f'{{"task":"{task}","token":"{token}","status":"{status}","retry":false,"output":{output}}}'
        Connection(self).send("POST", f"reports?domain={domain}", f'{{"reports":[{report}]}}'.encode())
        return task

    def open_stream(self, query, token=None):
        connection = Connection(self)
        headers = {"Authorization": f"Bearer {token or self.token}"}
        connection.http.request("GET", f"/v1/events?since=2020-01-01T00:00:00Z&{query}", headers=headers)
        return contextlib.closing(connection.http.getresponse())

    def read_stream(self, domain="sales", query="changes=true", token=None, **last_job):
        """Returns the task events and the changes so far, the last of which is a new task's Created."""
        last = self.call("POST", f"tasks?domain={domain}", last_job or {"service": "last"})["id"]
        messages, name = {"": [], "change": []}, ""
        with self.open_stream(f"domain={domain}&{query}", token) as stream:
            for line in map(bytes.decode, stream):
                if line.startswith("event: "):
                    name = line[7:].strip()
                elif line.startswith("data: "):
                    messages[name].append(message := json.loads(line[6:]))
                    name = ""
                    if message.get("task") == last:
                        return messages[""], messages["change"]
        raise AssertionError("the stream ended early")

    def read_topic(self, name, count):
        """Returns the first `count` distinct records of each partition together."""
        topic, records = f"{self.topic_prefix}.{name}", {}
        consumer = Consumer({"bootstrap.servers": BROKERS, "group.id": topic, "fetch.wait.max.ms": 20})
        with contextlib.closing(consumer):
            wait_until(lambda: consumer.list_topics(topic).topics[topic].partitions)
            partitions = consumer.list_topics(topic).topics[topic].partitions
            consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in partitions])

            def poll_records():
                for message in consumer.consume(1000, 0.05):
                    if not message.error():
                        headers = {header: value.decode() for header, value in message.headers()}
                        records[headers["ce_id"]] = Record(message.key().decode(), headers, message.value())
                return len(records) >= count

            wait_until(poll_records)
        return list(records.values())


def change_entities(server):
    server.call_in("PUT", "queues/pickup", {})
    partner = {
        "url": f"{server.url}/hooks/{SECRET}?token={SECRET}&v=1",
        "queue": "pickup",
        "headers": {"X-Key": SECRET},
        "auth": {"type": "basic", "username": "ann", "password": SECRET},
        "retry": "webhook",
        "rate": {"limit": 5, "per_ms": 1000},
        "breaker": {},
        "window": {"cron": "* * * * *"},
        "subscriptions": [{"type": "order.*", "attributes": ATTRIBUTES}, {"type": "waybill.task.failed"}],
    }
    for name in ("acme", "gone"):
        server.call_in("PUT", f"partners/{name}", partner if name == "acme" else {"url": server.url})
        server.call_in("POST", f"partners/{name}/hold", {"reason": "maintenance"})
    server.call_in("POST", "partners/gone/release", {})
    Connection(server).send("DELETE", "partners/gone?domain=sales")
    steps = [{"partner": "acme", "document": {"content": SECRET}}]
    task = {"service": "nightly", "input": SECRET, "steps": steps}
    server.call_in("PUT", "schedules/nightly", {"type": "complex", "cron": "0 0 1 1 *", "task": task})
    server.call_in("POST", "schedules/nightly/run", {})
    server.call_in("POST", "schedules/nightly/suspend", {})
    server.call_in(
        "POST", "messages", {"type": "order.paid", "document": {"content": SECRET}, "attributes": ATTRIBUTES}
    )
    server.call_in("POST", "tasks", steps[0] | {"headers": {"X-Own": SECRET}, **CONTEXT})


@pytest.fixture(scope="module")
def server():
    with PublishingServer("json") as server:
        server.add_domain("sales", publish_output=True)
        change_entities(server)
        stopped = server.call_in("POST", "tasks", {"service": "idle", "attributes": ATTRIBUTES})["id"]
        server.call("POST", f"tasks/{stopped}/interrupt", {})
        server.tasks = {
            "stopped": stopped,
            "done": server.finish_job('{\r\n"total":\n1}', attributes=ATTRIBUTES, **CONTEXT),
            "failed": server.finish_job('"no stock"', "fail", attributes=ATTRIBUTES),
            "largest": server.finish_job(json.dumps("x" * (OUTPUT_BYTES_MAX - 2))),
            "too_large": server.finish_job(json.dumps("x" * (OUTPUT_BYTES_MAX - 1))),
        }
        # The failure raises an alert, whose digest is an entity that must stay private.
        wait_until(lambda: len(server.call("GET", "tasks?domain=sales&partner=acme")["tasks"]) == 4)
        server.events, server.changes = server.read_stream()
        yield server


def list_events(events, task):
    return [event for event in events if event["task"] == task]


def test_final_events_have_the_attributes_and_the_output(server):
    last = {name: list_events(server.events, task)[-1] for name, task in server.tasks.items()}
    assert [last[name]["attributes"] for name in ("done", "failed", "stopped")] == [ATTRIBUTES] * 3
    assert (last["done"]["output"], last["failed"]["output"]) == ({"total": 1}, "no stock")
    assert (len(last["largest"]["output"]) + 2, last["largest"]["output_size"]) == (OUTPUT_BYTES_MAX,) * 2
    assert ("output" in last["too_large"], last["too_large"]["output_size"]) == (False, OUTPUT_BYTES_MAX + 1)
    done = list_events(server.events, server.tasks["done"])
    assert [(event.items() >= CONTEXT.items(), "attributes" in event) for event in done] == [
        (True, True),
        (True, False),
        (True, True),
    ]


def test_changes_reproduce_the_entities_without_credentials_or_payloads(server):
    entities = {}
    for change in server.changes:
        path = f"{change['subject']}s/{change['name']}"
        if change["verb"] == "remove":
            del entities[path]
        else:
            entities[path] = entities.get(path, {}) | change.get("settings", {}) | change["state"]
    expected = {path: server.call_in("GET", path) for path in ("partners/acme", "schedules/nightly")}
    expected["partners/acme"]["url"] = f"{server.url}/hooks/[hidden]?token=[hidden]&v=1"
    schedule = expected["schedules/nightly"]
    del schedule["task"]["input"], schedule["task"]["steps"][0]["document"]["content"]
    del schedule["children"], schedule["settings_error"]
    for entity in expected.values():
        del entity["name"], entity["domain"], entity["created_at"], entity["updated_at"]
    assert entities == expected
    versions = [change["version"] for change in server.changes]
    assert versions == sorted(set(versions))
    assert SECRET not in json.dumps([server.events, server.changes])


def test_stream_follows_the_contract(server):
    validate_part("JsonEvent", "payload", server.events)
    validate_part("EntityChange", "payload", server.changes)
    with pytest.raises(jsonschema_rs.ValidationError):
        validate_part("JsonEvent", "payload", [server.events[0] | {"undocumented": 1}])


@needs_kafka
def test_topics_equal_the_stream_and_follow_the_contract(server):
    events = server.read_topic("tasks.sales", len(server.events))
    changes = server.read_topic("changes.sales", len(server.changes))
    assert {record.headers["ce_id"]: json.loads(record.value) for record in events}.items() >= {
        f"{event['task']}/{event['seq']}": event for event in server.events
    }.items()
    assert [json.loads(record.value) for record in changes] == server.changes
    for message, records in (("JsonEvent", events), ("EntityChange", changes)):
        validate_part(message, "payload", [json.loads(record.value) for record in records])
        validate_part(message, "headers", [record.headers for record in records])
        validate_part(message, "key", [record.key for record in records])
    for record in events:
        event = json.loads(record.value)
        assert [record.headers.get(f"ce_{name}") for name in CONTEXT] == [event.get(name) for name in CONTEXT]
    admin = AdminClient({"bootstrap.servers": BROKERS})
    [description] = admin.describe_configs(
        [ConfigResource("topic", f"{server.topic_prefix}.changes.sales")]
    ).values()
    assert description.result()["cleanup.policy"].value == "compact"


@needs_kafka
def test_flatbuffers_records_have_the_same_fields(tmp_path):
    with PublishingServer("flatbuffers") as server:
        server.add_domain("default", publish_output=True)
        server.finish_job("[1]", domain="default", attributes=ATTRIBUTES, **CONTEXT)
        records = server.read_topic("tasks.default", 3)
    validate_part("FlatBuffersEvent", "headers", [record.headers for record in records])
    assert [record.headers["ce_traceparent"] for record in records] == [CONTEXT["traceparent"]] * 3
    (tmp_path / "event.bin").write_bytes(records[-1].value)
    command = [
        "flatc",
        "--json",
        "--strict-json",
        "--raw-binary",
        ROOT / "schemas/event.fbs",
        "--",
        "event.bin",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    event = json.loads((tmp_path / "event.json").read_text())
    assert (event["output"], event["attributes"]) == ("[1]", [{"name": "town", "value": "Łódź"}])


def test_output_is_not_published_by_default_or_after_an_erasure(server):
    task = server.finish_job(json.dumps(SECRET), domain="default", attributes=ATTRIBUTES)
    events, _ = server.read_stream("default")
    assert list_events(events, task)[-1]["attributes"] == ATTRIBUTES
    assert SECRET not in json.dumps(events)
    if IS_KAFKA:
        assert SECRET not in repr(server.read_topic("tasks.default", len(events)))

    server.add_domain("erased", publish_output=True)
    task = server.finish_job('"private"', domain="erased", attributes={"name": "private"}, **CONTEXT)
    assert json.dumps(server.read_stream("erased")).count("private") == 3
    server.call("POST", "tasks/erase?domain=erased", {"filter": {"id": task}})
    wait_until(lambda: "private" not in json.dumps(server.read_stream("erased")))
    assert CONTEXT["traceparent"] not in json.dumps(server.read_stream("erased"))


def test_changes_need_an_auditor_of_the_same_domain(server):
    viewer = server.call("PUT", "users/viewer", {"roles": {"sales": "viewer"}})["token"]
    with server.open_stream("changes=true", viewer) as response:
        assert (response.status, b"auditor" in response.read()) == (403, True)
    assert server.read_stream(query="", token=viewer)[1] == []

    server.add_domain("recreated", publish_output=False)
    server.call("PUT", "partners/old?domain=recreated", {"url": server.url})
    Connection(server).send("DELETE", "partners/old?domain=recreated")
    Connection(server).send("DELETE", "domains/recreated")
    server.add_domain("recreated", publish_output=False)
    server.call("PUT", "partners/new?domain=recreated", {"url": server.url})
    auditor = server.call("PUT", "users/auditor", {"roles": {"recreated": "auditor"}})["token"]
    assert [change["name"] for change in server.read_stream("recreated", token=auditor)[1]] == ["new"]


def test_partner_filter_selects_only_its_changes(server):
    delivery = {"partner": "acme", "document": {"content": "text"}}
    _, changes = server.read_stream(query="changes=true&partner=acme", **delivery)
    assert [(change["name"], change["verb"]) for change in changes] == [("acme", "put"), ("acme", "hold")]


def test_commit_whose_events_exceed_one_batch_is_published_completely(server):
    server.add_domain("wide", publish_output=False)
    attributes = {f"name-{index}": "x" * 1000 for index in range(64)}
    ids = server.call(
        "POST", "tasks/batch?domain=wide", {"tasks": [{"service": "wide", "attributes": attributes}] * 150}
    )["ids"]
    assert server.call("POST", "tasks/interrupt?domain=wide", {"filter": {"service": "wide"}})[
        "changed"
    ] == len(ids)
    events, _ = server.read_stream("wide")
    assert (
        sorted(
            event["task"]
            for event in events
            if event["type"] == "Interrupted" and event["attributes"] == attributes
        )
        == ids
    )
    if IS_KAFKA:
        assert len(server.read_topic("tasks.wide", len(events))) == len(events)
