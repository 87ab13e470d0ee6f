#!/usr/bin/env python3
"""Measures each thread's and each node's share of the same load, and how one domain affects another.

Two cores cannot show a speed-up, so the figures are shares of CPU time and of disk use. Kafka scenarios start
their own broker, unless --broker names one.
"""

import argparse
import json
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing import get_context
from threading import Event

from local_cluster import run_local_broker, run_local_cluster, wait_until_caught_up
from local_server import LocalServer
from task_load import BATCH_SIZE, Connection, run_concurrently

SHARD_COUNT = 8
INPUT = json.dumps("x" * 254)
#: The views are written twice a second, and a standby's follow its owner's.
SETTLE_SECONDS = 2


def make_batch(fields: Callable[[], str] = lambda: "") -> bytes:
    """Each task has a random idempotency key, as the shipped clients send."""
    tasks = (
        f'{{"service":"work","input":{INPUT},"idempotency_key":"{uuid.uuid4().hex}"{fields()}}}'
        for _ in range(BATCH_SIZE)
    )
    return f'{{"tasks":[{",".join(tasks)}]}}'.encode()


def create_domains(node: LocalServer, is_partitioned: bool) -> list[str]:
    """Returns the domain of each of eight clients."""
    api = Connection(node)
    if is_partitioned:
        api.call("PUT", "services/work", {"partitions": SHARD_COUNT})
        return ["default"] * SHARD_COUNT
    domains = [f"tenant-{index}" for index in range(SHARD_COUNT)]
    for domain in domains:
        api.call("PUT", f"domains/{domain}", {})
    return domains


def count_done(api: Connection) -> int:
    return int(api.call("GET", "stats")["status"].get("DONE", 0))


def run_jobs(nodes: list[LocalServer], domains: list[str], task_count: int) -> None:
    """Submits, claims and reports every job. Requests go to the nodes in turn, as from a load balancer."""
    batch_count = task_count // BATCH_SIZE // len(domains)

    def run_client(index: int) -> None:
        connections = [Connection(node) for node in nodes]
        remaining_count = 0
        for turn in range(index, index + batch_count):
            api = connections[turn % len(nodes)]
            api.send("POST", f"tasks/batch?domain={domains[index]}", make_batch())
            remaining_count += BATCH_SIZE
            while remaining_count:
                claim = {
                    "services": ["work"],
                    "claim_id": uuid.uuid4().hex,
                    "max": remaining_count,
                    "wait_ms": 1000,
                }
                remaining_count -= api.complete_batch(claim, domains[index])

    with ThreadPoolExecutor(len(domains)) as threads:
        list(threads.map(run_client, range(len(domains))))
    time.sleep(SETTLE_SECONDS)
    assert count_done(Connection(nodes[0])) == batch_count * BATCH_SIZE * len(domains)


def measure_threads(arguments: argparse.Namespace) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        config.write(f"threads = {SHARD_COUNT}\n")
        config.flush()
        with LocalServer("--config", config.name) as server:
            domains = create_domains(server, is_partitioned=False)
            start, start_total = server.get_thread_cpu_seconds(), server.get_cpu_seconds()
            run_jobs([server], domains, arguments.tasks)
            total = server.get_cpu_seconds() - start_total
            used = {name: end - start.get(name, 0) for name, end in server.get_thread_cpu_seconds().items()}
    busiest = sorted(used, key=used.__getitem__, reverse=True)[:4]
    shares = ", ".join(f"{name.split('/')[0]} {used[name] / total:.1%}" for name in busiest)
    print(
        f"threads = 8: {total / arguments.tasks * 1e6:.1f} µs of CPU for each task; busiest threads: {shares}"
    )


@dataclass
class NodeCost:
    cpu_seconds: float
    disk_bytes: int


def get_disk_bytes(node: LocalServer) -> int:
    return sum(file.stat().st_blocks * 512 for file in (node.directory / "waybill-data").iterdir())


def measure_cluster(broker: str, node_count: int, is_partitioned: bool, task_count: int) -> list[NodeCost]:
    with run_local_cluster(broker, node_count) as nodes:
        domains = create_domains(nodes[0], is_partitioned)
        starts = [node.get_cpu_seconds() for node in nodes]
        run_jobs(nodes, domains, task_count)
        return [
            NodeCost(node.get_cpu_seconds() - start, get_disk_bytes(node))
            for node, start in zip(nodes, starts, strict=True)
        ]


def compare_clusters(arguments: argparse.Namespace, is_partitioned: bool) -> None:
    with open_broker(arguments) as broker:
        [single] = measure_cluster(broker, 1, is_partitioned, arguments.tasks)
        costs = measure_cluster(broker, SHARD_COUNT, is_partitioned, arguments.tasks)
    cpu = [cost.cpu_seconds for cost in costs]
    print(
        f"{'partitions = 8' if is_partitioned else 'eight domains'}: the busiest of eight nodes needs "
        f"{max(cpu) / single.cpu_seconds:.0%} of one node's CPU and "
        f"{max(cost.disk_bytes for cost in costs) / single.disk_bytes:.0%} of its disk. For each task: "
        f"{single.cpu_seconds / arguments.tasks * 1e6:.1f} µs and "
        f"{single.disk_bytes / arguments.tasks:.0f} bytes on one node, "
        f"{sum(cpu) / arguments.tasks * 1e6:.1f} µs on all eight"
    )


@contextmanager
def open_broker(arguments: argparse.Namespace) -> Iterator[str]:
    with nullcontext(arguments.broker) if arguments.broker else run_local_broker() as broker:
        yield broker


@dataclass
class ProbeResult:
    #: Sorted.
    seconds: list[float]
    failure_count: int

    def __str__(self) -> str:
        p99, worst = self.seconds[len(self.seconds) * 99 // 100], self.seconds[-1]
        return f"p99 {p99 * 1000:.0f} ms, worst {worst * 1000:.0f} ms, {self.failure_count} failed requests"


def probe_domain(node: LocalServer, domain: str, stop: Event) -> ProbeResult:
    """Times submits and reads of one task at a time, until `stop`. It retries nothing."""
    api = Connection(node)
    result = ProbeResult([], 0)
    while not stop.wait(0.01):
        path, body = f"/v1/tasks?domain={domain}", b'{"service":"probe"}'
        for method in ("POST", "GET"):
            start = time.perf_counter()
            api.http.request(method, path, body if method == "POST" else None, api.headers)
            reply = api.http.getresponse()
            task = json.load(reply)
            result.seconds.append(time.perf_counter() - start)
            if reply.status >= 300:
                result.failure_count += 1
                break
            path = f"/v1/tasks/{task['id']}"
    result.seconds.sort()
    return result


def submit_batches(node: LocalServer, domain: str, batches: Iterator[bytes], connection_count: int) -> None:
    path = f"tasks/batch?domain={domain}"
    run_concurrently(node, batches, lambda api, batch: api.send("POST", path, batch), connection_count)


def measure_isolation(arguments: argparse.Namespace) -> None:
    batch_count = arguments.backlog // BATCH_SIZE
    flood_batch = json.dumps({"tasks": [{"service": "work", "input": "x" * 254}] * BATCH_SIZE}).encode()
    loads: dict[str, tuple[Callable[[], bytes], int]] = {
        "a flood on 64 connections": (lambda: flood_batch, 64),
        "keyed tasks": (make_batch, 4),
        "keyed tasks with a unique attribute": (
            lambda: make_batch(lambda: f',"attributes":{{"a":"1","b":"2","order":"{uuid.uuid4().hex}"}}'),
            4,
        ),
    }
    for name, (make_load_batch, connection_count) in loads.items():
        batches = iter([make_load_batch() for _ in range(batch_count)])
        with LocalServer() as server, ThreadPoolExecutor() as threads:
            Connection(server).call("PUT", "domains/quiet", {})
            # A process of its own keeps the load's threads from delaying the probe in the interpreter.
            load = get_context("fork").Process(
                target=submit_batches, args=(server, "default", batches, connection_count)
            )
            load.start()
            stop = Event()
            probe = threads.submit(probe_domain, server, "quiet", stop)
            load.join()
            stop.set()
            assert load.exitcode == 0
            print(f"beside {name}, another domain has {probe.result()}")


def measure_failover(arguments: argparse.Namespace) -> None:
    with open_broker(arguments) as broker, run_local_cluster(broker, 3) as nodes:
        domains = create_domains(nodes[0], is_partitioned=False)
        api = Connection(nodes[0])
        shards = {domain: api.call("GET", f"domains/{domain}")["shard"] for domain in domains}
        lost_shards = api.call("GET", "nodes")["nodes"][2]["shards"]
        loaded_domain = next(domain for domain in domains if shards[domain] in lost_shards)
        batches = [
            make_batch(lambda: f',"mediation_key":"{uuid.uuid4().hex}"' if arguments.mediation_keys else "")
            for _ in range(arguments.backlog // BATCH_SIZE)
        ]
        submit_batches(nodes[2], loaded_domain, iter(batches), 2)
        wait_until_caught_up(nodes[0])

        stop = Event()
        with ThreadPoolExecutor(SHARD_COUNT) as threads:
            probes = [
                threads.submit(probe_domain, nodes[0], domain, stop)
                for domain in domains
                if shards[domain] not in lost_shards
            ]
            start = time.perf_counter()
            nodes[2].kill()
            for domain in domains:
                if shards[domain] in lost_shards:
                    api.call("POST", f"tasks?domain={domain}", {"service": "work"})
            seconds = time.perf_counter() - start
            # The standbys that were lost are replaced meanwhile.
            time.sleep(arguments.rebalance_seconds)
            stop.set()
        results = [probe.result() for probe in probes]
    others = ProbeResult(
        sorted(value for result in results for value in result.seconds),
        sum(result.failure_count for result in results),
    )
    print(
        f"kill -9 with {arguments.backlog:,} waiting: its shards serve after {seconds:.1f} s; "
        f"the others have {others}"
    )


SCENARIOS: dict[str, Callable[[argparse.Namespace], None]] = {
    "threads": measure_threads,
    "nodes": lambda arguments: compare_clusters(arguments, is_partitioned=False),
    "partitions": lambda arguments: compare_clusters(arguments, is_partitioned=True),
    "isolation": measure_isolation,
    "failover": measure_failover,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, help="default: all")
    parser.add_argument("--tasks", type=int, default=400_000, help="a multiple of 8,000, for the shares")
    parser.add_argument("--backlog", type=int, default=1_000_000, help="for isolation and failover")
    parser.add_argument("--mediation-keys", action="store_true", help="failover: give each task its own")
    parser.add_argument(
        "--rebalance-seconds", type=float, default=20, help="failover: keep probing this long"
    )
    parser.add_argument("--broker", help="HOST:PORT of a running broker, which keeps the topics")
    arguments = parser.parse_args()
    for name in arguments.scenarios or SCENARIOS:
        SCENARIOS[name](arguments)


if __name__ == "__main__":
    main()
