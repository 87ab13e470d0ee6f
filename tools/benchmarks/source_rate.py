"""Compares a Kafka source with batches over HTTP: tasks of 256 bytes, from the first to the last outcome.

Usage: source_rate.py TASKS [--kafka BROKERS] [--journal kafka]

The same two workers complete both loads. The topic is filled beforehand, and the source's time includes its
connection to the broker. Without --kafka it starts a broker. Prints the median of three alternating runs.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from secrets import token_hex

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from local_cluster import run_local_broker
from local_server import LocalServer
from task_load import BATCH_SIZE, Connection, run_in_batches

PAYLOAD = b'"%s"' % (b"x" * 254)
PARTITION_COUNT = 4
RUN_COUNT = 3


def fill_topic(brokers: str, topic: str, record_count: int) -> None:
    producer = Producer({"bootstrap.servers": brokers, "queue.buffering.max.messages": record_count})
    for index in range(record_count):
        producer.produce(topic, PAYLOAD, partition=index // BATCH_SIZE % PARTITION_COUNT)
    if producer.flush(600):
        raise TimeoutError(f"topic {topic} was not filled within 600 s")


def submit_batches(server: LocalServer, task_count: int) -> None:
    body = b'{"tasks":[%s]}' % b",".join([b'{"service":"import","input":%s}' % PAYLOAD] * BATCH_SIZE)

    def submit_batch(connection: Connection, _index: int) -> None:
        connection.send("POST", "tasks/batch", body)

    run_in_batches(server, task_count, submit_batch)


def measure_rate(
    configuration: str, task_count: int, submit: Callable[[LocalServer, int], None]
) -> tuple[float, float]:
    """Returns the tasks a second, and the server's CPU time for each task in microseconds."""
    with tempfile.TemporaryDirectory(prefix="waybill-") as directory:
        path = Path(directory, "waybill.toml")
        path.write_text(configuration)
        with LocalServer("--config", str(path)) as server, ThreadPoolExecutor() as threads:
            completed_counts: list[int] = []
            started_at, cpu_seconds_before = time.monotonic(), server.get_cpu_seconds()

            def run_worker() -> float:
                connection, last_outcome_at = Connection(server), started_at
                while sum(completed_counts) < task_count:
                    if count := connection.complete_batch({"services": ["import"], "wait_ms": 200}):
                        completed_counts.append(count)
                        last_outcome_at = time.monotonic()
                return last_outcome_at

            workers = [threads.submit(run_worker) for _ in range(2)]
            submit(server, task_count)
            seconds = max(worker.result() for worker in workers) - started_at
            cpu_seconds = server.get_cpu_seconds() - cpu_seconds_before
            done_count = Connection(server).call("GET", "stats")["status"]["DONE"]
            if done_count != task_count:
                raise RuntimeError(f"{done_count} tasks are DONE, expected {task_count}")
            return task_count / seconds, cpu_seconds / task_count * 1e6


def compare_rates(brokers: str, topic: str, task_count: int, is_kafka_journal: bool) -> None:
    source = f'[sources.orders]\nbrokers = "{brokers}"\ntopic = "{topic}"\nservice = "import"\n'
    loads = {"bulk": ("", submit_batches), "source": (source, lambda _server, _count: None)}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in loads}
    for run in range(RUN_COUNT):
        for name, (sources, submit) in loads.items():
            journal = f'brokers = "{brokers}"\ntopic_prefix = "{topic}-{name}{run}"\n'
            results[name].append(measure_rate(journal * is_kafka_journal + sources, task_count, submit))

    rates = {name: statistics.median(rate for rate, _ in runs) for name, runs in results.items()}
    for name, runs in results.items():
        cpu_microseconds = statistics.median(cpu for _, cpu in runs)
        print(f"{name}: {rates[name]:,.0f} tasks/s, {cpu_microseconds:.1f} µs of server CPU for each")
    print(f"source / bulk: {rates['source'] / rates['bulk']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int)
    parser.add_argument("--kafka", metavar="BROKERS")
    parser.add_argument("--journal", choices=["sqlite", "kafka"], default="sqlite")
    options = parser.parse_args()
    task_count = max(options.tasks // BATCH_SIZE, 1) * BATCH_SIZE
    with nullcontext(options.kafka) if options.kafka else run_local_broker() as brokers:
        admin, topic = AdminClient({"bootstrap.servers": brokers}), f"benchmark-{token_hex(4)}"
        admin.create_topics([NewTopic(topic, PARTITION_COUNT)])[topic].result()
        try:
            fill_topic(brokers, topic, task_count)
            compare_rates(brokers, topic, task_count, options.journal == "kafka")
        finally:
            topics = [name for name in admin.list_topics().topics if name.startswith(topic)]
            for deletion in admin.delete_topics(topics).values():
                deletion.result()


if __name__ == "__main__":
    main()
