"""Deliveries to pyas2lib that wait for an asynchronous MDN."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import pytest
from as2_fixtures import STRANGER, Gateway, get_outcome
from installation import IS_KAFKA, Installation, find_files_with, wait_until
from pyas2_partner import Entity, post


def post_mdn(received):
    return post(received.headers["Receipt-Delivery-Option"], received.mdn).status


def test_delivery_waits_for_its_mdn(gateway, acme):
    gateway.put_partner(mdn="async")
    task = gateway.wait_for_suspension(gateway.submit())
    assert (task["status"], task["waiting_for"]["signals"]) == ("PENDING", ["mdn"])
    received = acme.wait_for_message()
    assert [post_mdn(received), post_mdn(received)] == [200, 200]

    assert get_outcome(gateway.get_task(task["id"])) == ("DONE", "MDN: processed")
    assert gateway.list_event_types(task["id"]) == ["Created", "Attempted", "Suspended", "Succeeded"]
    [attempt] = gateway.list_attempts(task["id"])
    assert (attempt["outcome"], attempt["status_code"], attempt["output"]["signed"]) == (
        "Succeeded",
        200,
        True,
    )
    assert attempt["mdn"].encode().endswith(received.mdn.body)


def test_mdn_may_precede_the_http_reply(gateway, acme):
    gateway.put_partner(mdn="async")
    acme.make_response = lambda received: Entity({}, b"", post_mdn(received))
    task = gateway.deliver()
    assert get_outcome(task) == ("DONE", "MDN: processed")
    assert gateway.list_event_types(task["id"]) == [
        "Created",
        "Attempted",
        "Signaled",
        "Suspended",
        "Succeeded",
    ]


def test_early_mdn_is_exported_erased_and_archived(server, gateway, acme):
    gateway.put_partner(mdn="async")
    acme.make_response = lambda received: Entity({}, b"", post_mdn(received))
    task = gateway.deliver()
    bundle = server.export("--task", task["id"])
    server.read_tool_output("verify", bundle)
    assert (
        (bundle / "tasks" / task["id"] / "mdn-1.eml").read_bytes().endswith(acme.wait_for_message().mdn.body)
    )
    assert not (bundle / "tasks" / task["id"] / "workflow.jsonl").exists()

    gateway.call("POST", "tasks/erase", {"filter": {"partner": "acme"}})
    assert "mdn" not in gateway.list_attempts(task["id"])[0]
    server.clean_up(gateway.domain)
    assert gateway.list_tasks() == []
    assert find_files_with(server.archive, task["output"]["mic"]) == []
    server.verify()


def test_partner_may_answer_at_once(gateway, acme):
    gateway.put_partner(mdn="async")
    acme.make_response = lambda received: received.mdn
    assert get_outcome(gateway.deliver()) == ("DONE", "MDN: processed")


def test_silent_partner_gets_each_retry_and_then_fails(gateway, acme):
    gateway.put_partner({"retry": {"limit": 1, "wait_ms": 1}}, mdn="async", mdn_timeout_ms=50)
    task = gateway.deliver()
    assert get_outcome(task) == (
        "FAILED",
        "no valid MDN arrived within as2.mdn_timeout_ms=50; check as2.mdn_url, "
        "and the server's log for an MDN that as2.partner_certificate does not verify",
    )
    assert [attempt["outcome"] for attempt in gateway.list_attempts(task["id"])] == ["Failed", "Failed"]
    first, second = acme.wait_for_message(), acme.wait_for_message()
    assert first.headers["Message-ID"] == second.headers["Message-ID"]
    assert post_mdn(second) == 200
    assert gateway.get_task(task["id"])["status"] == "FAILED"


def test_late_mdn_replaces_the_retry(gateway, acme):
    gateway.put_partner({"retry": {"limit": 1, "wait_ms": 3_600_000}}, mdn="async", mdn_timeout_ms=50)
    task_id = gateway.submit()
    wait_until(lambda: gateway.get_task(task_id)["retries"] == 1)
    assert gateway.get_task(task_id)["next_attempt_at"]
    assert post_mdn(acme.wait_for_message()) == 200
    assert gateway.get_task(task_id)["status"] == "DONE"
    assert len(gateway.list_attempts(task_id)) == 1


def test_wrong_mic_fails(gateway, acme):
    gateway.put_partner({"retry": {"limit": 2}}, mdn="async")
    acme.modify_message = lambda message: setattr(message, "mic", b"AAAA")
    task_id = gateway.submit()
    assert post_mdn(acme.wait_for_message()) == 200
    task = gateway.wait_for_end(task_id)
    assert (task["status"], task["retries"]) == ("FAILED", 0)
    assert 'its MIC is "AAAA, sha256"' in task["transport_message"]


def test_wrong_signer_changes_nothing(gateway, acme):
    gateway.put_partner(mdn="async")
    acme.signing_identity = STRANGER
    task = gateway.wait_for_suspension(gateway.submit())
    assert post_mdn(acme.wait_for_message()) == 400
    assert gateway.get_task(task["id"]) == task


def test_mdn_reaches_no_other_domain(server, gateway, acme):
    gateway.put_partner(mdn="async")
    other = Gateway(server, acme.url)
    other.put_partner(mdn="async")
    task = gateway.wait_for_suspension(gateway.submit())
    assert post(other.as2_url, acme.wait_for_message().mdn).status == 404
    assert gateway.get_task(task["id"]) == task


def test_waiting_deliveries_use_no_concurrency_and_can_be_interrupted(gateway):
    gateway.put_partner({"concurrency": 1}, mdn="async")
    task_ids = [gateway.submit() for _ in range(3)]
    for task_id in task_ids:
        gateway.wait_for_suspension(task_id)
    with pytest.raises(RuntimeError, match='"status":409'):
        gateway.call("POST", f"tasks/{task_ids[0]}/retry")
    assert gateway.call("POST", f"tasks/{task_ids[0]}/interrupt")["status"] == "STOPPED"


@pytest.mark.parametrize("queue", [None, "nightly"])
def test_ordered_partner_gets_the_next_document_after_the_mdn(gateway, acme, queue):
    gateway.call("PUT", "queues/nightly", {})
    gateway.put_partner({"ordered": True, "queue": queue}, mdn="async")
    first, second = gateway.submit(), gateway.submit()
    gateway.call("POST", "queues/nightly/drain")
    gateway.wait_for_suspension(first)
    assert gateway.list_attempts(second) == []
    assert [post_mdn(acme.wait_for_message()) for _ in range(2)] == [200, 200]
    assert [gateway.wait_for_end(task_id)["status"] for task_id in (first, second)] == ["DONE", "DONE"]


def test_hold_does_not_delay_the_mdn(gateway, acme):
    gateway.put_partner(mdn="async")
    task_id = gateway.wait_for_suspension(gateway.submit())["id"]
    gateway.call("POST", "partners/acme/hold")
    wait_until(lambda: gateway.get_task(task_id)["status"] == "HELD")
    assert post_mdn(acme.wait_for_message()) == 200
    assert gateway.get_task(task_id)["status"] == "DONE"


def test_wait_and_deadline_survive_a_crash(acme):
    with Installation() as server:
        long_wait, short_wait = Gateway(server, acme.url), Gateway(server, acme.url)
        long_wait.put_partner(mdn="async")
        short_wait.put_partner(mdn="async", mdn_timeout_ms=1500)
        answered = long_wait.wait_for_suspension(long_wait.submit())["id"]
        unanswered = short_wait.submit()
        wait_until(lambda: "Suspended" in short_wait.list_event_types(unanswered))
        server.kill()
        server.start()
        assert post_mdn(acme.wait_for_message()) == 200
        assert long_wait.list_event_types(answered) == ["Created", "Attempted", "Suspended", "Succeeded"]
        assert get_outcome(short_wait.wait_for_end(unanswered))[1].startswith("no valid MDN arrived")
        server.verify()


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_any_node_takes_messages_and_mdns(acme):
    with Installation() as server, server.make_second_node() as second_node:
        gateway = Gateway(server, acme.url)
        gateway.put_partner(mdn="async")
        for node in (server, second_node):
            task_id = gateway.wait_for_suspension(gateway.submit())["id"]
            assert post(f"{node.url}/as2", acme.wait_for_message().mdn).status == 200
            assert gateway.get_task(task_id)["status"] == "DONE"
            assert b"; processed\r\n" in post(f"{node.url}/as2", acme.build_message(bytes(600_000))[1]).body
        assert len(gateway.list_tasks("inbound=true")) == 2
