#!/usr/bin/env python3
"""Measures the latency of the dashboard's queries on a large store, and their effect on write throughput."""

import argparse
import itertools
import json
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from local_server import PROGRAM, LocalServer
from task_load import BATCH_SIZE, Connection, run_in_batches

SERVICES = [f"service-{index}" for index in range(20)]
PARTNERS = [f"partner-{index}" for index in range(200)]
REGIONS = ["north", "south", "east", "west"]
#: A dashboard sends two or three queries every two seconds, so this simulates about eight dashboards.
QUERIES_PER_SECOND = 10
WAITING_STATUSES = "NEW,QUEUED,PENDING,HELD,RATE-REGULATED"

#: `#` becomes a random number, `$` a random id, and `~` a random word, which makes a group of its own.
MESSAGE_TEMPLATES = [
    *4 * ["Order # was rejected: Connection refused by db-3.internal:5432"],
    *3 * ["HTTP 503 Service Unavailable from https://api.example.com/orders/#"],
    *2 * ["Request $ timed out after 30000 ms"],
    "Größe von Rechnung # überschritten",
    "No account for customer ~",
]
RARE_MESSAGE = "Certificate of vault.example.com has expired"
SEARCH_TEXTS = {
    "common": ["connection refused", "HTTP 503", "GRÖSSE", "e"],
    "rare": ["certificate of vault", "48172", "order 481726"],
    "absent": ["no such text", "order 123456789", "Zq!", "~"],
}
LETTERS_FOR_DIGITS = str.maketrans("0123456789", "ghklmnprst")


def make_failure_messages(batch_index: int, count: int) -> list[bytes]:
    """Nearly all are distinct. The first batch has the only RARE_MESSAGE."""
    generator = random.Random(batch_index)
    messages = [
        template.replace("#", number)
        .replace("$", f"{generator.getrandbits(128):032x}")
        .replace("~", number.translate(LETTERS_FOR_DIGITS))
        for template in generator.choices(MESSAGE_TEMPLATES, k=count)
        for number in [str(generator.randrange(10**7, 10**8))]
    ]
    if batch_index == 0:
        messages[:1] = [RARE_MESSAGE]
    return [message.encode() for message in messages]


def encode_batch(tasks: Iterator[dict[str, Any]]) -> bytes:
    return json.dumps({"tasks": list(tasks)}).encode()


def populate_server(server: LocalServer, count: int, failure_percent: int) -> None:
    """10% of tasks are deliveries, 10% are in a second domain, and 2% wait. Jobs have a region."""
    api = Connection(server)
    for path in ["domains/sales", "domains/load", "queues/pickup"]:
        api.call("PUT", path, {})
    for name in PARTNERS:
        api.call(
            "PUT", f"partners/{name}", {"url": f"{server.url}/unused", "queue": "pickup", "concurrency": 100}
        )
    api.call("PUT", "schedules/yearly", {"type": "complex", "cron": "0 0 1 1 *", "task": {"service": "idle"}})
    api.call("POST", "schedules/yearly/run")

    jobs = encode_batch(
        {
            "service": SERVICES[n % len(SERVICES)],
            "input": {"month": "2027-01"},
            "attributes": {"region": REGIONS[n // 250]} | ({"tier": "gold"} if n % 3 == 0 else {}),
            "long_running": n == 500,
        }
        for n in range(BATCH_SIZE)
    )
    deliveries = encode_batch(
        {
            "partner": PARTNERS[n % len(PARTNERS)],
            "document": {"id": f"PO-#-{n}", "content": "ISA*00"},
            "attributes": {"order": f"#-{n}"},
        }
        for n in range(BATCH_SIZE)
    )
    backlog = encode_batch({"service": "idle"} for _ in range(BATCH_SIZE))

    def run_batch(connection: Connection, index: int) -> None:
        messages = make_failure_messages(index, BATCH_SIZE * failure_percent // 100)
        if index % 50 == 3:
            connection.send("POST", "tasks/batch", backlog)
        elif index % 10 == 1:
            connection.send("POST", "tasks/batch", deliveries.replace(b"#", b"%d" % index))
            connection.complete_batch({"queue": "pickup"}, failure_messages=messages)
        else:
            domain = "sales" if index % 10 == 2 else "default"
            connection.send("POST", f"tasks/batch?domain={domain}", jobs)
            connection.complete_batch({"services": SERVICES}, domain, failure_messages=messages)

    run_in_batches(server, count, run_batch)


def list_dashboard_queries(api: Connection, start_time: float, end_time: float) -> list[str]:
    """Returns the queries that tools/dashboard sends."""

    def format_time(fraction: float) -> str:
        return time.strftime(
            "%Y-%m-%dT%H:%M:%SZ", time.gmtime(start_time + fraction * (end_time - start_time))
        )

    old_task_id = api.call("GET", f"tasks?limit=1&created_before={format_time(0.5)}")["tasks"][0]["id"]
    filters = [
        *("domain=sales", "service=service-7", "partner=partner-7", "queue=pickup", "schedule=yearly"),
        *(
            "document=PO-1-7",
            f"parent={old_task_id}",
            "node=benchmark",
            "run_state=COMPLETED",
            "was_aborted=true",
        ),
        *("long_running=true", "attribute.order=1-7", "attribute.region=north"),
        *("attribute.region=north&queue=pickup", "attribute.region=north&attribute.tier=gold"),
        f"created_after={format_time(0.2)}&created_before={format_time(0.8)}",
        f"created_before={format_time(0.7)}&attribute.region=south&service=service-7",
        f"ended_after={format_time(0.9)}",
        f"ended_after={format_time(0.2)}&ended_before={format_time(0.8)}",
    ]
    lists = [
        *filters,
        f"cursor={old_task_id}",
        "status=FAILED",
        "status=FAILED&attribute.region=west",
        f"status={WAITING_STATUSES}",
    ]
    bucket_sizes = [10_000, 60_000, 360_000, 1_440_000, 10_080_000]
    return [
        *("tasks?limit=50", "stats", "audit", "partners", "partners?held=true&limit=1000", "queues", "nodes"),
        *(
            "schedules?state=suspended&limit=1000",
            f"tasks/{old_task_id}",
            f"tasks/{old_task_id}/events",
            f"tasks/{old_task_id}/tree",
        ),
        *("tasks?long_running=true&status=DONE,FAILED,STOPPED,ABORTED", "documents/PO-1-7"),
        *(f"stats?group_by={key}" for key in ["service", "partner", "queue"]),
        *(f"tasks?limit=50&{task_filter}" for task_filter in lists),
        *(f"stats?{task_filter}" for task_filter in filters),
        *(
            f"stats?bucket_ms={bucket_ms}{partner_filter}"
            for bucket_ms in bucket_sizes
            for partner_filter in ["", "&partner=partner-7"]
        ),
    ]


def list_message_queries() -> dict[str, list[str]]:
    """Returns the searches by failure message, by kind."""
    queries = {
        f"{route} {kind} text": [f"{path}message={quote(text)}" for text in texts]
        for route, path in [("list", "tasks?limit=50&"), ("count", "stats?")]
        for kind, texts in SEARCH_TEXTS.items()
    }
    other_filters = [
        "status=FAILED&service=service-7",
        "attribute.region=north",
        "attribute.order=1-7",
        "status=DONE",
    ]
    queries["list with another filter"] = [
        f"tasks?limit=50&message=refused&{other}" for other in other_filters
    ]
    queries["groups"] = ["failures", "failures?service=service-7"]
    return queries


def measure_query_ms(api: Connection, query: str) -> float:
    start_time = time.perf_counter()
    api.send("GET", query)
    return (time.perf_counter() - start_time) * 1000


def compute_p95(latencies: list[float]) -> float:
    return statistics.quantiles(latencies, n=20, method="inclusive")[-1]


def print_idle_latencies(api: Connection, title: str, queries: list[str]) -> None:
    """Prints the p95 of all queries together, and of each."""
    rounds = [[measure_query_ms(api, query) for query in queries] for _ in range(20)]
    latencies = sorted(
        zip(map(compute_p95, map(list, zip(*rounds, strict=True))), queries, strict=True), reverse=True
    )
    print(f"{title}, with no writers: p95 {compute_p95(list(itertools.chain(*rounds))):.1f} ms")
    print(*(f"{ms:7.1f} ms  {query}" for ms, query in latencies), sep="\n", flush=True)


def measure_write_load(
    server: LocalServer, seconds: int, queries: Iterator[str]
) -> tuple[float, list[float]]:
    """Returns the tasks per second at full load, and the latencies of the concurrent queries."""
    options = ["--server", server.url, "--domain", "load", "--duration", f"{seconds}s", "--json"]
    api, latencies = Connection(server), []
    # The dashboard sends this header.
    api.headers["Cache-Control"] = "max-stale"
    with subprocess.Popen(
        [PROGRAM, "bench", "bulk", *options], env=server.environment, stdout=subprocess.PIPE
    ) as writers:
        for query in queries:
            latencies.append(measure_query_ms(api, query))
            time.sleep(max(0, 1 / QUERIES_PER_SECOND - latencies[-1] / 1000))
            if writers.poll() is not None:
                break
        return json.loads(writers.communicate()[0])["tasks_per_s"], latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="pairs of runs, without and with queries")
    parser.add_argument("--seconds", type=int, default=4, help="the duration of each run")
    parser.add_argument(
        "--failure-percent", type=int, default=20, help="the tasks that fail, each with its own message"
    )
    parser.add_argument(
        "--messages-only", action="store_true", help="measure only the searches by failure message"
    )
    arguments = parser.parse_args()

    with LocalServer("--node", "benchmark", "--allow-network", "127.0.0.0/8") as server:
        start_time = time.time()
        populate_server(server, arguments.tasks, arguments.failure_percent)
        api = Connection(server)
        print(f"stored in {time.time() - start_time:.0f} s: {api.call('GET', 'stats')['status']}")
        queries = list_dashboard_queries(api, start_time, time.time())

        for title, message_queries in list_message_queries().items():
            print_idle_latencies(api, title, message_queries)
        if arguments.messages_only:
            return
        print_idle_latencies(api, "the other queries", queries)

        baseline_rates, loaded_rates, latencies = [], [], []
        query_cycle = itertools.cycle(queries)
        for _ in range(arguments.rounds):
            baseline_rates.append(measure_write_load(server, arguments.seconds, iter([]))[0])
            rate, round_latencies = measure_write_load(server, arguments.seconds, query_cycle)
            loaded_rates.append(rate)
            latencies += round_latencies
        if latencies:
            p50, p95 = statistics.median(latencies), compute_p95(latencies)
            print(f"all queries, at full load: p50 {p50:.1f} ms, p95 {p95:.1f} ms")
            fraction = statistics.median(loaded_rates) / statistics.median(baseline_rates)
            print(f"tasks/s without queries: {baseline_rates}; with queries: {loaded_rates}")
            print(f"ratio of the medians: {fraction:.1%}")


if __name__ == "__main__":
    main()
