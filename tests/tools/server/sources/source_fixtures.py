"""A server whose sources read topics of the test broker, and a receiver for their deliveries."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import secrets
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic
from installation import BROKERS, TIMEOUT_SECONDS, Installation, wait_until
from local_server import PROGRAM
from task_load import Connection

MIB = 1 << 20
admin = AdminClient({"bootstrap.servers": BROKERS})


def wait_for_results(futures):
    return [future.result() for future in futures.values()]


class Topic:
    def __init__(self, partition_count=1):
        self.name = f"source-{secrets.token_hex(6)}"
        self.create(partition_count)

    def create(self, partition_count=1):
        configuration = {"max.message.bytes": str(32 * MIB)}
        wait_for_results(admin.create_topics([NewTopic(self.name, partition_count, config=configuration)]))
        self.connect(partition_count)

    def connect(self, partition_count):
        wait_until(lambda: len(admin.list_topics(self.name).topics[self.name].partitions) == partition_count)
        self.producer = Producer(
            {"bootstrap.servers": BROKERS, "enable.idempotence": True, "message.max.bytes": 32 * MIB}
        )
        self.producer.list_topics(self.name)

    def delete(self):
        wait_for_results(admin.delete_topics([self.name]))
        wait_until(lambda: self.name not in admin.list_topics().topics)

    def set_partition_count(self, partition_count):
        wait_for_results(admin.create_partitions([NewPartitions(self.name, partition_count)]))
        self.connect(partition_count)

    def delete_records(self, before_offset, partition=0):
        wait_for_results(admin.delete_records([TopicPartition(self.name, partition, before_offset)]))

    def enqueue(self, value, **fields):
        self.producer.produce(self.name, value, **fields)

    def send(self, *values, **fields):
        for value in values:
            self.enqueue(value, **fields)
        assert self.producer.flush(TIMEOUT_SECONDS) == 0

    def format_source(self, name, **settings):
        settings = {"brokers": BROKERS, "topic": self.name, **settings}
        return f"[sources.{name}]\n" + "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in settings.items()
        )


class SourceServer(Installation):
    def __init__(self, *sources):
        super().__init__()
        self.base_configuration = (self.directory / "waybill.toml").read_text()
        self.set_sources(*sources)

    def set_sources(self, *sources):
        (self.directory / "waybill.toml").write_text(self.base_configuration + "".join(sources))

    def get_source(self, name):
        return next(each for each in self.call("GET", "sources")["sources"] if each["name"] == name)

    def wait_for_state(self, name, state):
        wait_until(lambda: self.get_source(name)["state"] == state)
        return self.get_source(name)

    def wait_for_offsets(self, name, *offsets):
        wait_until(lambda: tuple(each["offset"] for each in self.get_source(name)["partitions"]) == offsets)

    def list_tasks(self, query=""):
        return list_tasks(self, query)

    def list_inputs(self, service):
        return [task["input"] for task in self.list_tasks(f"service={service}")]

    def read_document(self, task):
        return Connection(self).send("GET", f"documents/{task['document']['id']}/content")

    def read_metrics(self, token=None):
        connection = Connection(self)
        connection.http.request("GET", "/metrics", headers={"Authorization": f"Bearer {token or self.token}"})
        return connection.http.getresponse().read().decode()

    def run_cli(self, *arguments):
        return subprocess.check_output([PROGRAM, *arguments], env=self.environment, text=True)


def list_tasks(server, query=""):
    """Oldest first."""
    tasks, cursor = [], ""
    while cursor is not None:
        parameters = "&".join(filter(None, ["limit=1000", query, cursor and f"cursor={cursor}"]))
        page = Connection(server).call("GET", f"tasks?{parameters}")
        tasks += page["tasks"]
        cursor = page["next"]
    return tasks[::-1]


class Receiver(ThreadingHTTPServer):
    """Records the requests that it accepts. It responds 500 to every `failure_period`-th."""

    request_queue_size = 128

    def __init__(self, failure_period):
        super().__init__(("127.0.0.1", 0), ReceiverHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failure_period, self.request_count = failure_period, 0
        self.accepted = []
        self.lock = threading.Lock()

    def handle_error(self, *_):
        """A killed server resets its connections."""


class ReceiverHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        with self.server.lock:
            self.server.request_count += 1
            period = self.server.failure_period
            is_failure = period and self.server.request_count % period == 0
            if not is_failure:
                self.server.accepted.append((self.headers, body))
        self.send_response(500 if is_failure else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def run_receiver(failure_period=0):
    with Receiver(failure_period) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
        yield receiver
        receiver.shutdown()


@contextmanager
def create_topics(*partition_counts):
    topics = [Topic(count) for count in partition_counts]
    try:
        yield topics
    finally:
        wait_for_results(admin.delete_topics([topic.name for topic in topics]))
