"""A program on the Python client. typescript_program.ts does the same; clients_test.py runs both."""

import asyncio
import sys
import unittest
from datetime import UTC, datetime
from pathlib import Path

import waybill


async def flaky(_: None) -> int:
    await asyncio.sleep(0)
    if (number := waybill.current_attempt().number) == 1:
        raise OSError("disk \udcff full")
    return number


def permanent_failure(_: None) -> None:
    raise waybill.PermanentFailure("no such account")


def gated(gate: str) -> str:
    attempt = waybill.current_attempt()
    attempt.log("began")
    attempt.progress(1, 2)
    try:
        while not Path(gate).exists():
            attempt.sleep(0.02)
    finally:
        Path(f"{gate}.ended").touch()
    attempt.progress(2, 2)
    return "released"


def run_worker(concurrency: int, prefetch: int) -> None:
    waybill.Worker(
        {
            "echo": lambda value: value,
            "subscriber": lambda value: [waybill.current_attempt().message_type, value],
            "flaky": flaky,
            "permanent_failure": permanent_failure,
            "always_failing": lambda _: 1 / 0,
            "gated": gated,
            "unserializable": lambda _: {1, 2},
            "huge": lambda size: "x" * size,
        },
        concurrency=concurrency,
        prefetch=prefetch,
    ).run()


def run_producer() -> None:
    check = unittest.TestCase()
    client = waybill.Client()
    value = {"name": "Zoë 🚚", "id": 2**53 + 1}
    check.assertEqual(client.result(client.submit("echo", value)["id"]), value)

    failing = client.submit("permanent_failure")["id"]
    with check.assertRaisesRegex(waybill.TaskFailed, "FAILED: .*no such account"):
        client.result(failing)
    check.assertEqual([event["type"] for event in client.events(failing)], ["Created", "Attempted", "Failed"])
    retried = client.submit("always_failing", retry={"limit": 510, "wait_ms": 0})["id"]
    client.wait(retried)
    check.assertEqual([event["seq"] for event in client.events(retried)], list(range(1, 1024)))
    check.assertEqual([attempt["number"] for attempt in client.attempts(retried)], list(range(1, 512)))
    check.assertIn("no such account", client.log(failing))
    check.assertEqual(client.restart(failing)["status"], "PENDING")

    label = {"order": "a&b=c ü"}
    ids = client.submit_batch({"service": "idle", "input": n, "attributes": label} for n in range(120))
    check.assertEqual([task["id"] for task in client.tasks(attributes=label)], ids[::-1])
    check.assertRaises(TimeoutError, client.wait, ids[0], 0.01)
    successor = client.resubmit(ids[0])["resubmitted_as"] or ""
    check.assertRaisesRegex(waybill.Unreachable, "may have executed the request", client.interrupt, successor)
    check.assertEqual(client.wait(ids[0])["id"], successor)
    past = datetime(2001, 1, 1, tzinfo=UTC)
    counts = client.counts(service="idle", status=["NEW", "STOPPED"], long_running=False, created_after=past)
    check.assertEqual((counts["NEW"], counts["STOPPED"]), (119, 2))
    check.assertEqual(client.counts(service="idle", ended_after=past), {"STOPPED": 2})

    failed_id = client.submit("failing")["id"]
    (attempt,) = client.request("POST", "/v1/claims", {"worker": "w", "services": ["failing"]})["attempts"]
    report = {
        "task": failed_id,
        "token": attempt["token"],
        "status": "fail",
        "retry": False,
        "message": "No order 7",
    }
    client.request("POST", "/v1/reports", {"reports": [report]})
    (group,) = client.list_failure_groups(message="no ORDER")
    check.assertEqual((group["pattern"], group["example"]["id"]), ("No order #", failed_id))
    with check.assertRaises(waybill.Refused) as refusal:
        client.counts(failure_group="x")
    check.assertEqual(refusal.exception.field, "failure_group")

    first, again = (client.submit("keyed", run_at=past, idempotency_key="k") for _ in range(2))
    check.assertEqual((first["id"], first["run_at"]), (again["id"], "2001-01-01T00:00:00.000Z"))
    check.assertRaisesRegex(ValueError, "no time zone", client.submit, "keyed", run_at=datetime(2001, 1, 1))
    check.assertRaisesRegex(
        waybill.Refused, r"retry\.limit.*400", client.submit, "keyed", retry={"limit": -1}
    )
    check.assertRaisesRegex(waybill.Refused, "404", client.task, "../partners")
    client.deliver("acme", b"\x00\xff", content_type="image/png", document_id="logo")


def run_erasure() -> None:
    check = unittest.TestCase()
    client = waybill.Client()
    customer = {"customer": "a&b=c ü"}
    finished = client.submit("echo", "private", attributes=customer)["id"]
    unfinished = client.submit("idle", attributes=customer)["id"]
    other = client.submit("echo", "other")["id"]
    check.assertEqual((client.result(finished), client.result(other)), ("private", "other"))

    selection: waybill.Filter = {
        "attributes": customer,
        "status": ["DONE", "NEW"],
        "long_running": False,
        "created_after": datetime(2001, 1, 1, tzinfo=UTC),
    }
    counts = {"matched": 2, "erased": 1, "unfinished": 1, "unfinished_ids": [unfinished]}
    check.assertEqual(client.erase(selection, dry_run=True), counts)
    check.assertIsNone(client.task(finished)["erased_at"])
    check.assertEqual(client.erase(selection), counts | {"state": "erased", "due_by": None})
    event = client.events(finished)[-1]
    check.assertEqual((event["type"], event["at"]), ("Erased", client.task(finished)["erased_at"]))
    check.assertRaisesRegex(waybill.TaskErased, f"{finished} was erased at", client.result, finished)

    check.assertRaisesRegex(waybill.Refused, "must not be empty", client.erase, {})
    for unset in ({"id": None}, {"attributes": None}, {"attributes": {"customer": None}}):
        check.assertRaisesRegex(TypeError, "is None", client.erase, {"service": "echo", **unset})
    check.assertEqual([task["output"] for task in client.tasks(id=other)], ["other"])
    check.assertEqual(client.erase({"id": other})["erased"], 1)


def run_service_control() -> None:
    check = unittest.TestCase()
    client = waybill.Client()
    client.put_service("limited", concurrency_per_key=2)
    patched = client.patch_service("limited", concurrency=5)
    check.assertEqual((patched["concurrency"], patched["concurrency_per_key"]), (5, 2))
    check.assertTrue(client.hold_service("limited", reason="upgrade")["held"])
    held = client.submit("limited", fairness_key="acme")
    check.assertEqual(
        held["wait_reason"], {"type": "hold", "message": "service limited is held: upgrade", "until": None}
    )
    check.assertEqual(
        client.release_service("limited")["effective"]["concurrency_per_key"], {"value": 2, "source": "api"}
    )
    with check.assertRaisesRegex(waybill.Refused, "not waiting for a retry"):
        client.retry(held["id"])


def run_publisher() -> None:
    check = unittest.TestCase()
    client = waybill.Client()
    region = {"region": "eu"}
    subscription: waybill.Subscription = {"type": "order.*", "attributes": region}
    service = client.put_service("subscriber", subscriptions=[subscription])
    check.assertEqual(service["subscriptions"], [subscription])

    def publish_and_get_input(content: object, content_type: str | None = None) -> object:
        published = client.publish_message(
            "order.paid", content, content_type=content_type, attributes=region
        )
        message_type, job_input = client.result(published["ids"][0])
        check.assertEqual(message_type, "order.paid")
        return job_input

    check.assertEqual(publish_and_get_input({"name": "Zoë 🚚"}), {"name": "Zoë 🚚"})
    check.assertEqual(publish_and_get_input("[1]"), "[1]")
    check.assertEqual(publish_and_get_input("[1]", "application/json"), [1])
    published = client.publish_message("order.scanned", b"\x00\xff", document_id="logo", attributes=region)
    check.assertEqual(published["document"], "logo")
    check.assertEqual(client.task(published["ids"][0])["message_type"], "order.scanned")
    check.assertEqual(client.publish_message("order.paid", None)["ids"], [])


def run_receiver() -> None:
    check = unittest.TestCase()
    client = waybill.Client()
    first, repeat = (
        client.receive_document(
            "acme",
            b"\x00\xff",
            content_type="image/png",
            file_name="a b",
            attributes={"a": "ü"},
            idempotency_key="k",
        )
        for _ in range(2)
    )
    check.assertEqual(repeat["id"], first["id"])
    check.assertEqual(client.download_document(first["document"]), b"\x00\xff")


if sys.argv[1] == "erase":
    run_erasure()
elif sys.argv[1] == "services":
    run_service_control()
elif sys.argv[1] == "receive":
    run_receiver()
elif sys.argv[1] == "publish":
    run_publisher()
elif sys.argv[1] == "work":
    run_worker(int(sys.argv[2]), int(sys.argv[3]))
else:
    run_producer()
