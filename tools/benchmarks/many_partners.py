#!/usr/bin/env python3
"""Measures signed deliveries per second to nginx, for one partner and for many partners."""

import argparse
import time
from typing import Any

from local_server import LocalServer
from partner_servers import ALLOW_LOOPBACK, make_delivery_batch, serve_nginx_partner, wait_for_count
from task_load import BATCH_SIZE, Connection, run_in_batches


def measure(settings: dict[str, Any], partners: int, count: int) -> None:
    with LocalServer(*ALLOW_LOOPBACK) as server:
        api = Connection(server)
        for index in range(partners):
            api.call("PUT", f"partners/p{index}", settings)
        batches = [
            make_delivery_batch([f"p{(first + offset) % partners}" for offset in range(BATCH_SIZE)])
            for first in range(0, partners, BATCH_SIZE)
        ]

        def submit(connection: Connection, index: int) -> None:
            connection.send("POST", "tasks/batch", batches[index % len(batches)])

        start_time, cpu = time.monotonic(), server.get_cpu_seconds()
        run_in_batches(server, count, submit)
        wait_for_count(api, "DONE", count)
        print(
            f"{count} to {partners}: {count / (time.monotonic() - start_time):.0f} a second, "
            f"{(server.get_cpu_seconds() - cpu) / count * 1e6:.0f} µs of the server's CPU each, "
            f"{server.get_resident_bytes() / 1e6:.0f} MB resident"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=200_000)
    parser.add_argument("--partners", type=int, default=10_000)
    arguments = parser.parse_args()
    with serve_nginx_partner() as partner:
        for partners in (1, arguments.partners):
            measure(partner | {"concurrency": 64}, partners, arguments.tasks // BATCH_SIZE * BATCH_SIZE)


if __name__ == "__main__":
    main()
