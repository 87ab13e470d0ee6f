"""Compares the charts with the journal's events over crashes, a cleanup and several days of history."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import os
import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from urllib.parse import urlencode

from installation import Installation, wait_until
from task_load import Connection

DAY_SECONDS = 86_400
DOWNTIME_SECONDS = 150
SERVICES = ["report", "export"]
FINAL_STATUSES = ["DONE", "FAILED", "STOPPED", "ABORTED"]
OUTCOME_TYPES = ["Succeeded", "Failed", "Aborted", "Interrupted", "Returned"]


class ShiftedServer(Installation):
    """Its wall clock is `offset_seconds` ahead. The service `slow` runs until it is killed."""

    def __init__(self, offset_seconds):
        super().__init__()
        self.offset_seconds = offset_seconds
        with (self.directory / "waybill.toml").open("a") as config:
            config.write('[services.slow]\ncommand = ["sh", "-c", "sleep 1; echo running >&2; sleep 600"]\n')
        # LD_PRELOAD cannot hold a path with a space.
        (self.directory / "clock.so").symlink_to(os.environ["WAYBILL_SHIFTED_CLOCK"])
        self.environment["LD_PRELOAD"] = "./clock.so"

    def start(self):
        self.environment["CLOCK_OFFSET_SECONDS"] = str(self.offset_seconds)
        super().start()

    def crash_for(self, seconds):
        self.kill()
        self.offset_seconds += seconds
        self.start()

    def start_slow_job(self, **fields):
        task = self.call("POST", "tasks", {"service": "slow", **fields})["id"]
        wait_until(lambda: b"running" in self.read_log(task))
        return task

    def read_log(self, task):
        return Connection(self).send("GET", f"tasks/{task}/log")


def parse_ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def compute_expected_points(events, bucket_starts, bucket_ms):
    """Follows the definitions in openapi.yaml, from nothing but the events."""
    sums, backlog_changes, due_times, running = defaultdict(Counter), [], {}, set()
    for event in events:
        task, kind, at = event["task"], event["type"], parse_ms(event["at"])
        point = sums[at - at % bucket_ms]
        if kind in ("Created", "Restarted"):
            point.update(["created", "submitted" if kind == "Created" else "restarted"])
            backlog_changes.append((at, 1))
        elif kind == "Attempted":
            point.update(attempts=1, wait_ms=max(0, at - due_times[task]))
            running.add(task)
        elif kind in OUTCOME_TYPES and task in running:
            point.update(
                outcomes=1, failures=int(kind in ("Failed", "Aborted")), run_ms=event["transport_time_ms"]
            )
            running.remove(task)
        if event["status"] in FINAL_STATUSES and kind != "Erased":
            point[event["status"].lower()] += 1
            backlog_changes.append((at, -1))
        due_times[task] = max(at, parse_ms(event["next_attempt_at"]) if event.get("next_attempt_at") else 0)
    for start in bucket_starts:
        sums[start]["backlog"] = sum(change for at, change in backlog_changes if at < start + bucket_ms)
    return [+sums[start] for start in bucket_starts]


def check_charts(server):
    """Returns the totals of the longest chart."""
    events = server.replay()
    removed = {event["task"] for event in events if event["type"] == "Removed"}
    events = [event for event in events if event["task"] not in removed]
    now = time.time() + server.offset_seconds
    # The bucket sizes use each stored resolution.
    for bucket_ms, span_seconds in [
        (10_000, 600),
        (60_000, 36_000),
        (720_000, 7 * DAY_SECONDS),
        (DAY_SECONDS * 1000, 7 * DAY_SECONDS),
    ]:
        query = {"bucket_ms": bucket_ms, "from": datetime.fromtimestamp(now - span_seconds, UTC).isoformat()}
        by_service = server.call("GET", f"stats?{urlencode(query)}&group_by=service")["series"]
        (filtered,) = server.call("GET", f"stats?{urlencode(query)}&service=export")["series"]
        (total,) = server.call("GET", f"stats?{urlencode(query)}")["series"]
        assert by_service
        for series in [*by_service, filtered | {"key": "export"}, total]:
            starts = [parse_ms(point.pop("at")) for point in series["points"]]
            matching = [event for event in events if series["key"] in (None, event["service"])]
            actual = [
                Counter({name: value for name, value in point.items() if value}) for point in series["points"]
            ]
            assert actual == compute_expected_points(matching, starts, bucket_ms), (bucket_ms, series["key"])
    return sum(actual, Counter())


def run_workload(server, generator):
    for service in SERVICES:
        tasks = [{"service": service, "retry": {"limit": 1, "wait_ms": 0}} for _ in range(20)]
        ids = server.call("POST", "tasks/batch", {"tasks": tasks})["ids"]
        server.call("POST", f"tasks/{ids[0]}/interrupt", {})
        for _ in range(2):
            attempts = server.call("POST", "claims", {"worker": "w", "services": [service], "max": 10})[
                "attempts"
            ]
            reports = [
                {
                    "task": each["task"],
                    "token": each["token"],
                    "status": generator.choice(["success", "fail", "fail", "return"]),
                    "transport_time_ms": generator.randrange(5000),
                }
                for each in attempts
            ]
            server.call("POST", "reports", {"reports": reports})
    server.call("POST", "tasks/restart", {"filter": {"service": "report", "status": ["FAILED", "STOPPED"]}})


def test_charts_agree_with_the_journal():
    generator = random.Random(22)
    with ShiftedServer(-5 * DAY_SECONDS) as server:
        for _ in range(2):
            server.start_slow_job()
            run_workload(server, generator)
            server.crash_for(2 * DAY_SECONDS + 7_000)
        run_workload(server, generator)
        totals = check_charts(server)
        assert (totals["submitted"], totals["aborted"]) == (3 * 40 + 2, 2)
        assert min(totals["restarted"], totals["failed"], totals["done"]) > 0
        assert totals["wait_ms"] > DAY_SECONDS * 1000

        server.erase({"service": "export", "status": "DONE"})
        removed_count = server.clean_up(older_than_ms=3 * DAY_SECONDS * 1000)["changed"]
        assert 0 < removed_count < totals["submitted"]
        totals = check_charts(server)
        assert totals["submitted"] == 3 * 40 + 2 - removed_count

        server.kill()
        for path in (server.directory / "waybill-data").glob("views*"):
            path.unlink()
        server.start()
        assert check_charts(server) == totals


def test_downtime_is_not_run_time():
    with ShiftedServer(-DAY_SECONDS) as server:
        start_time = time.monotonic()
        # The downtime exceeds both the timeout and the threshold for long-running tasks.
        task = server.start_slow_job(timeout_ms=100_000)
        remote = server.call("POST", "tasks", {"service": "remote"})["id"]
        server.call("POST", "claims", {"worker": "w", "services": ["remote"], "lease_ms": 2_000})
        server.crash_for(DOWNTIME_SECONDS)
        uptime_ms = (time.monotonic() - start_time) * 1000
        for each in (task, remote):
            server.wait_for_status(each, "ABORTED")

        aborted = server.call("GET", f"tasks/{task}")
        (attempt,) = server.call("GET", f"tasks/{task}/attempts")["attempts"]
        assert parse_ms(attempt["ended_at"]) - parse_ms(attempt["started_at"]) >= DOWNTIME_SECONDS * 1000
        assert 1_000 <= aborted["transport_time_ms"] == attempt["transport_time_ms"] <= uptime_ms
        assert not aborted["long_running"]
        assert server.call("GET", f"tasks/{remote}")["transport_time_ms"] == 0
        points = server.call("GET", "stats?bucket_ms=60000")["series"][0]["points"]
        assert sum(point["run_ms"] for point in points) == aborted["transport_time_ms"]
