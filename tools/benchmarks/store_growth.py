#!/usr/bin/env python3
"""Measures the server's CPU time per task as the store grows, and the disk space of a finished task.

Every task has a distinct input of 256 bytes, and is submitted, claimed and completed in batches of 1,000.
The data directory is under TMPDIR.
"""

import argparse
import base64
import random
import time
from collections.abc import Callable

from local_server import LocalServer
from task_load import BATCH_SIZE, Connection, run_in_batches

INPUT_BYTES = 256
WINDOW_TASK_COUNT = 100_000
#: The number of distinct customers, and of distinct order lines.
POOL_SIZE = 50_000
CITIES = ["Hamburg", "Lyon", "Porto", "Gdansk", "Torino", "Ghent", "Malmo", "Graz"]
NOTE_TEXT = (
    "please call before delivery leave the parcel at gate dock reception if closed use rear entrance "
    "invoice to accounts urgent replacement for damaged goods partial shipment is accepted after noon"
)


def make_uuids() -> list[str]:
    """Returns a batch of random strings in the format of a UUID. `uuid.uuid4` is too slow for this load."""
    digits = random.randbytes(16 * BATCH_SIZE).hex()
    values = (digits[offset : offset + 32] for offset in range(0, len(digits), 32))
    return [f"{value[:8]}-{value[8:12]}-{value[12:16]}-{value[16:20]}-{value[20:]}" for value in values]


class OrderGenerator:
    """Generates JSON orders with a unique id, a timestamp, a customer, an order line and a free-text note."""

    def __init__(self) -> None:
        self._customers = [
            f'"customer":"customer-{index}","city":"{random.choice(CITIES)}"' for index in range(POOL_SIZE)
        ]
        self._lines = [
            f'"sku":"SKU-{random.randrange(100_000):05}","quantity":{random.randrange(1, 100)},'
            f'"unit_price":{random.randrange(100, 50_000) / 100},"currency":"EUR"'
            for _ in range(POOL_SIZE)
        ]
        words = NOTE_TEXT.split()
        self._notes = [" ".join(random.choices(words, k=30)) for _ in range(POOL_SIZE)]

    def make_inputs(self) -> list[str]:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime())
        columns = (random.choices(pool, k=BATCH_SIZE) for pool in (self._customers, self._lines, self._notes))
        orders = (
            f'{{"order_id":"{order_id}","created_at":"{second}.{index:03}Z",{customer},{line},"note":"{note}'
            for index, (order_id, customer, line, note) in enumerate(zip(make_uuids(), *columns, strict=True))
        )
        return [order[: INPUT_BYTES - 2] + '"}' for order in orders]


def make_base64_inputs() -> list[str]:
    text = base64.b64encode(random.randbytes(INPUT_BYTES * 3 // 4 * BATCH_SIZE)).decode()
    return [f'"{text[offset : offset + INPUT_BYTES - 2]}"' for offset in range(0, len(text), INPUT_BYTES)]


def make_key_fields() -> list[str]:
    return [f'"idempotency_key":"{key}"' for key in make_uuids()]


def make_attribute_fields() -> list[str]:
    return [
        f'"attributes":{{"region":"r{index % 8}","tenant":"t{index % 100}","order":"{order}"}}'
        for index, order in enumerate(make_uuids())
    ]


FIELD_GENERATORS = {"keys": make_key_fields, "attributes": make_attribute_fields}


def list_checkpoints(max_task_count: int) -> list[int]:
    powers = (WINDOW_TASK_COUNT * 10**exponent for exponent in range(len(str(max_task_count))))
    return [count for count in powers if count < max_task_count] + [max_task_count]


def measure_cpu(server: LocalServer, max_task_count: int, make_batch: Callable[[], bytes]) -> None:
    def run_batch(connection: Connection, _: int) -> None:
        connection.send("POST", "tasks/batch", make_batch())
        remaining_count = BATCH_SIZE
        while remaining_count:
            remaining_count -= connection.complete_batch({"services": ["orders"], "max": remaining_count})

    def grow_store(start_count: int, end_count: int) -> float:
        """Returns the server's CPU time, which includes the views because the last read waits for them."""
        start_cpu_seconds = server.get_cpu_seconds()
        run_in_batches(server, end_count - start_count, run_batch)
        counts = Connection(server).call("GET", "stats")["status"]
        if counts.get("DONE", 0) != end_count:
            raise RuntimeError(f"expected {end_count} DONE tasks, got {counts}")
        return server.get_cpu_seconds() - start_cpu_seconds

    stored_count, previous_seconds = 0, 0.0
    for checkpoint in list_checkpoints(max_task_count):
        start_time = time.monotonic()
        earlier_seconds = grow_store(stored_count, checkpoint - WINDOW_TASK_COUNT)
        window_seconds = grow_store(checkpoint - WINDOW_TASK_COUNT, checkpoint)
        added_count = checkpoint - stored_count
        ratio = f" ({window_seconds / previous_seconds:.2f} times the previous)" if previous_seconds else ""
        # The mean includes the index merges that the window may miss.
        print(
            f"{checkpoint:>10,} stored: {window_seconds / WINDOW_TASK_COUNT * 1e6:.1f} µs of CPU per task "
            f"for the last {WINDOW_TASK_COUNT:,}{ratio}; since {stored_count:,}, a mean of "
            f"{(earlier_seconds + window_seconds) / added_count * 1e6:.1f} µs and "
            f"{added_count / (time.monotonic() - start_time):,.0f} tasks/s; "
            f"{server.get_resident_bytes() >> 20} MiB resident",
            flush=True,
        )
        stored_count, previous_seconds = checkpoint, window_seconds


def measure_disk(server: LocalServer, task_count: int) -> None:
    server.stop()
    total, journal, views = (
        sum(file.stat().st_size for file in (server.directory / "waybill-data").glob(pattern)) / task_count
        for pattern in ("*", "journal*", "views*")
    )
    print(
        f"disk per finished task: {total:.0f} bytes, with {journal:.0f} of journal and {views:.0f} of views"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "index", choices=FIELD_GENERATORS, help="random idempotency keys, or three attributes with one unique"
    )
    parser.add_argument("tasks", type=int, nargs="?", default=10_000_000, help="a multiple of 100,000")
    parser.add_argument("--base64", action="store_true", help="use random Base64 inputs, not JSON orders")
    arguments = parser.parse_args()
    if arguments.tasks <= 0 or arguments.tasks % WINDOW_TASK_COUNT:
        parser.error(f"tasks must be a positive multiple of {WINDOW_TASK_COUNT}, not {arguments.tasks}")
    make_inputs = make_base64_inputs if arguments.base64 else OrderGenerator().make_inputs
    make_fields = FIELD_GENERATORS[arguments.index]

    def make_batch() -> bytes:
        tasks = [
            f'{{"service":"orders","input":{task_input},{fields}}}'
            for task_input, fields in zip(make_inputs(), make_fields(), strict=True)
        ]
        return f'{{"tasks":[{",".join(tasks)}]}}'.encode()

    with LocalServer() as server:
        measure_cpu(server, arguments.tasks, make_batch)
        measure_disk(server, arguments.tasks)


if __name__ == "__main__":
    main()
