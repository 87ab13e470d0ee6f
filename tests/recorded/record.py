"""Records a journal that every later version must open, with its expected views and its schemas.

    PYTHONPATH=tools/benchmarks python3 tests/recorded/record.py tests/recorded/VERSION

Record a new one at each release that extends the stored format, and never change an old one. It takes
over a minute, since an attempt must run for that long to be Prolonged.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from local_server import PROGRAM, ROOT, LocalServer
from task_load import Connection

SECRET = "the-secret-of-the-recorded-journal"
STORED_SCHEMAS = ["commit.fbs", "credential.fbs", "entity.fbs", "event.fbs"]


class Recorder(Connection):
    def submit(self, **task: Any) -> str:
        return str(self.call("POST", "tasks", task)["id"])

    def claim(self, **fields: Any) -> dict[str, str]:
        attempt = self.call("POST", "claims", {"worker": "w1", "wait_ms": 10_000, **fields})["attempts"][0]
        return {"task": attempt["task"], "token": attempt["token"]}

    def start(self, service: str, lease_ms: int = 120_000, **task: Any) -> dict[str, str]:
        self.submit(service=service, **task)
        return self.claim(services=[service], lease_ms=lease_ms)

    def report(self, attempt: dict[str, str], status: str, **fields: Any) -> None:
        results = self.call("POST", "reports", {"reports": [attempt | {"status": status, **fields}]})
        assert results["results"][0]["ok"], results

    def post_action(self, task: str, action: str) -> Any:
        return self.call("POST", f"tasks/{task}/{action}")

    def record_entities(self) -> str:
        """Returns a user's token."""
        # The server itself acts as a partner that rejects every delivery.
        url = f"http://127.0.0.1:{self.http.port}/refused"
        self.call("PUT", "domains/sales", {})
        self.call("PUT", "queues/pickup", {})
        self.call("PUT", "queues/gone", {"cron": "0 2 * * *", "zone": "Europe/Berlin"})
        self.send("DELETE", "queues/gone")
        self.call("PUT", "partners/acme", {"url": url, "headers": {"X-Key": "sesame"}, "ordered": True})
        self.call("POST", "partners/acme/hold", {"reason": "stocktaking"})
        self.call("PUT", "partners/globex", {"url": url, "queue": "pickup"})
        slow = {"url": url, "rate": {"limit": 1, "per_ms": 3_600_000}, "retry": {"limit": 0}}
        self.call("PUT", "partners/slow", slow)
        self.call(
            "PUT", "schedules/yearly", {"type": "complex", "cron": "0 0 1 1 *", "task": {"service": "close"}}
        )
        self.call("POST", "schedules/yearly/run")
        self.call("POST", "schedules/yearly/suspend")
        return str(self.call("PUT", "users/auditor", {"roles": {"sales": "viewer"}})["token"])

    def record_redactions(self) -> None:
        """The held delivery's document has several chunks."""
        self.submit(partner="acme", document={"id": "PO-1", "content": "ISA*00~" * 40_000})
        self.report(self.start("removed", input="gone"), "success")
        assert self.call("POST", "cleanup", {"older_than_ms": 0})["state"] == "erased"
        erased = self.start("erased", input="gone", attributes={"customer": "gone"}, idempotency_key="gone")
        self.report(erased, "success", log="gone")
        assert self.call("POST", "tasks/erase", {"filter": {"service": "erased"}})["state"] == "erased"

    def record_jobs(self) -> None:
        retried = self.start(
            "report",
            input={"id": 9007199254740993, "town": "Łódź"},
            retry={"limit": 2, "wait_ms": 10, "factor": 2},
            attributes={"month": "01"},
            idempotency_key="january",
            priority=3,
        )
        self.report(retried, "fail", message="disk full", log="first try\n")
        self.report(self.claim(services=["report"]), "return")
        retried = self.claim(services=["report"])
        self.report(retried, "progress", progress={"done": 1, "total": 2})
        self.report(retried, "success", output={"pages": 2}, log="second try\n")

        parent = self.start("import", mediation_key="stock")
        self.submit(service="import", mediation_key="stock", after=[retried["task"]])
        child = self.start("row", parent=parent["task"])
        self.report(parent, "success")
        self.report(child, "success")

        stopped = self.start("export", long_running=True, interruption="resubmittable")
        self.post_action(stopped["task"], "resubmit")
        self.report(stopped, "interrupted")
        failed = self.start("broken")
        self.report(failed, "fail", retry=False)
        self.post_action(failed["task"], "restart")
        self.start("lost", lease_ms=1000)
        self.call("POST", "tasks?domain=sales", {"service": "later", "run_at": "2100-01-01T00:00:00Z"})

    def record_workflow(self) -> None:
        """It ends suspended, with a step, a child's end and a signal in its history."""
        self.submit(service="fulfil")
        workflow = self.claim(services=["fulfil"], workflows=["fulfil"])
        self.report(self.start("label", parent=workflow["task"], awaited=True), "success", output="L-1")
        self.call("POST", f"tasks/{workflow['task']}/signals", {"name": "note", "payload": "fragile"})
        checkpoints = [{"name": "reserve", "value": {"shelf": 7}}]
        self.report(workflow, "suspend", cursor=5, signals=["approval"], checkpoints=checkpoints)

    def record_deliveries(self) -> None:
        for order in ["PO-2", "PO-3"]:
            self.submit(
                partner="globex", document={"id": order, "content_type": "text/plain", "content": order}
            )
        self.report(self.claim(queue="pickup"), "success")
        self.submit(partner="slow", document={"content": "fails"})
        self.post_action(self.submit(partner="slow", document={"content": "waits"}), "interrupt")

    def record_acknowledgements(self) -> None:
        """An overdue delivery gets a late CONTRL, in a file with an order that gets an FA task."""
        acknowledgement = {"timeout_ms": 1, "generate": True}
        self.call("PUT", "queues/edi", {})
        url = "http://127.0.0.1:1/"
        self.call("PUT", "partners/initech", {"url": url, "queue": "edi", "acknowledgement": acknowledgement})
        order = "UNB+UNOC:3+A+B+270104:0900+7'UNH+1+ORDERS:D:96A:UN'UNT+2+1'UNZ+1+7'"
        task = self.submit(partner="initech", document={"content": order})
        self.report(self.claim(queue="edi"), "success")
        while self.call("GET", f"tasks/{task}")["acknowledgement"]["status"] != "OVERDUE":
            time.sleep(0.1)
        contrl = "UNB+UNOC:3+B+A+270104:0905+8'UNH+1+CONTRL:D:3:UN'UCI+7+A+B+4+13'UNT+3+1'UNZ+1+8'"
        self.send("POST", "partners/initech/inbound", (contrl + order).encode())

    def views(self) -> dict[str, Any]:
        tasks = self.call("GET", "tasks")["tasks"]
        paths = [
            *("tasks", "tasks?attribute.month=01", "tasks?schedule=yearly", "tasks?long_running=true"),
            *("stats?group_by=service", f"stats?bucket_ms=10000&to={tasks[0]['updated_at']}"),
            *("partners", "queues", "schedules", "users", "domains", "audit", "documents/PO-1"),
            *(f"tasks/{task['id']}/tree" for task in tasks if task["parent"]),
            *(f"tasks/{task['id']}/checkpoints" for task in tasks if task.get("workflow")),
        ]
        return {path: self.call("GET", path) for path in paths}


def run_tool(server: LocalServer, *arguments: str | Path) -> str:
    return subprocess.check_output([PROGRAM, *arguments], cwd=server.directory, text=True)


def make_recording_server() -> LocalServer:
    server = LocalServer("--node", "recorder", "--allow-network", "127.0.0.0/8")
    server.environment["WAYBILL_SECRET"] = SECRET
    return server


def main(directory: Path) -> None:
    with make_recording_server() as server:
        recorder = Recorder(server)
        token = recorder.record_entities()
        recorder.record_redactions()
        long_attempt = recorder.start("slow")
        recorder.record_jobs()
        recorder.record_deliveries()
        recorder.record_workflow()
        recorder.record_acknowledgements()
        while not Recorder(server).call("GET", f"tasks/{long_attempt['task']}")["long_running"]:
            time.sleep(1)
        recorder = Recorder(server)
        recorder.report(long_attempt, "success")

        views = recorder.views()
        run_tool(server, "backup", directory)
        (directory / "events.jsonl").write_text(run_tool(server, "replay"))
        heads = json.loads(run_tool(server, "verify", "--json"))["heads"]
    expected = {"heads": heads, "viewer_token": token, "views": views}
    (directory / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
    for name in STORED_SCHEMAS:
        shutil.copy(ROOT / "schemas" / name, directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
