"""A server with a configured service, and a domain for each test."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import copy
import secrets
import subprocess

import pytest
from installation import TIMEOUT_SECONDS, Installation, wait_until
from local_server import PROGRAM
from task_load import Connection

SERVICES = """
[services.configured]
concurrency = 1
timeout_ms = 600_000
"""
HOUR_MS = 3_600_000


def make_server(services=SERVICES):
    server = Installation(kafka_shard_count=2)
    config = server.directory / "waybill.toml"
    server.base_config = config.read_text()
    config.write_text(server.base_config + services)
    return server


def raises_error(text):
    return pytest.raises(RuntimeError, match=text)


class Domain:
    def __init__(self, server, name=None):
        self.server, self.name, self.token = server, name or secrets.token_hex(4), server.token
        if name is None:
            server.call("PUT", f"domains/{self.name}", {})

    def call(self, method, path, body=None):
        connection = Connection(self.server)
        connection.headers["Authorization"] = f"Bearer {self.token}"
        return connection.call(method, f"{path}{'&' if '?' in path else '?'}domain={self.name}", body)

    def delete(self, path):
        Connection(self.server).send("DELETE", f"{path}?domain={self.name}")

    def as_role(self, role):
        user = copy.copy(self)
        user.token = self.server.call("PUT", f"users/{role}-{self.name}", {"roles": {self.name: role}})[
            "token"
        ]
        return user

    def submit(self, service="report", **fields):
        return self.call("POST", "tasks", {"service": service, **fields})["id"]

    def submit_with_keys(self, keys, service="report", **fields):
        """Each job's input is its fairness key. The key "-" means none."""
        tasks = [
            {"service": service, "input": key, "fairness_key": None if key == "-" else key, **fields}
            for key in keys
        ]
        return self.call("POST", "tasks/batch", {"tasks": tasks})["ids"]

    def get_task(self, task):
        return self.call("GET", f"tasks/{task}")

    def get_wait_type(self, task):
        return (self.get_task(task)["wait_reason"] or {}).get("type")

    def wait_for_status(self, task, status):
        wait_until(lambda: self.get_task(task)["status"] == status)

    def claim(self, service="report", **fields):
        claim = {"worker": "w", "services": [service], "max": 1000, "lease_ms": 600_000, **fields}
        return self.call("POST", "claims", claim)["attempts"]

    def claim_all(self, service="report"):
        """A claim gets the attempts of only one partition."""
        return [attempt for attempts in iter(lambda: self.claim(service), []) for attempt in attempts]

    def report(self, attempts, status="success", **fields):
        reports = [
            {"task": each["task"], "token": each["token"], "status": status, **fields} for each in attempts
        ]
        self.call("POST", "reports", {"reports": reports})

    def run_command(self, *arguments, exit_code=0):
        """Returns the output's lines, each with single spaces."""
        result = subprocess.run(
            [PROGRAM, *arguments],
            env=self.server.environment | {"WAYBILL_DOMAIN": self.name},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert result.returncode == exit_code, result.stderr
        return [" ".join(line.split()) for line in (result.stdout + result.stderr).splitlines()]


def join_inputs(attempts):
    return "".join(attempt["input"] for attempt in attempts)


@pytest.fixture(scope="module")
def server():
    with make_server() as server:
        yield server


@pytest.fixture
def domain(server):
    return Domain(server)
