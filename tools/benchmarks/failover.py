#!/usr/bin/env python3
"""Measures the write stall when one of three nodes is killed, frozen or stopped. Starts its own broker."""

import argparse
import http.client
import itertools
import json
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from local_cluster import run_local_broker, run_local_cluster, wait_until_balanced
from local_server import LocalServer

#: Enough domains that every node owns at least one.
DOMAINS = [f"d{number}" for number in range(12)]
FAULTS = {"kill -9": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "SIGTERM": signal.SIGTERM}


def request_with_retry(node: LocalServer, method: str, path: str, body: Any = None) -> Any:
    """Retries while the status is 503."""
    while True:
        with closing(http.client.HTTPConnection("127.0.0.1", node.port, timeout=60)) as connection:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Authorization": f"Bearer {node.token}"})
            reply = connection.getresponse()
            if reply.status < 300:
                return json.load(reply)
            if reply.status != 503:
                raise RuntimeError(f"{method} {path}: {reply.read().decode()}")
        time.sleep(0.02)


def measure_longest_stall(entry_node: LocalServer, expected_node_count: int) -> float:
    """Returns the highest submit latency, in seconds, until the shards are balanced again."""
    stalls: list[float] = []
    with ThreadPoolExecutor() as pool:
        rebalance = pool.submit(wait_until_balanced, entry_node, expected_node_count)
        while True:
            is_last = rebalance.done()
            for domain in DOMAINS:
                start_time = time.monotonic()
                request_with_retry(entry_node, "POST", f"/v1/tasks?domain={domain}", {"service": "probe"})
                stalls.append(time.monotonic() - start_time)
                time.sleep(0.01)
            if is_last:
                rebalance.result()
                return max(stalls)


def fail_and_rejoin(
    entry_node: LocalServer, failing_node: LocalServer, fault: signal.Signals
) -> tuple[float, float]:
    failing_node.process.send_signal(fault)
    failure_stall = measure_longest_stall(entry_node, 2)
    failing_node.kill()
    with ThreadPoolExecutor() as pool:
        started = pool.submit(failing_node.start)
        join_stall = measure_longest_stall(entry_node, 3)
        started.result()
    return failure_stall, join_stall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=3, help="rounds per fault, about 20 s each")
    rounds = parser.parse_args().rounds

    stalls: dict[str, list[float]] = {name: [] for name in [*FAULTS, "a node joins"]}
    with run_local_broker() as broker, run_local_cluster(broker, 3) as nodes:
        for domain in DOMAINS:
            request_with_retry(nodes[0], "PUT", f"/v1/domains/{domain}", {})
        for round_index, (name, fault) in itertools.product(range(rounds), FAULTS.items()):
            failure_stall, join_stall = fail_and_rejoin(
                nodes[(round_index + 1) % 3], nodes[round_index % 3], fault
            )
            stalls[name].append(failure_stall)
            stalls["a node joins"].append(join_stall)
    for name, times in stalls.items():
        print(
            f"{name}: writes stall for {statistics.median(times):.2f} s "
            f"(median of {len(times)}; {min(times):.2f} to {max(times):.2f})"
        )


if __name__ == "__main__":
    main()
