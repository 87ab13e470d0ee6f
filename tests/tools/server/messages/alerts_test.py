"""waybill's own events are messages. tests/actors/alerts_test.cpp tests how a flood is coalesced."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json

from installation import wait_until


def list_alerts(domain, service):
    return [task["input"] for task in domain.list_tasks(f"service={service}")]


def test_final_failure_reaches_a_webhook_without_the_data_of_the_task(domain, receiver):
    domain.put_partner("operations", "waybill.*")
    domain.put_partner("customer", "*")
    domain.call("POST", "tasks", {"service": "retried", "retry": {"wait_ms": 3_600_000}})
    domain.report(domain.claim("retried"), retry=True)
    task = domain.fail_job("import", attributes={"customer": "private attribute"})

    [(path, headers, body)] = receiver.wait_for_requests(1)
    assert (path, headers["webhook-message-type"]) == ("/operations", "waybill.task.failed")
    assert b"private" not in body
    document = json.loads(body)
    [alert] = document.pop("alerts")
    assert (alert["service"], alert["count"], alert["tasks"]) == ("import", 1, [task])
    assert document == {
        "type": "waybill.task.failed",
        "domain": domain.name,
        "count": 1,
        "text": f"waybill.task.failed in domain {domain.name}: service import",
    }
    assert len(domain.list_tasks()) == 3


def test_each_type_of_alert_starts_a_job(domain):
    domain.put_service("pager", "waybill.*")
    domain.put_service("billing", {"type": "waybill.*", "attributes": {"partner": "acme"}})
    domain.put_partner("acme", "waybill.partner.*")
    domain.call("POST", "partners/acme/hold", {"reason": "maintenance"})
    domain.call("POST", "partners/acme/hold", {"reason": "still held"})
    domain.call("POST", "partners/acme/release", {})
    schedule = {"type": "repeat", "interval_ms": 3_600_000, "task": {"service": "nightly"}}
    domain.call("PUT", "schedules/nightly", schedule)
    domain.call("POST", "schedules/nightly/suspend", {})
    domain.call("POST", "tasks", {"service": "lost"})
    domain.claim("lost", lease_ms=1)

    wait_until(lambda: len(list_alerts(domain, "pager")) == 4)
    alerts = list_alerts(domain, "pager")
    assert [alert["text"].replace(f" in domain {domain.name}", "") for alert in alerts] == [
        "waybill.partner.held: partner acme",
        "waybill.partner.released: partner acme",
        "waybill.schedule.suspended: schedule nightly",
        "waybill.task.aborted: service lost",
    ]
    assert alerts[0]["alerts"][0]["reason"] == "maintenance"
    assert list_alerts(domain, "billing") == alerts[:2]
    assert domain.list_tasks("partner=acme") == []
    assert {entry["subject"] for entry in domain.call("GET", "audit")["changes"]} <= {
        "domain",
        "partner",
        "schedule",
        "service",
    }


def test_failing_alert_raises_no_further_alert(domain):
    domain.put_partner("reject", "waybill.*", retry={"limit": 0})
    domain.put_service("pager", "waybill.*")
    domain.fail_job("first")
    [alert] = domain.claim("pager")
    domain.fail_job("child", parent=alert["task"])
    domain.report([alert])
    wait_until(lambda: domain.list_tasks("partner=reject&status=FAILED"))

    domain.fail_job("last")
    wait_until(lambda: len(list_alerts(domain, "pager")) >= 2)
    assert [alert["alerts"][0].get("service") for alert in list_alerts(domain, "pager")] == ["first", "last"]


def test_failures_in_every_partition_reach_the_home_shard_through_a_crash(domain, server):
    domain.put_service("wide", partitions=2)
    domain.put_service("pager", "waybill.task.failed")
    tasks = [domain.call("POST", "tasks", {"service": "wide"})["id"] for _ in range(2)]
    for _ in tasks:
        [attempt] = domain.claim("wide")
        domain.report([attempt])
    server.kill()
    server.start()
    wait_until(
        lambda: (
            {task for each in list_alerts(domain, "pager") for task in each["alerts"][0]["tasks"]}
            == set(tasks)
        )
    )
