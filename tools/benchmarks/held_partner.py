#!/usr/bin/env python3
"""Measures one partner's delivery latency while another's large backlog is held, released and delivered."""

import argparse
import time

from local_server import LocalServer
from partner_servers import (
    ALLOW_LOOPBACK,
    LatencyProbe,
    make_delivery_batch,
    serve_nginx_partner,
    wait_for_count,
)
from task_load import BATCH_SIZE, Connection


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=1_000_000)
    parser.add_argument("serve", nargs=argparse.REMAINDER, help="arguments for waybill serve")
    arguments = parser.parse_args()
    count = arguments.tasks // BATCH_SIZE * BATCH_SIZE

    with serve_nginx_partner() as partner, LocalServer(*ALLOW_LOOPBACK, *arguments.serve) as server:
        api, probe = Connection(server), LatencyProbe(server)
        with probe.measure("idle"):
            time.sleep(1)

        # This window opens once in four years, so the deliveries wait.
        api.call("PUT", "partners/big", partner | {"window": {"cron": "0 0 29 2 *"}})
        batch = make_delivery_batch(["big"] * BATCH_SIZE)
        with probe.measure(f"{count} submitted"):
            for _ in range(count // BATCH_SIZE):
                api.send("POST", "tasks/batch", batch)
            wait_for_count(api, "NEW", count, "big")

        with probe.measure("all HELD"):
            api.call("POST", "partners/big/hold")
            wait_for_count(api, "HELD", count, "big")

        api.call("PUT", "partners/big", partner | {"concurrency": 64})
        with probe.measure("released, until all are DONE"):
            api.call("POST", "partners/big/release")
            wait_for_count(api, "DONE", count, "big")
        print(f"{server.get_resident_bytes() / 1e6:.0f} MB resident")


if __name__ == "__main__":
    main()
