#!/usr/bin/env python3
"""Compares the rate of signed and encrypted AS2 deliveries with that of phase2's sender, and measures the
memory that a large document needs.

Both senders post to the same receiver, a second waybill, and verify its signed MDN.
"""

import argparse
import hashlib
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from as2_peers import Identity, make_as2_settings, run_phase2
from large_document import get_peak_bytes
from local_server import PROGRAM, LocalServer, read_cpu_seconds
from partner_servers import ALLOW_LOOPBACK, make_delivery_batch, wait_for_count
from task_load import BATCH_SIZE, Connection

CONCURRENCY = 8
SENDER, RECEIVER = Identity("sender"), Identity("receiver")


def connect_servers(sender: LocalServer, receiver: LocalServer, is_compressed: bool = False) -> None:
    settings = make_as2_settings(SENDER, RECEIVER) | {"compress": is_compressed}
    partner = {
        "url": f"{receiver.url}/as2",
        "concurrency": CONCURRENCY,
        "timeout_ms": 600_000,
        "as2": settings,
    }
    Connection(sender).call("PUT", "partners/receiver", partner)
    Connection(receiver).call("PUT", "partners/sender", {"as2": make_as2_settings(RECEIVER, SENDER)})


def measure_rate(name: str, process_id: int, count: int, send_messages: Callable[[], None]) -> float:
    """The first call of `send_messages` is the warm-up."""
    send_messages()
    process = Path(f"/proc/{process_id}")
    start_time, start_cpu_seconds = time.monotonic(), read_cpu_seconds(process)
    send_messages()
    rate = count / (time.monotonic() - start_time)
    cpu_ms = (read_cpu_seconds(process) - start_cpu_seconds) * 1000 / count
    print(f"{name}: {rate:,.0f} messages/s, {cpu_ms:.2f} ms of the sender's CPU each")
    return rate


def compare_rates(count: int, size: int) -> None:
    with (
        LocalServer(*ALLOW_LOOPBACK) as sender,
        LocalServer() as receiver,
        run_phase2(SENDER, RECEIVER) as phase2,
    ):
        connect_servers(sender, receiver)
        api = Connection(sender)
        file = sender.directory / "document"
        file.write_text("x" * size)

        def send_with_waybill() -> None:
            done_count = api.call("GET", "stats")["status"].get("DONE", 0)
            for offset in range(0, count, BATCH_SIZE):
                api.send(
                    "POST",
                    "tasks/batch",
                    make_delivery_batch(["receiver"] * min(BATCH_SIZE, count - offset), size),
                )
            wait_for_count(api, "DONE", done_count + count)

        def send_with_phase2() -> None:
            security = {"digest": "sha-256", "cipher": "aes256-cbc"}
            result = phase2.send(f"{receiver.url}/as2", file, count=count, threads=CONCURRENCY, **security)
            if result != "ok":
                raise RuntimeError(result)

        rate = measure_rate("waybill", sender.process.pid, count, send_with_waybill)
        phase2_rate = measure_rate("phase2", phase2.process.pid, count, send_with_phase2)
        if Connection(receiver).call("GET", "stats")["status"]["DONE"] != 4 * count:
            raise RuntimeError("the receiver has not stored every message")
        print(f"waybill's rate is {rate / phase2_rate:.1f} times phase2's")


def measure_memory(mib: int, is_compressed: bool) -> None:
    with LocalServer(*ALLOW_LOOPBACK) as sender, LocalServer() as receiver:
        connect_servers(sender, receiver, is_compressed)
        file = sender.directory / "large"
        with file.open("wb") as output:
            output.writelines(os.urandom(1 << 19).hex().encode() for _ in range(mib))
        servers = {"sender": sender, "receiver": receiver}
        initial_bytes = {name: server.get_resident_bytes() for name, server in servers.items()}

        start_time = time.monotonic()
        command = [str(PROGRAM), "deliver", "receiver", str(file)]
        subprocess.run(command, env=sender.environment, stdout=subprocess.DEVNULL, check=True)
        wait_for_count(Connection(sender), "DONE", 1)
        print(
            f"{mib} MiB, {'' if is_compressed else 'not '}compressed: {time.monotonic() - start_time:.1f} s"
        )
        for name, server in servers.items():
            peak_mib = get_peak_bytes(server) / 2**20
            print(f"  {name}: {initial_bytes[name] / 2**20:.0f} MiB before, {peak_mib:.0f} MiB at its peak")

        api = Connection(receiver)
        document = api.call("GET", "tasks")["tasks"][0]["document"]["id"]
        with file.open("rb") as original:
            expected_digest = hashlib.file_digest(original, "sha256").digest()
        if hashlib.sha256(api.send("GET", f"documents/{document}/content")).digest() != expected_digest:
            raise RuntimeError("the received document differs from the submitted one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--count", type=int, default=5000, help="messages for each sender; 0 skips the comparison"
    )
    parser.add_argument("--size", type=int, default=4096, help="the bytes of each document")
    parser.add_argument("--mib", type=int, default=256, help="the size of the large document; 0 skips it")
    arguments = parser.parse_args()
    if arguments.count:
        compare_rates(arguments.count, arguments.size)
    if arguments.mib:
        for is_compressed in (False, True):
            measure_memory(arguments.mib, is_compressed)


if __name__ == "__main__":
    main()
