#!/usr/bin/env python3
"""Offers ten times the server's capacity, with stalled clients connected, and measures the result."""

import argparse
import asyncio
import json
import time
from collections import Counter
from pathlib import Path

from local_server import LocalServer

BATCH_SIZE = 1000
BATCH_BODY = json.dumps({"tasks": [{"service": "flood", "input": n} for n in range(BATCH_SIZE)]}).encode()
STEADY_CONNECTIONS = 8
FLOOD_CONNECTIONS = 500
STALLED_CLIENTS = 100


class Connection:
    def __init__(self, server: LocalServer) -> None:
        self._server = server

    async def open(self) -> Connection:
        self._reader, self.writer = await asyncio.open_connection("127.0.0.1", self._server.port)
        return self

    def send_head(self, line: str, size: int = 0) -> None:
        headers = f"Host: localhost\r\nAuthorization: Bearer {self._server.token}\r\nContent-Length: {size}"
        self.writer.write(f"{line} HTTP/1.1\r\n{headers}\r\n\r\n".encode())

    async def send_request(self, line: str, body: bytes = b"") -> tuple[int, bytes]:
        self.send_head(line, len(body))
        self.writer.write(body)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        size = int(head.split(b"content-length:")[1].split()[0])
        return int(head.split()[1]), await self._reader.readexactly(size)


async def submit(server: LocalServer, connections: int, seconds: float, interval: float) -> Counter[int]:
    """Sends a batch every `interval` seconds on any free connection. Returns the count of each status."""
    statuses: Counter[int] = Counter()
    opened = [await Connection(server).open() for _ in range(connections)]
    due = time.monotonic()
    end = due + seconds

    async def send_batches(connection: Connection) -> None:
        nonlocal due
        while max(due, time.monotonic()) < end:
            due += interval
            await asyncio.sleep(due - interval - time.monotonic())
            status, _ = await connection.send_request("POST /v1/tasks/batch", BATCH_BODY)
            statuses[status] += 1
        connection.writer.close()

    await asyncio.gather(*map(send_batches, opened))
    return statuses


async def open_stalled_clients(server: LocalServer) -> list[Connection]:
    """Half of the clients stop within a request body, and half never read their event stream."""
    stalled = [await Connection(server).open() for _ in range(STALLED_CLIENTS)]
    for connection in stalled[::2]:
        connection.send_head("POST /v1/tasks", 1_000_000)
    for connection in stalled[1::2]:
        connection.send_head("GET /v1/events")
    return stalled


async def measure_claim_latency(server: LocalServer, seconds: float) -> list[float]:
    """Returns the sorted durations of each claim and its report. Raises if one is rejected."""
    connection = await Connection(server).open()
    times: list[float] = []
    end = time.monotonic() + seconds
    while (start_time := time.monotonic()) < end:
        _, reply = await connection.send_request("POST /v1/claims", b'{"worker":"w","services":["flood"]}')
        attempt = json.loads(reply)["attempts"][0]
        report = {"task": attempt["task"], "token": attempt["token"], "status": "success"}
        _, reply = await connection.send_request(
            "POST /v1/reports", json.dumps({"reports": [report]}).encode()
        )
        if not json.loads(reply)["results"][0]["ok"]:
            raise RuntimeError(f"a report was rejected: {reply.decode()}")
        times.append(time.monotonic() - start_time)
        await asyncio.sleep(0.05)
    return sorted(times)


def get_peak_megabytes(server: LocalServer) -> float:
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


async def measure(server: LocalServer, seconds: float, times: float) -> None:
    start_time = time.monotonic()
    steady = await submit(server, STEADY_CONNECTIONS, seconds / 4, 0)
    capacity = steady[201] * BATCH_SIZE / (time.monotonic() - start_time)
    print(f"capacity {capacity:,.0f} tasks/s; peak memory {get_peak_megabytes(server):.0f} MB")

    stalled = await open_stalled_clients(server)
    start_time = time.monotonic()
    flood, rounds = await asyncio.gather(
        submit(server, FLOOD_CONNECTIONS, seconds, BATCH_SIZE / capacity / times),
        measure_claim_latency(server, seconds),
    )
    scale = BATCH_SIZE / (time.monotonic() - start_time)
    offered = flood.total() * scale
    print(f"offered {offered:,.0f} tasks/s ({offered / capacity:.1f} times); {len(stalled)} clients stall")
    print(f"accepted {flood[201] * scale:,.0f} tasks/s; replies by status: {dict(sorted(flood.items()))}")
    print(f"a claim and its report: median {rounds[len(rounds) // 2]:.3f} s, longest {rounds[-1]:.3f} s")

    _, stats = await (await Connection(server).open()).send_request("GET /v1/stats")
    stored, accepted = sum(json.loads(stats)["status"].values()), (steady[201] + flood[201]) * BATCH_SIZE
    print(
        f"{accepted:,} tasks accepted and {stored:,} stored; peak memory {get_peak_megabytes(server):.0f} MB"
    )
    if stored != accepted or set(flood) - {201, 429}:
        raise SystemExit("expected every batch to be stored, or rejected with a 429")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=20, help="the duration of the overload")
    parser.add_argument("--times", type=float, default=10, help="offered load as a multiple of capacity")
    arguments = parser.parse_args()
    with LocalServer() as server:
        asyncio.run(measure(server, arguments.seconds, arguments.times))


if __name__ == "__main__":
    main()
