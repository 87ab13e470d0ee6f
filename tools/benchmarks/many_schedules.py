#!/usr/bin/env python3
"""Measures the cost of idle schedules, and the claim latency of runs that are due at the same time."""

import argparse
import asyncio
import json
import math
import time
from collections.abc import Iterable
from typing import Any

from local_server import LocalServer

CONNECTIONS = 64
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"]


async def send_all(server: LocalServer, requests: Iterable[tuple[str, Any]], connections: int = 1) -> Any:
    """Each request is `METHOD PATH` and a body. Returns the last reply."""
    pending = iter(requests)

    async def send_pending() -> bytes:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        reply = b"null"
        for line, body in pending:
            text = json.dumps(body)
            headers = (
                f"Host: localhost\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {len(text)}"
            )
            writer.write(f"{line} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            reply = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            if not head.startswith(b"http/1.1 2"):
                raise RuntimeError(f"{line}: {reply.decode()}")
        writer.close()
        return reply

    return json.loads((await asyncio.gather(*(send_pending() for _ in range(connections))))[0])


def put_schedules(server: LocalServer, schedules: Iterable[tuple[str, str]]) -> None:
    """Each schedule is a cron expression and a zone. The next call reuses the same names."""
    puts = (
        (
            f"PUT /v1/schedules/s{n}",
            {"type": "complex", "cron": cron, "zone": zone, "task": {"service": "run"}},
        )
        for n, (cron, zone) in enumerate(schedules)
    )
    asyncio.run(send_all(server, puts, CONNECTIONS))


def time_burst(server: LocalServer, count: int, lead_seconds: float) -> None:
    due = math.ceil(time.time() + lead_seconds)
    put_schedules(server, [(time.strftime("%S %M %H * * *", time.gmtime(due)), "UTC")] * count)
    if time.time() > due:
        raise RuntimeError("the schedules were not stored before their due time; the machine is too busy")
    claim = {
        "worker": "benchmark",
        "services": ["run"],
        "max": 1000,
        "wait_ms": int(lead_seconds * 1000) + 10_000,
    }
    arrivals: list[float] = []
    while len(arrivals) < count:
        attempts = asyncio.run(send_all(server, [("POST /v1/claims", claim)]))["attempts"]
        if not attempts:
            raise RuntimeError(f"only {len(arrivals)} of {count} runs were claimed")
        arrivals += [(time.time() - due) * 1000] * len(attempts)
    print(f"{count} due in one second: claimed {arrivals[0]:.0f} to {arrivals[-1]:.0f} ms later")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schedules", type=int, nargs="?", default=100_000, help="10%% share one due time")
    parser.add_argument("--idle", type=float, default=10, help="seconds over which idle CPU is measured")
    arguments = parser.parse_args()
    count, far_month = arguments.schedules, (time.gmtime().tm_mon + 5) % 12 + 1

    with LocalServer() as server:
        start_time = time.monotonic()
        put_schedules(server, ((f"{n % 60} {n % 24} * {far_month} *", ZONES[n % 4]) for n in range(count)))
        seconds = time.monotonic() - start_time
        print(
            f"{count} schedules put in {seconds:.1f} s; {server.get_resident_bytes() / 1e6:.0f} MB resident"
        )

        time.sleep(2)
        cpu = server.get_cpu_seconds()
        time.sleep(arguments.idle)
        cpu_fraction = (server.get_cpu_seconds() - cpu) / arguments.idle
        print(f"idle: {cpu_fraction:.2%} of a core over {arguments.idle:g} s")

        time_burst(server, count // 10, lead_seconds=seconds / 4 + 2)

        server.kill()
        start_time = time.monotonic()
        server.start()
        print(f"ready {time.monotonic() - start_time:.2f} s after kill -9")


if __name__ == "__main__":
    main()
