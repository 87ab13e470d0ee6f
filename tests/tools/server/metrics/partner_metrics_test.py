"""/metrics names the failing and held partners, however many partners there are."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import re

from installation import Installation
from task_load import Connection

PARTNER_COUNT = 120


def scrape_metric(server, name, token=None):
    """Returns the values by partner. A series without a partner has the key ''."""
    connection = Connection(server).http
    connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token or server.token}"})
    series = re.findall(rf"^waybill_{name}{{(.*)}} (\d+)$", connection.getresponse().read().decode(), re.M)
    return {"".join(re.findall(r'partner="(.*?)"', labels)): int(value) for labels, value in series}


def fail_deliveries(server, partners):
    """The partners' URL is a path of the server that responds with an error."""
    tasks = [{"partner": name, "document": {"content": "text"}, "retry": {"limit": 0}} for name in partners]
    for task in server.call("POST", "tasks/batch", {"tasks": tasks})["ids"]:
        server.wait_for_status(task, "FAILED")


def test_failing_and_held_partners_are_named_up_to_a_limit():
    with Installation() as server:
        names = [f"p{index:03}" for index in range(PARTNER_COUNT)]
        for name in names:
            server.call("PUT", f"partners/{name}", {"url": f"{server.url}/missing"})
        waiting = [
            {"partner": name, "document": {"content": "text"}, "delay_ms": 86_400_000} for name in names
        ]
        server.call("POST", "tasks/batch", {"tasks": waiting})
        fail_deliveries(server, ["p110", "p110"])
        server.call("POST", "partners/p119/hold", {})
        assert scrape_metric(server, "attempts_failed_total")["/other"] == 2
        assert scrape_metric(server, "partner_recent_failures") == {"p110": 2}
        assert scrape_metric(server, "partner_held") == {"p119": 1}

        server.call("PUT", "domains/other", {})
        token = server.call("PUT", "users/other", {"roles": {"other": "viewer"}})["token"]
        assert scrape_metric(server, "partner[a-z_]*", token) == {}

        server.call("POST", "partners/p119/release", {})
        assert scrape_metric(server, "partner_held") == {}
        fail_deliveries(server, names)
        for name in names:
            server.call("POST", f"partners/{name}/hold", {})
        assert len(scrape_metric(server, "partner_recent_failures")) == 100
        assert len(scrape_metric(server, "partner_held")) == 100
        assert scrape_metric(server, "partners_held") == {"": PARTNER_COUNT}
