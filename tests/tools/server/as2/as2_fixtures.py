"""The server, and a domain with one AS2 partner for each test."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import base64
import secrets

import pytest
from as2_peers import Identity, make_as2_settings
from installation import Installation, wait_until
from pyas2_partner import Pyas2Partner
from task_load import Connection

#: One id needs quotes in a header.
WAYBILL, ACME, STRANGER = Identity("Our Company"), Identity("acme"), Identity("stranger")
#: Every byte value, and each kind of line end, also at both ends.
DOCUMENT = b"\n\nISA*00~\r\nGS*PO~\nST*850~\r--" + bytes(range(256)) + b"\r\n\r\n"


class Gateway:
    """A new domain. Its partner `acme` is at `partner_url`."""

    def __init__(self, server, partner_url):
        self.server, self.partner_url, self.domain = server, partner_url, secrets.token_hex(4)
        self.as2_url = f"{server.url}/as2?domain={self.domain}"
        server.call("PUT", f"domains/{self.domain}", {})

    def call(self, method, path, body=None):
        return self.server.call(method, f"{path}{'&' if '?' in path else '?'}domain={self.domain}", body)

    def put_partner(self, partner_settings=None, **as2):
        """A value of None omits the field."""
        if as2.get("mdn") == "async":
            as2.setdefault("mdn_url", self.as2_url)
        as2 = {
            name: value
            for name, value in (make_as2_settings(WAYBILL, ACME) | as2).items()
            if value is not None
        }
        settings = {"url": self.partner_url, "retry": {"limit": 0}, "timeout_ms": 120_000, "as2": as2}
        return self.call("PUT", "partners/acme", settings | (partner_settings or {}))

    def submit(self, content=DOCUMENT, document_id=None, **fields):
        document = {
            "content_base64": base64.b64encode(content).decode(),
            "content_type": "application/edi-x12",
        }
        if document_id:
            document["id"] = document_id
        return self.call("POST", "tasks", {"partner": "acme", "document": document, **fields})["id"]

    def get_task(self, task_id):
        return self.call("GET", f"tasks/{task_id}")

    def wait_for_end(self, task_id):
        wait_until(lambda: self.get_task(task_id)["status"] in ("DONE", "FAILED", "STOPPED", "ABORTED"))
        return self.get_task(task_id)

    def wait_for_suspension(self, task_id):
        wait_until(lambda: "waiting_for" in self.get_task(task_id))
        return self.get_task(task_id)

    def deliver(self, *arguments, **fields):
        return self.wait_for_end(self.submit(*arguments, **fields))

    def list_tasks(self, query=""):
        """Oldest first."""
        return self.call("GET", f"tasks?{query}")["tasks"][::-1]

    def list_attempts(self, task_id):
        return self.call("GET", f"tasks/{task_id}/attempts")["attempts"]

    def list_event_types(self, task_id):
        return [event["type"] for event in self.call("GET", f"tasks/{task_id}/events")["events"]]

    def read_document(self, task):
        return Connection(self.server).send(
            "GET", f"documents/{task['document']['id']}/content?domain={self.domain}"
        )


def get_outcome(task):
    return task["status"], task["transport_message"]


@pytest.fixture(scope="session")
def server():
    with Installation(kafka_shard_count=2) as server:
        yield server


@pytest.fixture
def acme():
    with Pyas2Partner(ACME, WAYBILL) as partner:
        yield partner
        partner.shutdown()


@pytest.fixture
def gateway(server, acme):
    return Gateway(server, f"{acme.url}/in")
