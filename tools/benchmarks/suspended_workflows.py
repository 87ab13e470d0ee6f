#!/usr/bin/env python3
"""Measures the server's memory while many workflows wait for a signal, before and after a `kill -9`."""

import argparse
import json
import time

from local_server import LocalServer
from task_load import ATTEMPT_PATTERN, BATCH_SIZE, Connection, run_in_batches

CLAIM = {"worker": "benchmark", "services": ["order"], "workflows": ["order"], "lease_ms": 600_000}
TIMEOUT_MS = 2 * 86_400_000


def suspend_batch(api: Connection, _index: int) -> None:
    """Each workflow stores a step and a timer, and then waits for a signal with a timeout."""
    api.call("POST", "tasks/batch", {"tasks": [{"service": "order", "input": "x" * 256}] * BATCH_SIZE})
    until = int(time.time() * 1000) + TIMEOUT_MS
    checkpoints = [
        {"name": "reserve", "value": {"reservation": 4711}},
        {"name": "approval", "kind": "signal", "status": "waiting", "until": until},
    ]
    wait = {
        "status": "suspend",
        "checkpoints": checkpoints,
        "cursor": 1,
        "until": until,
        "signals": ["approval"],
    }
    members = json.dumps(wait).encode()[1:-1]
    attempts = ATTEMPT_PATTERN.findall(
        api.send("POST", "claims", json.dumps(CLAIM | {"max": BATCH_SIZE}).encode())
    )
    reports = b",".join(b"{%s,%s}" % (attempt, members) for attempt in attempts)
    api.send("POST", "reports", b'{"reports":[%s]}' % reports)


def print_memory(server: LocalServer, label: str, expected_count: int) -> None:
    count = Connection(server).call("GET", "stats?run_state=MEDIATING")["status"]["PENDING"]
    if count != expected_count:
        raise RuntimeError(f"{count} of {expected_count} workflows are suspended")
    print(f"{label}: {count} suspended, {server.get_resident_bytes() / 2**20:.0f} MiB resident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workflows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("serve", nargs=argparse.REMAINDER, help="arguments for waybill serve")
    arguments = parser.parse_args()
    count = arguments.workflows // BATCH_SIZE * BATCH_SIZE

    with LocalServer(*arguments.serve) as server:
        start_time = time.monotonic()
        run_in_batches(server, count, suspend_batch)
        print_memory(server, f"after {time.monotonic() - start_time:.1f} s", count)

        server.kill()
        start_time = time.monotonic()
        server.start()
        print_memory(server, f"{time.monotonic() - start_time:.1f} s after kill -9", count)

        api = Connection(server)
        task = api.call("GET", "tasks?limit=1")["tasks"][0]["id"]
        start_time = time.monotonic()
        api.call("POST", f"tasks/{task}/signals", {"name": "approval"})
        [attempt] = api.call("POST", "claims", CLAIM | {"max": 2})["attempts"]
        entry_count = len(attempt["workflow"]["entries"])
        elapsed_ms = (time.monotonic() - start_time) * 1000
        print(f"a signal resumed one, with {entry_count} entries, in {elapsed_ms:.0f} ms")


if __name__ == "__main__":
    main()
