"""Helpers of the search, input and chart tests."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import subprocess
from urllib.parse import urlencode

from installation import TIMEOUT_SECONDS
from local_server import PROGRAM
from task_load import Connection


def fail_jobs(domain, messages, service="report", may_retry=False, **task):
    """Submits a job for each message, and fails it with that message. Returns the ids in the same order."""
    tasks = [{"service": service, "input": index, **task} for index in range(len(messages))]
    ids = domain.call("POST", "tasks/batch", {"tasks": tasks})["ids"]
    remaining_count = len(ids)
    while remaining_count:
        attempts = domain.claim(service)
        outcome = {"status": "fail", "retry": may_retry}
        reports = [
            {"task": each["task"], "token": each["token"], "message": messages[each["input"]], **outcome}
            for each in attempts
        ]
        domain.call("POST", "reports", {"reports": reports})
        remaining_count -= len(attempts)
    return ids


def find_ids(domain, **task_filter):
    """Returns the matching ids in ascending order, and checks that the count agrees with the list."""
    query = urlencode(task_filter)
    ids = [task["id"] for task in domain.list_tasks(query)]
    assert sum(domain.call("GET", f"stats?{query}")["status"].values()) == len(ids)
    return ids


def run_cli(domain, *arguments, stdin=""):
    return subprocess.run(
        [PROGRAM, *arguments],
        env=domain.server.environment | {"WAYBILL_DOMAIN": domain.name},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def read_cli_output(domain, *arguments, stdin=""):
    result = run_cli(domain, *arguments, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout


def get_problem(domain, method, path, body=None):
    connection = Connection(domain.server)
    target = f"/v1/{path}{'&' if '?' in path else '?'}domain={domain.name}"
    connection.http.request(method, target, body and json.dumps(body), connection.headers)
    response = connection.http.getresponse()
    assert response.status == 400
    return json.loads(response.read())
