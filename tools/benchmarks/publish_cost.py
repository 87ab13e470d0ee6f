#!/usr/bin/env python3
"""Measures a publish that matches 10 partners, among 10 partners and among many.

Every partner subscribes to the same type and region, so only a second attribute tells them apart. The
partners are held, which leaves the deliveries out of the figure.
"""

import argparse
import json
import time
import uuid

from local_server import LocalServer
from task_load import Connection, run_concurrently

MATCH_COUNT = 10
CONNECTION_COUNT = 8


def put_partner(api: Connection, index: int) -> None:
    subscription = {"type": "order.*", "attributes": {"region": "eu", "store": str(index // MATCH_COUNT)}}
    api.call("PUT", f"partners/p{index}", {"url": "http://127.0.0.1:1/", "subscriptions": [subscription]})
    if index < MATCH_COUNT:
        api.call("POST", f"partners/p{index}/hold", {})


def publish_order(api: Connection, _: int) -> None:
    message = {
        "type": "order.shipped",
        "document": {"content": json.dumps("x" * 254), "content_type": "application/json"},
        "attributes": {"region": "eu", "store": "0"},
        "idempotency_key": uuid.uuid4().hex,
    }
    assert len(api.call("POST", "messages", message)["ids"]) == MATCH_COUNT


def measure_publish(partner_count: int, message_count: int) -> None:
    with LocalServer("--allow-network", "127.0.0.0/8") as server:
        run_concurrently(server, range(partner_count), put_partner, CONNECTION_COUNT)
        start_time, start_cpu = time.monotonic(), server.get_cpu_seconds()
        run_concurrently(server, range(message_count), publish_order, CONNECTION_COUNT)
        rate = message_count / (time.monotonic() - start_time)
        cpu_microseconds = (server.get_cpu_seconds() - start_cpu) / message_count * 1e6
        print(
            f"{MATCH_COUNT} of {partner_count:,} partners: {rate:,.0f} messages/s, "
            f"{cpu_microseconds:.0f} µs of the server's CPU each, {server.get_resident_bytes() >> 20} MiB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", type=int, nargs="?", default=20_000)
    parser.add_argument("--partners", type=int, default=100_000)
    arguments = parser.parse_args()
    for partner_count in (MATCH_COUNT, arguments.partners):
        measure_publish(partner_count, arguments.messages)


if __name__ == "__main__":
    main()
