"""Requests and deliveries that are in progress on a node while it loses their shard. None is retried."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import fcntl
import hashlib
import itertools
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from installation import TIMEOUT_SECONDS, Installation, wait_until
from local_server import LocalServer
from message_fixtures import Receiver
from task_load import Connection

SHARD_COUNT = 3
#: Without standbys, each move deletes the shard from its old owner.
SETTINGS = "standby_count = 0\ndrain_grace_ms = 600_000\n"


class Cluster:
    """Two nodes with a domain in each shard, and a third node that joins and leaves."""

    def __init__(self, first, second):
        self.first, self.nodes = first, {"first": first, "second": second}
        self.wait_for_layout(2)
        names = [f"d{index}" for index in range(SHARD_COUNT)]
        self.domains = {first.call("PUT", f"domains/{name}", {})["shard"]: name for name in names}
        assert len(self.domains) == SHARD_COUNT

    def get_layout(self):
        return {node["name"]: node["shards"] for node in self.first.call("GET", "nodes")["nodes"]}

    def wait_for_layout(self, node_count):
        def is_balanced():
            counts = sorted(map(len, self.get_layout().values()))
            return counts == ([1, 2] if node_count == 2 else [1, 1, 1])

        wait_until(is_balanced)

    def wait_for_owners(self):
        """A write waits until its shard's new owner serves it."""
        for domain in self.domains.values():
            self.first.call("POST", f"tasks?domain={domain}", {"service": "probe"})

    def wait_for_deleted_copies(self):
        for name, node in self.nodes.items():
            data, expected = node.directory / "waybill-data", len(self.get_layout()[name])
            wait_until(lambda data=data, expected=expected: len(list(data.glob("views*.db"))) == expected)

    @contextmanager
    def run_third_node(self):
        with make_node(self.first, "third") as node:
            try:
                self.wait_for_layout(3)
                self.wait_for_owners()
                yield node
            finally:
                # A second signal would stop it at once.
                if "stopping" not in read_log(node):
                    node.process.terminate()
                exit_code = node.process.wait(TIMEOUT_SECONDS)
                self.wait_for_layout(2)
                self.wait_for_owners()
            assert exit_code == 0


def make_node(first, name):
    config = str(first.directory / "waybill.toml")
    arguments = ["--config", config, "--node", name, "--allow-network", "127.0.0.0/8"]
    return LocalServer(*arguments, token=first.token)


def read_log(node):
    return (node.directory / "server.log").read_text()


@pytest.fixture(scope="module")
def cluster():
    first = Installation(is_kafka=True, kafka_shard_count=SHARD_COUNT)
    with (first.directory / "waybill.toml").open("a") as configuration:
        configuration.write(SETTINGS)
    with first, make_node(first, "second") as second:
        yield Cluster(first, second)


@pytest.fixture(autouse=True)
def print_logs(cluster):
    """pytest shows the output only for a failed test."""
    yield
    for name, node in cluster.nodes.items():
        print(f"--- {name}, exit code {node.process.poll()} ---\n{read_log(node)}")


class Client:
    """Sends each request to a random node, so that some are forwarded. Not thread-safe."""

    def __init__(self, cluster, domain, token=None):
        connections = [Connection(node) for node in cluster.nodes.values()]
        for connection in connections if token else []:
            connection.headers["Authorization"] = f"Bearer {token}"
        self.domain, self.connections = domain, connections

    def select_connection(self):
        return random.choice(self.connections)

    def call(self, method, path, body=None):
        return self.select_connection().call(method, f"{path}?domain={self.domain}", body)


def run_schedule(client):
    schedule = {"type": "complex", "cron": "0 0 29 2 *", "overlap": True, "task": {"service": "scheduled"}}
    for count in itertools.count(1):
        client.call("PUT", "schedules/leap-day", schedule)
        assert client.call("PATCH", "schedules/leap-day", {"description": "d"})["description"] == "d"
        client.call("POST", "schedules/leap-day/run")
        statistics = client.select_connection().call("GET", f"stats?domain={client.domain}&service=scheduled")
        assert statistics["status"]["NEW"] == count
        yield


def operate_partner(client):
    while True:
        client.call("POST", "partners/tested/hold")
        assert client.call("POST", "partners/tested/test")["ok"]
        client.call("POST", "partners/tested/release")
        yield


def rotate_portal_secret(client):
    # The first call only creates a secret.
    client.call("POST", "portal/secret/rotate")
    while True:
        assert client.call("POST", "portal/secret/rotate")["secret"]
        client.call("POST", "portal/secret/cancel")
        yield


def operate_tasks(client):
    task = client.call("POST", "tasks", {"service": "operated"})["id"]
    while True:
        task = client.call("POST", f"tasks/{task}/resubmit")["resubmitted_as"]
        client.call("POST", "tasks", {"service": "bulk"})
        assert client.call("POST", "tasks/interrupt", {"filter": {"service": "bulk"}})["changed"] == 1
        yield


def upload_and_erase(clients):
    """One thread does both, because an erasure expires an upload that began with the previous owner."""
    selection = {"filter": {"partner": "held"}}
    for client in itertools.cycle(clients):
        path = f"partners/held/documents?domain={client.domain}"
        client.select_connection().send("POST", path, random.randbytes(300_000))
        assert client.call("POST", "tasks/interrupt", selection)["changed"] == 1
        assert client.call("POST", "tasks/erase", selection)["erased"] == 1
        yield


class Traffic:
    """Advances each generator continuously on its own thread."""

    def __init__(self, generators):
        self.is_stopping, self.step_counts = False, [0] * len(generators)
        self.threads = ThreadPoolExecutor(len(generators))
        self.results = [self.threads.submit(self.run_steps, *each) for each in enumerate(generators)]

    def run_steps(self, index, generator):
        while not self.is_stopping:
            next(generator)
            self.step_counts[index] += 1

    def wait_for_progress(self):
        for index, initial in enumerate(self.step_counts.copy()):
            wait_until(
                lambda index=index, initial=initial: (
                    self.step_counts[index] > initial or self.results[index].done()
                )
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_stopping = True
        self.threads.shutdown()
        errors = [repr(error) for result in self.results if (error := result.exception())]
        assert not errors, "\n".join(errors)


def test_continuous_writes_succeed_while_a_node_joins_and_leaves(cluster):
    with Receiver() as receiver:
        generators = []
        for domain in cluster.domains.values():
            client = Client(cluster, domain)
            for name in ("tested", "portal", "held"):
                client.call("PUT", f"partners/{name}", {"url": receiver.url})
            client.call("POST", "partners/held/hold")
            user = {"roles": {domain: "partner"}, "partner": "portal"}
            token = cluster.first.call("PUT", f"users/{domain}", user)["token"]
            generators += [
                run(Client(cluster, domain)) for run in (run_schedule, operate_partner, operate_tasks)
            ]
            generators.append(rotate_portal_secret(Client(cluster, domain, token)))
        generators.append(upload_and_erase([Client(cluster, domain) for domain in cluster.domains.values()]))
        with Traffic(generators) as traffic:
            traffic.wait_for_progress()
            with cluster.run_third_node():
                traffic.wait_for_progress()
                cluster.wait_for_deleted_copies()
            traffic.wait_for_progress()
        receiver.shutdown()


@contextmanager
def block_cleanups(cluster):
    """Starts a cleanup of each domain on each node. The archive's lock blocks them until the exit."""
    with ThreadPoolExecutor(2 * SHARD_COUNT) as threads, ExitStack() as locks:
        results = {}
        for domain in cluster.domains.values():
            cluster.first.clean_up(domain)
            cluster.first.run_job("cleaned", domain, idempotency_key=None)
            path = cluster.first.archive / f"{hashlib.sha256(domain.encode()).hexdigest()[:16]}.lock"
            fcntl.flock(locks.enter_context(path.open("w")), fcntl.LOCK_EX)
            results[domain] = [
                threads.submit(
                    Connection(node).call, "POST", f"cleanup?domain={domain}", {"older_than_ms": 0}
                )
                for node in cluster.nodes.values()
            ]
        cluster.wait_for_owners()
        yield
        assert not any(result.done() for result in itertools.chain(*results.values()))
    for domain_results in results.values():
        assert sorted(result.result()["changed"] for result in domain_results) == [0, 1]


def test_cleanup_finishes_on_a_node_that_has_lost_its_shard(cluster):
    with ExitStack() as stack:
        with block_cleanups(cluster):
            stack.enter_context(cluster.run_third_node())
        cluster.wait_for_deleted_copies()


def test_stopping_node_finishes_a_forwarded_cleanup(cluster):
    with cluster.run_third_node() as third, block_cleanups(cluster):
        third.process.terminate()
        wait_until(lambda: "waiting for the requests" in read_log(third) or third.process.poll() is not None)


class PausedReceiver(ThreadingHTTPServer):
    """Reads no body until `resumed` is set."""

    def __init__(self):
        self.paths, self.bodies, self.resumed = paths, bodies, resumed = [], [], threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                paths.append(self.path)
                resumed.wait(TIMEOUT_SECONDS)
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        threading.Thread(target=self.serve_forever, daemon=True).start()


def test_delivery_reads_its_document_after_the_shard_has_moved(cluster):
    # Larger than the sender's socket buffer.
    content = random.randbytes(6 << 20)
    clients = [
        Client(cluster, cluster.domains[shard]) for shard in max(cluster.get_layout().values(), key=len)
    ]
    with PausedReceiver() as receiver:
        partner = {
            "url": f"http://127.0.0.1:{receiver.server_port}",
            "timeout_ms": 600_000,
            "retry": {"limit": 0},
        }
        for client in clients:
            client.call("PUT", "partners/paused", partner)
            client.select_connection().send(
                "POST", f"partners/paused/documents?domain={client.domain}", content
            )
        wait_until(lambda: len(receiver.paths) == len(clients))
        with cluster.run_third_node():
            receiver.resumed.set()
            wait_until(lambda: len(receiver.bodies) == len(clients))
            assert [body == content for body in receiver.bodies] == [True] * len(clients)
            cluster.wait_for_deleted_copies()
        receiver.shutdown()
    for task in cluster.first.call("GET", "tasks?partner=paused")["tasks"]:
        cluster.first.wait_for_status(task["id"], "DONE")
