"""A waybill server with one partner, and the directory in which its files arrive."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import time

import pytest
from local_server import LocalServer
from partner_servers import ALLOW_LOOPBACK
from task_load import Connection


class Partner:
    def __init__(self, server):
        self.api = Connection(server)
        self.name = "bank"

    def configure(self, settings, retry_limit=0, **overrides):
        retry = {"limit": retry_limit, "wait_ms": 1}
        return self.api.call("PUT", f"partners/{self.name}", settings | {"retry": retry} | overrides)

    def submit(self, document_id, content="new"):
        document = {"id": document_id, "content": content}
        return self.api.call("POST", "tasks", {"partner": self.name, "document": document})["id"]

    def wait_until_final(self, task_id, final_statuses=("DONE", "FAILED")):
        deadline = time.monotonic() + 60
        while (task := self.api.call("GET", f"tasks/{task_id}"))["status"] not in final_statuses:
            assert time.monotonic() < deadline, task
            time.sleep(0.01)
        return task

    def deliver(self, document_id, content="new", expected_status="DONE"):
        """Returns the transport's message."""
        task = self.wait_until_final(self.submit(document_id, content))
        assert task["status"] == expected_status, task["transport_message"]
        return task["transport_message"]


@pytest.fixture
def partner():
    with LocalServer(*ALLOW_LOOPBACK) as server:
        yield Partner(server)


@pytest.fixture
def inbox(tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    return directory
