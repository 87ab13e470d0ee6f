"""The Python half of client_speed.py."""

import contextlib
import itertools
import sys
import threading
import time
from collections.abc import Iterator

import waybill

client = waybill.Client()
batch_task_count, single_task_count = map(int, sys.argv[1:])


@contextlib.contextmanager
def measure_throughput(label: str, count: int) -> Iterator[None]:
    start_time = time.monotonic()
    yield
    print(f"python      {label:32}{count:8} tasks{count / (time.monotonic() - start_time):9.0f} a second")


def measure_worker(label: str, service: str, count: int, prefetch: int, is_async: bool = False) -> None:
    """Measures until every task is DONE, excluding worker shutdown."""
    run_counter = itertools.count(1)
    all_completed = threading.Event()

    def echo(value: object) -> object:
        if next(run_counter) == count:
            all_completed.set()
        return value

    async def echo_async(value: object) -> object:
        return echo(value)

    worker = waybill.Worker({service: echo_async if is_async else echo}, client, prefetch=prefetch)
    with measure_throughput(label, count):
        worker_thread = threading.Thread(target=worker.run)
        worker_thread.start()
        all_completed.wait()
        while client.counts(service=service).get("DONE") != count:
            time.sleep(0.002)
    worker.stop()
    worker_thread.join()


with measure_throughput("submit, one at a time", single_task_count):
    for n in range(single_task_count):
        client.submit("few", {"n": n})
measure_worker("work, with the defaults", "few", single_task_count, prefetch=0)
with measure_throughput("submit, in batches of 1000", batch_task_count):
    for first in range(0, batch_task_count, 1000):
        client.submit_batch(
            {"service": "many", "input": {"n": n}} for n in range(first, min(first + 1000, batch_task_count))
        )
measure_worker("work, with a prefetch of 1000", "many", batch_task_count, prefetch=1000)
for prefetch, task_count in ((0, single_task_count), (1000, batch_task_count)):
    service = f"async-{prefetch}"
    for chunk in itertools.batched(range(task_count), 1000, strict=False):
        client.submit_batch({"service": service, "input": {"n": n}} for n in chunk)
    measure_worker(f"work, async, prefetch {prefetch}", service, task_count, prefetch, is_async=True)
