#!/usr/bin/env python3
"""Measures the cost of unusual loads, and how long they delay another domain.

Run it with tools/python. Kafka scenarios start their own broker, unless --broker names one.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from threading import Event

from kafka_topics import BenchmarkTopics
from local_cluster import run_local_cluster, wait_until_balanced, wait_until_caught_up
from local_server import LocalServer
from scaling import INPUT, SETTLE_SECONDS, create_domains, open_broker, probe_domain
from task_load import BATCH_SIZE, Connection, run_concurrently, run_in_batches

DEPENDENCY_COUNT = 1000
#: A body may have 1,000,000 JSON values.
DEPENDENT_BATCH_SIZE = 500


@contextmanager
def report_probe(node: LocalServer, domain: str, phase: str) -> Iterator[None]:
    """Prints the latency of the submits and reads that `domain` makes during the block."""
    stop, start_time = Event(), time.monotonic()
    with ThreadPoolExecutor() as threads:
        probe = threads.submit(probe_domain, node, domain, stop)
        try:
            yield
        finally:
            stop.set()
    print(f"{phase}: {time.monotonic() - start_time:.1f} s; domain {domain} has {probe.result()}", flush=True)


def describe_memory(server: LocalServer) -> str:
    return f"{server.get_resident_bytes() >> 20} MiB, with a peak of {server.get_peak_resident_bytes() >> 20}"


def restart_server(server: LocalServer) -> None:
    server.stop()
    start_time = time.monotonic()
    server.start()
    seconds = time.monotonic() - start_time
    time.sleep(SETTLE_SECONDS)
    print(f"  after a restart of {seconds:.1f} s: {describe_memory(server)}")


def check_counts(server: LocalServer, expected: dict[str, int], domain: str = "default") -> None:
    counts = Connection(server).call("GET", f"stats?domain={domain}")["status"]
    if counts != expected:
        raise RuntimeError(f"expected the status counts {expected}, got {counts}")


def submit_jobs(server: LocalServer, task_count: int, make_fields: Callable[[int], str]) -> None:
    def submit_batch(api: Connection, batch_index: int) -> None:
        indexes = range(batch_index * BATCH_SIZE, (batch_index + 1) * BATCH_SIZE)
        tasks = ",".join(f'{{"input":{INPUT},{make_fields(index)}}}' for index in indexes)
        api.send("POST", "tasks/batch", f'{{"tasks":[{tasks}]}}'.encode())

    run_in_batches(server, task_count, submit_batch)


def submit_mediated_jobs(server: LocalServer, task_count: int) -> None:
    submit_jobs(server, task_count, lambda index: f'"service":"work","mediation_key":"customer-{index}"')
    check_counts(server, {"NEW": task_count})


def measure_mediation_keys(arguments: argparse.Namespace) -> None:
    task_count = arguments.count or 1_000_000
    with LocalServer() as server:
        submit_mediated_jobs(server, task_count)
        print(f"{task_count:,} waiting with distinct mediation keys: {describe_memory(server)}")
        restart_server(server)


def measure_rolling_restart(arguments: argparse.Namespace) -> None:
    task_count = arguments.count or 1_000_000
    with (
        open_broker(arguments) as broker,
        closing(BenchmarkTopics(broker)) as topics,
        run_local_cluster(broker, 3, topics.prefix) as nodes,
    ):
        api = Connection(nodes[0])
        shard_domains = {
            api.call("GET", f"domains/{domain}")["shard"]: domain
            for domain in [*create_domains(nodes[0], is_partitioned=False), "default"]
        }
        submit_mediated_jobs(nodes[0], task_count)
        for index, node in enumerate(nodes):
            entry_node = nodes[(index + 1) % len(nodes)]
            wait_until_caught_up(entry_node)
            members = Connection(entry_node).call("GET", "nodes")["nodes"]
            # One shard of each node, besides the one that has the backlog.
            domains = [
                next(shard_domains[shard] for shard in member["shards"] if shard_domains[shard] != "default")
                for member in members
            ]
            with ExitStack() as probes:
                for domain in ["default", *domains]:
                    phase = f"restart of node {index}, with {task_count:,} waiting in domain default"
                    probes.enter_context(report_probe(entry_node, domain, phase))
                node.stop()
                node.start()
                wait_until_balanced(entry_node, len(nodes))


def measure_dependencies(arguments: argparse.Namespace) -> None:
    task_count = arguments.count or 10_000
    with LocalServer() as server:
        api = Connection(server)
        api.call("PUT", "domains/other", {})
        ids = api.call("POST", "tasks/batch", {"tasks": [{"service": "first"}] * DEPENDENCY_COUNT})["ids"]
        batch = json.dumps({"tasks": [{"service": "second", "after": ids}] * DEPENDENT_BATCH_SIZE}).encode()
        with report_probe(server, "other", f"submit {task_count:,} after the same {DEPENDENCY_COUNT:,}"):
            for _ in range(task_count // DEPENDENT_BATCH_SIZE):
                api.send("POST", "tasks/batch", batch)
        print(f"  {describe_memory(server)}")
        restart_server(server)
        api = Connection(server)
        with report_probe(server, "other", "complete them all"):
            for service, remaining_count in (("first", DEPENDENCY_COUNT), ("second", task_count)):
                while remaining_count:
                    remaining_count -= api.complete_batch({"services": [service], "wait_ms": 1000})
        check_counts(server, {"DONE": DEPENDENCY_COUNT + task_count})


def measure_service_names(arguments: argparse.Namespace) -> None:
    task_count = arguments.count or 100_000
    for name_count, service_format in ((1, '"service":"s"'), (task_count, '"service":"s{}"')):
        with LocalServer() as server:
            submit_jobs(server, task_count, service_format.format)
            api = Connection(server)
            api.call("POST", "tasks/interrupt", {"filter": {"status": "NEW"}})
            api.call("POST", "cleanup", {"older_than_ms": 0})
            check_counts(server, {})
            print(f"{task_count:,} tasks of {name_count:,} services, cleaned up: {describe_memory(server)}")
            restart_server(server)


def measure_events(arguments: argparse.Namespace) -> None:
    report_count = arguments.count or 100_000
    with LocalServer() as server:
        api = Connection(server)
        task = api.call("POST", "tasks", {"service": "work"})["id"]
        claim = {"worker": "benchmark", "services": ["work"], "lease_ms": 600_000}
        [attempt] = api.call("POST", "claims", claim)["attempts"]
        report = {"task": task, "token": attempt["token"], "status": "progress"}
        for first in range(0, report_count, BATCH_SIZE):
            reports = [report | {"progress": {"done": done}} for done in range(first, first + BATCH_SIZE)]
            api.call("POST", "reports", {"reports": reports})
        sizes, seconds, event_count, cursor = [], [], 0, ""
        while cursor is not None:
            start_time = time.monotonic()
            text = api.send("GET", f"tasks/{task}/events?cursor={cursor}")
            seconds.append(time.monotonic() - start_time)
            sizes.append(len(text))
            page = json.loads(text)
            event_count, cursor = event_count + len(page["events"]), page["next"]
        print(
            f"a task with {event_count:,} events: {len(sizes)} pages of at most "
            f"{max(sizes) / 1000:.0f} kB and {max(seconds) * 1000:.0f} ms; {sum(seconds):.2f} s in all"
        )


def measure_new_domains(arguments: argparse.Namespace) -> None:
    domains = [f"tenant-{index}" for index in range(arguments.count or 1000)]
    with (
        open_broker(arguments) as broker,
        closing(BenchmarkTopics(broker)) as topics,
        LocalServer(*topics.server_arguments) as server,
    ):
        api, delays = Connection(server), list[float]()

        def measure_publication() -> None:
            start_time = time.monotonic()
            api.call("POST", "tasks", {"service": "probe"})
            while topics.count_records("tasks.default") <= len(delays):
                time.sleep(0.01)
            delays.append(time.monotonic() - start_time)

        def submit_first_task(connection: Connection, domain: str) -> None:
            connection.call("POST", f"tasks?domain={domain}", {"service": "work"})

        run_concurrently(server, domains, lambda api, domain: api.call("PUT", f"domains/{domain}", {}), 8)
        measure_publication()
        start_time, topic_count = time.monotonic(), len(topics.list_names()) + len(domains)
        with ThreadPoolExecutor() as threads:
            submission = threads.submit(run_concurrently, server, domains, submit_first_task, 8)
            while len(topics.list_names()) < topic_count:
                measure_publication()
                if submission.done():
                    submission.result()
        print(
            f"{len(domains):,} new domains have their topics after {time.monotonic() - start_time:.1f} s. "
            f"Meanwhile the {len(delays) - 1} events of domain default reach its topic within "
            f"{max(delays[1:]):.2f} s; before, one took {delays[0]:.2f} s"
        )


def measure_idle_command(arguments: argparse.Namespace) -> None:
    seconds = arguments.count or 60
    with open_broker(arguments) as broker, closing(BenchmarkTopics(broker)) as topics:
        server = LocalServer("--config", "waybill.toml", *topics.server_arguments)
        configuration = '[services.idle]\ncommand = ["sleep", "86400"]\n'
        (server.directory / "waybill.toml").write_text(configuration)
        with server:
            api = Connection(server)
            task = api.call("POST", "tasks", {"service": "idle"})["id"]
            while api.call("GET", f"tasks/{task}")["status"] != "RUNNING":
                time.sleep(0.05)
            time.sleep(SETTLE_SECONDS)
            record_count = topics.count_records("journal")
            time.sleep(seconds)
            record_count = topics.count_records("journal") - record_count
            check_counts(server, {"RUNNING": 1})
    print(f"one command runs for {seconds} s: {record_count} records are added to the journal")


SCENARIOS: dict[str, Callable[[argparse.Namespace], None]] = {
    "mediation-keys": measure_mediation_keys,
    "dependencies": measure_dependencies,
    "service-names": measure_service_names,
    "events": measure_events,
    "rolling-restart": measure_rolling_restart,
    "new-domains": measure_new_domains,
    "idle-command": measure_idle_command,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, help="default: all")
    parser.add_argument("--count", type=int, help="replaces the number of tasks, events, domains or seconds")
    parser.add_argument("--broker", help="HOST:PORT of a running broker")
    arguments = parser.parse_args()
    for name in arguments.scenarios or SCENARIOS:
        SCENARIOS[name](arguments)


if __name__ == "__main__":
    main()
