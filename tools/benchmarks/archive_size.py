"""Compares the size of an archive with that of the journal that held its tasks, and times the commands.

tools/python tools/benchmarks/archive_size.py [TASKS]
"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from local_server import PROGRAM, LocalServer
from task_load import Connection

PRODUCTS = ["Hex bolt M8", "Washer 8 mm", "Ball bearing 6204", "Drive belt", "Gasket set", "Hydraulic hose"]
CITIES = ["Hamburg", "Lyon", "Porto", "Gdansk", "Torino", "Ghent", "Malmo", "Graz"]


def make_order_task(generator: random.Random) -> dict[str, Any]:
    """An order of about 1 kB, whose identifiers, quantities and prices are random."""
    order_id = generator.randbytes(16).hex()
    customer = f"customer-{generator.randrange(5_000)}"
    lines = [
        {
            "sku": f"SKU-{generator.randrange(10_000):05}",
            "description": generator.choice(PRODUCTS),
            "quantity": generator.randrange(1, 100),
            "unit_price": generator.randrange(100, 50_000) / 100,
            "currency": "EUR",
        }
        for _ in range(generator.randrange(3, 12))
    ]
    address = {"street": f"{generator.randrange(200)} Station Road", "city": generator.choice(CITIES)}
    order = {"order_id": order_id, "customer": customer, "ship_to": address, "lines": lines}
    return {
        "service": "orders",
        "input": order,
        "idempotency_key": order_id,
        "attributes": {"customer": customer},
    }


def measure_seconds(operation: Callable[[], object]) -> float:
    start = time.monotonic()
    operation()
    return time.monotonic() - start


def measure_archive(task_count: int, batch_size: int) -> None:
    server = LocalServer("--config", "waybill.toml")
    (server.directory / "waybill.toml").write_text('archive_directory = "archive"')

    def run_tool(*arguments: str) -> None:
        command = [str(PROGRAM), *arguments, "--config", "waybill.toml"]
        subprocess.run(command, cwd=server.directory, stdout=subprocess.DEVNULL, check=True)

    with server:
        api, generator = Connection(server), random.Random(1)
        for _ in range(task_count // batch_size):
            api.call(
                "POST", "tasks/batch", {"tasks": [make_order_task(generator) for _ in range(batch_size)]}
            )
            api.complete_batch({"services": ["orders"]})
        run_tool("backup", "backup")
        journal_bytes = (server.directory / "backup/journal.db").stat().st_size
        api = Connection(server)
        cleanup_seconds = measure_seconds(lambda: api.call("POST", "cleanup", {"older_than_ms": 0}))
        archive_bytes = sum(file.stat().st_size for file in (server.directory / "archive").iterdir())
        erasure = {"filter": {"attribute.customer": "customer-1"}}
        result = {
            "tasks": task_count,
            "batch_size": batch_size,
            "journal_bytes": journal_bytes,
            "archive_bytes": archive_bytes,
            "ratio": round(archive_bytes / journal_bytes, 3),
            "cleanup_seconds": round(cleanup_seconds, 2),
            "erase_seconds": round(measure_seconds(lambda: api.call("POST", "tasks/erase", erasure)), 2),
            "verify_seconds": round(measure_seconds(lambda: run_tool("verify")), 2),
        }
        print(json.dumps(result))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    measure_archive(count, batch_size=1_000)
    measure_archive(count // 10, batch_size=1)
