#!/usr/bin/env python3
"""Measures events per second for a view rebuild, replay, verify, the event stream and the task topic.

Run it with tools/python.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPResponse

from kafka_topics import BenchmarkTopics
from local_server import PROGRAM, LocalServer
from task_load import BATCH_SIZE, Connection, run_in_batches

#: Created, Attempted and Succeeded.
EVENTS_PER_TASK = 3
#: With these fields, publishing each later event reads the task's Created.
TRACED_FIELDS = {"attributes": {"customer": "4711"}, "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}


def populate_server(server: LocalServer, tasks: int, is_traced: bool) -> None:
    job = {"service": "report", "input": "x" * 254, **(TRACED_FIELDS if is_traced else {})}
    jobs = json.dumps({"tasks": [job] * BATCH_SIZE}).encode()

    def run_batch(connection: Connection, _: int) -> None:
        connection.send("POST", "tasks/batch", jobs)
        connection.complete_batch({"services": ["report"]})

    run_in_batches(server, tasks, run_batch)
    check_all_done(server, tasks)


def check_all_done(server: LocalServer, tasks: int) -> None:
    counts = Connection(server).call("GET", "stats")["status"]
    if counts != {"DONE": tasks}:
        raise RuntimeError(f"expected {tasks} DONE tasks, got {counts}")


def print_rate(label: str, event_count: int, action: Callable[[], object]) -> None:
    start_time = time.perf_counter()
    action()
    seconds = time.perf_counter() - start_time
    print(f"{label}: {event_count / seconds:,.0f} events a second ({seconds:.2f} s)")


def open_stream(server: LocalServer, headers: dict[str, str]) -> HTTPResponse:
    connection = Connection(server)
    connection.http.request("GET", "/v1/events", headers=connection.headers | headers)
    return connection.http.getresponse()


def read_stream(server: LocalServer, last_id: str, event_count: int) -> None:
    with open_stream(server, {"Last-Event-ID": last_id}) as stream:
        last_byte = b""
        while event_count:
            if not (text := stream.read1(1 << 20)):
                raise RuntimeError(f"the stream ended {event_count} events early")
            # A read may end between an event's closing brace and its line break.
            event_count -= (last_byte + text).count(b"}\n")
            last_byte = text[-1:]


def measure_embedded(tasks: int, is_traced: bool) -> None:
    event_count = tasks * EVENTS_PER_TASK
    with LocalServer() as server:
        with open_stream(server, {}) as stream:
            initial_id = next(line for line in stream if line.startswith(b"id: "))[4:].decode().strip()
        populate_server(server, tasks, is_traced)
        print_rate("the event stream", event_count, lambda: read_stream(server, initial_id, event_count))
        server.kill()

        def run(command: str) -> None:
            subprocess.run([PROGRAM, command], cwd=server.directory, stdout=subprocess.DEVNULL, check=True)

        print_rate("waybill replay", event_count, lambda: run("replay"))
        print_rate("waybill verify", event_count, lambda: run("verify"))
        for file in server.directory.glob("waybill-data/views.*"):
            file.unlink()
        print_rate("a start that rebuilds the views", event_count, server.start)
        print(f"  the server's CPU time for that: {server.get_cpu_seconds():.2f} s")
        check_all_done(server, tasks)


def measure_topic(tasks: int, brokers: str, is_traced: bool) -> None:
    event_count = tasks * EVENTS_PER_TASK

    def populate_and_publish() -> None:
        print_rate(
            "into the journal on Kafka", event_count, lambda: populate_server(server, tasks, is_traced)
        )
        while topics.count_records("tasks.default") < event_count:
            time.sleep(0.05)

    with closing(BenchmarkTopics(brokers)) as topics, LocalServer(*topics.server_arguments) as server:
        print_rate("and onto the task topic", event_count, populate_and_publish)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=1_000_000, help="a multiple of 1,000")
    parser.add_argument("--kafka", metavar="BROKERS", help="measure the task topic instead")
    parser.add_argument("--traced", action="store_true", help="give each task an attribute and a traceparent")
    arguments = parser.parse_args()
    if arguments.kafka:
        measure_topic(arguments.tasks, arguments.kafka, arguments.traced)
    else:
        measure_embedded(arguments.tasks, arguments.traced)


if __name__ == "__main__":
    main()
