"""With the OpenTelemetry SDK, one trace spans the submitter, the workers and the receiver."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import os
import subprocess
import threading

import pytest
import waybill
from installation import TIMEOUT_SECONDS, Installation
from opentelemetry import propagate, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from receiver import run_receiver

exporter = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("test")


def receive_document(headers, body):
    tracer.start_span(f"receive {body.decode()}", propagate.extract(dict(headers))).end()


@pytest.fixture
def server():
    exporter.clear()
    with Installation() as server, run_receiver(receive_document) as url:
        server.call("PUT", "partners/acme", {"url": url})
        yield server


def list_python_spans():
    return [
        {
            "name": span.name,
            "trace": f"{span.context.trace_id:032x}",
            "id": f"{span.context.span_id:016x}",
            "parent": span.parent and f"{span.parent.span_id:016x}",
            "error": span.status.description,
        }
        for span in exporter.get_finished_spans()
    ]


def assert_one_trace(spans):
    assert len({span["trace"] for span in spans}) == 1
    names = {span["id"]: span["name"] for span in spans}
    assert {(span["name"], span["parent"] and names[span["parent"]]) for span in spans} == {
        ("checkout", None),
        ("process broken", "checkout"),
        ("process order", "checkout"),
        ("process invoice", "process order"),
        ("receive eu", "process invoice"),
    }
    errors = {span["name"]: span["error"] for span in spans if span["error"]}
    assert list(errors) == ["process broken"]
    assert errors["process broken"].endswith("PermanentFailure: no stock")


def test_python_client_continues_the_trace(server):
    client = waybill.Client(server.url, server.token)

    @waybill.workflow
    async def process_order(context, _):
        await context.call_task("invoice", "invoice")

    def send_invoice(_):
        client.wait(client.deliver("acme", waybill.current_attempt().attributes["region"])["id"])

    async def fail_permanently(_):
        raise waybill.PermanentFailure("no stock")

    handlers = {"order": process_order, "invoice": send_invoice, "broken": fail_permanently}
    worker = waybill.Worker(handlers, client, concurrency=4)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        with tracer.start_as_current_span("checkout"):
            ids = client.submit_batch(
                [{"service": "order", "attributes": {"region": "eu"}}, {"service": "broken"}]
            )
        assert [client.wait(task, TIMEOUT_SECONDS)["status"] for task in ids] == ["DONE", "FAILED"]
    finally:
        worker.stop()
        thread.join()
    assert_one_trace(list_python_spans())


def test_typescript_client_continues_the_trace(server):
    command = ["node", os.environ["TRACED_PROGRAM"]]
    output = subprocess.check_output(command, env=server.environment, timeout=TIMEOUT_SECONDS)
    assert_one_trace(json.loads(output) + list_python_spans())
