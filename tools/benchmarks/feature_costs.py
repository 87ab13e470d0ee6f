#!/usr/bin/env python3
"""Measures the CPU time per item of each feature, at two sizes that differ by a factor of ten.

Each scenario gets a new server for each size. `stall` is the longest response time of /healthz meanwhile.
The client's time includes this script's, which is all of it in a phase that uses HTTP directly.
"""

import argparse
import asyncio
import contextlib
import json
import resource
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from typing import Any

from local_server import PROGRAM, ROOT, LocalServer
from partner_servers import ALLOW_LOOPBACK, serve_nginx_partner, wait_for_count
from task_load import BATCH_SIZE, Connection, run_concurrently

sys.path.insert(0, str(ROOT / "tools/clients/python"))
import waybill

CONNECTION_COUNT = 8
PROBE_INTERVAL_SECONDS = 0.02
TRACKING = {"acknowledgement": {"timeout_ms": 3_600_000}}


@dataclass
class Cost:
    item_count: int
    server_seconds: float
    client_seconds: float
    stall_seconds: float

    def __str__(self) -> str:
        server, client = (
            seconds / self.item_count * 1e6 for seconds in (self.server_seconds, self.client_seconds)
        )
        return f"{self.item_count:8}{server:8.0f}{client:8.0f}{self.stall_seconds * 1000:7.0f}"


def get_client_cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Session:
    """One server, and the costs of the phases that have run on it."""

    def __init__(self, server: LocalServer, partner: dict[str, Any]) -> None:
        self.server = server
        self.api = Connection(server)
        #: The settings of a partner that accepts every delivery.
        self.partner = partner
        self.costs: dict[str, Cost] = {}

    def _get_server_cpu_seconds(self) -> float:
        # A read waits for the views, so that a phase is charged for its own rows.
        self.api.send("GET", "tasks?limit=1")
        # Linux's id of a process's CPU clock. /proc has a resolution of only 10 ms.
        return time.clock_gettime(~self.server.process.pid << 3 | 2)

    def _measure_stall(self, stop_requested: threading.Event) -> float:
        connection, stall_seconds = Connection(self.server).http, 0.0
        while not stop_requested.is_set():
            start_time = time.monotonic()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            stall_seconds = max(stall_seconds, time.monotonic() - start_time)
            stop_requested.wait(PROBE_INTERVAL_SECONDS)
        return stall_seconds

    @contextlib.contextmanager
    def measure(self, phase: str, item_count: int) -> Iterator[None]:
        server_start, client_start = self._get_server_cpu_seconds(), get_client_cpu_seconds()
        stop_requested = threading.Event()
        with ThreadPoolExecutor(1) as threads:
            stall = threads.submit(self._measure_stall, stop_requested)
            try:
                yield
            finally:
                stop_requested.set()
        self.costs[phase] = Cost(
            item_count,
            self._get_server_cpu_seconds() - server_start,
            get_client_cpu_seconds() - client_start,
            stall.result(),
        )

    def run_command(self, *arguments: str) -> str:
        return subprocess.check_output(
            [PROGRAM, *arguments], cwd=self.server.directory, env=self.server.environment, text=True
        )

    def write_file(self, name: str, lines: Iterable[str]) -> str:
        (self.server.directory / name).write_text("\n".join(lines) + "\n")
        return name

    def send_requests(self, method: str, requests: Iterable[tuple[str, Any]]) -> None:
        """Each request is a path and a body, which is sent as JSON unless it is text."""

        def send_request(api: Connection, request: tuple[str, Any]) -> None:
            path, body = request
            api.send(method, path, (body if isinstance(body, str) else json.dumps(body)).encode())

        run_concurrently(self.server, list(requests), send_request, CONNECTION_COUNT)

    def submit_tasks(self, tasks: Iterable[dict[str, Any]]) -> list[str]:
        batches = batched(tasks, BATCH_SIZE, strict=False)
        return [
            id for batch in batches for id in self.api.call("POST", "tasks/batch", {"tasks": batch})["ids"]
        ]

    def complete_jobs(self, service: str, count: int) -> None:
        while count:
            count -= self.api.complete_batch({"services": [service], "wait_ms": 1000})

    def wait_for_acknowledgements(self, status: str, count: int) -> None:
        while self.api.call("GET", f"stats?acknowledgement={status}")["status"].get("DONE", 0) < count:
            time.sleep(0.05)

    def create_client(self) -> waybill.Client:
        return waybill.Client(self.server.url, self.server.token)


type Scenario = Callable[[Session, int], None]
#: Each scenario with its large size.
SCENARIOS: dict[str, tuple[Scenario, int]] = {}


def register_scenario(large_size: int) -> Callable[[Scenario], None]:
    def register(scenario: Scenario) -> None:
        SCENARIOS[scenario.__name__.removeprefix("measure_")] = scenario, large_size

    return register


@register_scenario(20_000)
def measure_plain(session: Session, count: int) -> None:
    """The reference for the other scenarios."""
    with session.measure("submit and run, in batches", count):
        session.submit_tasks({"service": "job"} for _ in range(count))
        session.complete_jobs("job", count)
    with session.measure("submit singly", count // 10):
        session.send_requests("POST", [("tasks", {"service": "job"})] * (count // 10))


@register_scenario(3000)
def measure_inbound(session: Session, count: int) -> None:
    session.api.call("PUT", "partners/acme", {})
    session.api.call("PUT", "services/job", {"subscriptions": [{"type": "waybill.document.received"}]})
    with session.measure("HTTP", count):
        paths = (f"partners/acme/inbound?idempotency_key={uuid.uuid4()}" for _ in range(count))
        session.send_requests("POST", ((path, "x" * 1024) for path in paths))
    with session.measure("Python", count // 10), session.create_client() as client:
        for _ in range(count // 10):
            client.receive_document("acme", "x" * 1024)


def make_x12(sender: str, recipient: str, numbers: Iterable[int], is_acknowledgement: bool) -> str:
    """Has a group for each of `numbers`."""
    code, body = ("FA", "997*1~AK1*PO*{}~AK9*A*1*1*1") if is_acknowledgement else ("PO", "850*1~BEG*{}~CTT*1")
    groups = [
        f"GS*{code}*{sender}*{recipient}*20270104*0900*{number}*X*004010~"
        f"ST*{body.format(number)}~SE*4*1~GE*1*{number}~"
        for number in numbers
    ]
    control_number = f"{min(numbers):09}"
    return (
        f"ISA*00*{'':10}*00*{'':10}*ZZ*{sender:15}*ZZ*{recipient:15}*270104*0900*U*00401*{control_number}*0*P*>~"
        f"{''.join(groups)}IEA*{len(groups)}*{control_number}~"
    )


def make_edifact(sender: str, recipient: str, numbers: Iterable[int], is_acknowledgement: bool) -> str:
    """Has an interchange for each of `numbers`."""
    body = (
        f"CONTRL:D:3:UN'UCI+{{}}+{recipient}+{sender}+7" if is_acknowledgement else "ORDERS:D:96A:UN'BGM+{}"
    )
    return "".join(
        f"UNB+UNOA:3+{sender}+{recipient}+270104:0900+{number}'UNH+1+{body.format(number)}'UNT+3+1'UNZ+1+{number}'"
        for number in numbers
    )


def measure_tracking(
    session: Session,
    make_document: Callable[[str, str, Iterable[int], bool], str],
    count: int,
    envelopes_per_delivery: int,
    envelopes_per_reply: int,
) -> None:
    session.api.call("PUT", "partners/acme", session.partner | TRACKING)
    deliveries = list(batched(range(1, count + 1), envelopes_per_delivery, strict=False))
    replies = list(batched(range(1, count + 1), envelopes_per_reply, strict=False))
    with session.measure("deliver", count):
        documents = (make_document("US", "ACME", numbers, False) for numbers in deliveries)
        session.submit_tasks({"partner": "acme", "document": {"content": text}} for text in documents)
        wait_for_count(session.api, "DONE", len(deliveries))
    with session.measure("match", count):
        documents = (make_document("ACME", "US", numbers, True) for numbers in replies)
        session.send_requests("POST", (("partners/acme/inbound", text) for text in documents))
        session.wait_for_acknowledgements("ACCEPTED", len(deliveries))


@register_scenario(3000)
def measure_x12_documents(session: Session, count: int) -> None:
    measure_tracking(session, make_x12, count, 1, 1)
    session.api.call("PATCH", "partners/acme", {"acknowledgement": {"generate": True}})
    with session.measure("answer", count):
        documents = (make_x12("ACME", "US", [number + 1], False) for number in range(count))
        session.send_requests("POST", (("partners/acme/inbound", text) for text in documents))
        wait_for_count(session.api, "DONE", 4 * count)


@register_scenario(1000)
def measure_x12_groups(session: Session, count: int) -> None:
    """One delivery, and one reply."""
    measure_tracking(session, make_x12, count, count, count)


@register_scenario(300)
def measure_x12_many_replies(session: Session, count: int) -> None:
    """One delivery, and a reply for each of its groups."""
    measure_tracking(session, make_x12, count, count, 1)


@register_scenario(5000)
def measure_edifact_one_reply(session: Session, count: int) -> None:
    """Many deliveries, and one reply."""
    measure_tracking(session, make_edifact, count, 1, count)


@register_scenario(1000)
def measure_x12_second_reply(session: Session, count: int) -> None:
    """One delivery, and a reply that replaces the result of each of its groups."""
    measure_tracking(session, make_x12, count, count, count)
    with session.measure("replace", count):
        document = make_x12("ACME", "US", range(1, count + 1), True).replace("AK9*A*1*1*1", "AK9*E*1*1*1")
        session.send_requests("POST", [("partners/acme/inbound", document)])
        session.wait_for_acknowledgements("MATCHED", 2)


@register_scenario(2000)
def measure_fan_out(session: Session, count: int) -> None:
    settings = session.partner | {"subscriptions": [{"type": "order.*"}]}
    session.send_requests("PUT", ((f"partners/p{index}", settings) for index in range(count)))
    with session.measure("publish and deliver", 5 * count), session.create_client() as client:
        for _ in range(5):
            client.publish_message("order.shipped", "x" * 256)
        wait_for_count(session.api, "DONE", 5 * count)


@waybill.workflow
async def receive_signals(context: waybill.WorkflowContext, count: int) -> None:
    for _ in range(count):
        await context.wait_for_signal("approval")


@waybill.workflow
async def call_children(context: waybill.WorkflowContext, count: int) -> None:
    await asyncio.gather(*(context.call_task("call", "child", index) for index in range(count)))


async def get_input(value: int) -> int:
    return value


@waybill.workflow
async def run_steps(context: waybill.WorkflowContext, count: int) -> None:
    for index in range(count):
        await context.run_step("step", get_input, index)


@contextlib.contextmanager
def run_worker(session: Session) -> Iterator[None]:
    with session.create_client() as client, ThreadPoolExecutor(1) as threads:
        worker = waybill.Worker(
            {"signals": receive_signals, "children": call_children, "steps": run_steps, "child": get_input},
            client=client,
            concurrency=64,
        )
        result = threads.submit(worker.run)
        try:
            yield
        finally:
            worker.stop()
        result.result()


@register_scenario(2000)
def measure_python_workflows(session: Session, count: int) -> None:
    signal = {"name": "approval"}
    with run_worker(session):
        with session.measure("steps of many", count):
            session.submit_tasks([{"service": "steps", "input": 5}] * (count // 5))
            wait_for_count(session.api, "DONE", done_count := count // 5)
        with session.measure("signals to many", count):
            ids = session.submit_tasks([{"service": "signals", "input": 1}] * count)
            session.send_requests("POST", ((f"tasks/{id}/signals", signal) for id in ids))
            wait_for_count(session.api, "DONE", done_count := done_count + count)
        with session.measure("signals to one", count):
            [id] = session.submit_tasks([{"service": "signals", "input": count}])
            session.send_requests("POST", [(f"tasks/{id}/signals", signal)] * count)
            wait_for_count(session.api, "DONE", done_count := done_count + 1)
        with session.measure("children of one", count):
            session.submit_tasks([{"service": "children", "input": count}])
            wait_for_count(session.api, "DONE", done_count + count + 1)


def measure_apply(session: Session, count: int, kind: str, settings: str) -> None:
    """INDEX in `settings` is replaced with each entity's index."""
    tables = (f"[{kind}.nINDEX]\n{settings}".replace("INDEX", str(index)) for index in range(count))
    file = session.write_file("setup.toml", tables)
    for phase in ("apply", "apply unchanged"):
        with session.measure(phase, count):
            session.run_command("apply", file)
    with session.measure("list", count):
        session.run_command(kind.removesuffix("s"), "list")


@register_scenario(2000)
def measure_partners(session: Session, count: int) -> None:
    measure_apply(
        session, count, "partners", 'url = "http://127.0.0.1:1/"\nsubscriptions = [{type = "tINDEX"}]'
    )
    with session.measure("audit trail", count):
        session.run_command("audit", "--all")


@register_scenario(2000)
def measure_services(session: Session, count: int) -> None:
    measure_apply(session, count, "services", 'concurrency = 4\nsubscriptions = [{type = "tINDEX"}]')


@register_scenario(20_000)
def measure_undeclared_services(session: Session, count: int) -> None:
    session.submit_tasks({"service": f"s{index}"} for index in range(count))
    with session.measure("list", count):
        session.run_command("service", "list")
    with session.measure("list in Python", count), session.create_client() as client:
        client.list_services()


@register_scenario(2000)
def measure_crontab(session: Session, count: int) -> None:
    file = session.write_file("crontab", (f"{index % 60} 2 1 1 * true {index}" for index in range(count)))
    with session.measure("import", count):
        schedules = session.run_command("schedule", "import", file, "--only", "schedules")
    with session.measure("apply", count):
        session.run_command("apply", session.write_file("schedules.toml", [schedules]))
    with session.measure("list", count):
        session.run_command("schedule", "list")


@register_scenario(50_000)
def measure_hold(session: Session, count: int) -> None:
    session.submit_tasks({"service": "job"} for _ in range(count))
    for action, status in (("hold", "HELD"), ("release", "PENDING")):
        with session.measure(action, count):
            session.run_command("service", action, "job")
            wait_for_count(session.api, status, count)
    with session.measure("hold another service", 10):
        for index in range(10):
            session.api.call("POST", f"services/other{index}/hold", {})


@register_scenario(50_000)
def measure_fairness(session: Session, count: int) -> None:
    session.api.call("PUT", "services/job", {"concurrency_per_key": 1})
    with session.measure("five jobs for each key", count):
        session.submit_tasks({"service": "job", "fairness_key": str(index // 5)} for index in range(count))
        session.complete_jobs("job", count)


@register_scenario(50_000)
def measure_failure_group(session: Session, count: int) -> None:
    session.submit_tasks({"service": "job"} for _ in range(count))
    messages = [b"order %d not found" % index for index in range(BATCH_SIZE)]
    while session.api.complete_batch({"services": ["job"]}, failure_messages=messages):
        pass
    with session.measure("restart", count):
        [group] = session.api.call("GET", "failures")["groups"]
        session.run_command("restart", "--failure-group", group["filter"]["failure_group"])


@register_scenario(1000)
def measure_export(session: Session, count: int) -> None:
    session.api.call("PUT", "partners/acme", session.partner)
    session.submit_tasks([{"partner": "acme", "document": {"content": "x" * 1024}}] * count)
    wait_for_count(session.api, "DONE", count)
    with session.measure("export", count):
        session.run_command("export", "bundle", "--partner", "acme")
    with session.measure("verify", count):
        session.run_command("verify", "bundle")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    arguments = parser.parse_args()
    print(f"{'CPU µs per item; stall in ms':46}" + f"{'items':>8}{'server':>8}{'client':>8}{'stall':>7}" * 2)
    with serve_nginx_partner() as partner:
        for name in arguments.scenarios or SCENARIOS:
            scenario, large_size = SCENARIOS[name]
            costs = []
            for size in (large_size // 10, large_size):
                with LocalServer(*ALLOW_LOOPBACK) as server:
                    session = Session(server, partner)
                    scenario(session, int(size * arguments.scale))
                    costs.append(session.costs)
            for phase, small_cost in costs[0].items():
                print(f"{f'{name}: {phase}':46}{small_cost}{costs[1][phase]}", flush=True)


if __name__ == "__main__":
    main()
