#!/usr/bin/env python3
"""Measures the erasure of 1,000 tasks that are spread evenly among many, and then a cleanup of all."""

import argparse
import json
import subprocess
import time

from local_server import LocalServer
from task_load import BATCH_SIZE, Connection, run_in_batches

ERASED_COUNT = 1000
MARKER = "customer-to-erase"


def describe_files(server: LocalServer) -> str:
    size = sum(file.stat().st_size for file in (server.directory / "waybill-data").iterdir())
    search = subprocess.run(["grep", "-rl", MARKER, server.directory], capture_output=True, check=False)
    return f"{size / 1e6:,.0f} MB; the marker is in {len(search.stdout.splitlines())} files"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=5_000_000)
    task_count = parser.parse_args().tasks
    interval = task_count // ERASED_COUNT

    def run_batch(connection: Connection, batch_index: int) -> None:
        tasks = []
        for index in range(batch_index * BATCH_SIZE, (batch_index + 1) * BATCH_SIZE):
            customer = f"customer-{index % 10}" if index % interval else MARKER
            tasks.append(
                {"service": "job", "input": customer.ljust(256), "attributes": {"customer": customer}}
            )
        connection.send("POST", "tasks/batch", json.dumps({"tasks": tasks}).encode())
        connection.complete_batch({"services": ["job"]})

    with LocalServer() as server:
        run_in_batches(server, task_count, run_batch)
        api = Connection(server)
        api.http.timeout = None
        api.call("GET", "tasks")
        print(describe_files(server))
        for path, body in [
            ("tasks/erase", {"filter": {"attribute.customer": MARKER}}),
            ("cleanup", {"older_than_ms": 0}),
        ]:
            start = time.monotonic()
            result = api.call("POST", path, body)
            print(f"{path}: {result} in {time.monotonic() - start:.2f} s")
            print(describe_files(server))


if __name__ == "__main__":
    main()
