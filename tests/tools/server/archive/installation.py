"""A server with an archive, on the journal that WAYBILL_TEST_JOURNAL selects."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import os
import secrets
import shutil
import subprocess
import time
from compression import zstd
from pathlib import Path

from confluent_kafka.admin import AdminClient
from local_server import PROGRAM, ROOT, LocalServer
from task_load import Connection

IS_KAFKA = os.environ.get("WAYBILL_TEST_JOURNAL") == "kafka"
BROKERS = os.environ.get("WAYBILL_TEST_KAFKA", "127.0.0.1:9092")
TIMEOUT_SECONDS = 120
#: record_sample.py writes it.
SAMPLE = Path(__file__).parent / "samples/format-1"


def wait_until(condition, interval_seconds=0.02):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval_seconds)


def run_waybill(*arguments, directory=None):
    return subprocess.run(
        [PROGRAM, *arguments], cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def find_files_with(directory, marker):
    """Also searches the decompressed content of archive files."""
    return [
        path.name
        for path in directory.rglob("*")
        if path.is_file()
        for content in [path.read_bytes()]
        if marker.encode() in content + (zstd.decompress(content) if path.suffix == ".zst" else b"")
    ]


def overwrite_file(path, content):
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def flip_byte(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset:][1:]


class Installation(LocalServer):
    def __init__(self, is_kafka=IS_KAFKA, kafka_shard_count=1):
        super().__init__("--config", "waybill.toml", "--node", "first", "--allow-network", "127.0.0.0/8")
        self.archive = self.directory / "archive"
        self.topic_prefix = f"archive-{secrets.token_hex(6)}" if is_kafka else None
        kafka = f'brokers = "{BROKERS}"\ntopic_prefix = "{self.topic_prefix}"\nshards = {kafka_shard_count}\n'
        journal = kafka if is_kafka else ""
        (self.directory / "journal.toml").write_text(journal)
        (self.directory / "waybill.toml").write_text(f'archive_directory = "archive"\n{journal}')

    @classmethod
    def from_format_1_recording(cls):
        server = cls(is_kafka=False)
        server.environment["WAYBILL_SECRET"] = "the-secret-of-the-recorded-journal"
        (server.directory / "waybill-data").mkdir()
        shutil.copy(ROOT / "tests/recorded/0.1.0/journal.db", server.directory / "waybill-data")
        return server

    def make_second_node(self, *arguments):
        config = str(self.directory / "waybill.toml")
        node = LocalServer("--config", config, "--node", "second", *arguments)
        node.token = self.token
        node.environment = self.environment
        return node

    def __exit__(self, *details):
        super().__exit__(*details)
        if self.topic_prefix:
            admin = AdminClient({"bootstrap.servers": BROKERS})
            topics = [name for name in admin.list_topics().topics if name.startswith(self.topic_prefix)]
            for deletion in admin.delete_topics(topics).values():
                deletion.result()

    def call(self, method, path, body=None):
        return Connection(self).call(method, path, body)

    def run_tool(self, *arguments, config="waybill.toml"):
        return run_waybill(*arguments, "--config", config, directory=self.directory)

    def read_tool_output(self, *arguments, config="waybill.toml"):
        result = self.run_tool(*arguments, config=config)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def verify(self, *arguments):
        return json.loads(self.read_tool_output("verify", "--json", *arguments))

    def replay(self, *arguments):
        return parse_json_lines(self.read_tool_output("replay", *arguments))

    def report(self, service, status, domain="default", **fields):
        claim = {"worker": "w", "services": [service], "max": 1000, "wait_ms": 30_000}
        attempts = self.call("POST", f"claims?domain={domain}", claim)["attempts"]
        reports = [
            {"task": each["task"], "token": each["token"], "status": status, **fields} for each in attempts
        ]
        self.call("POST", f"reports?domain={domain}", {"reports": reports})

    def run_job(self, marker, domain="default", status="success", **task):
        """Puts `marker` in the input, output, log, message, key and an attribute."""
        task = {"service": "report", "input": f"in-{marker}", "idempotency_key": f"key-{marker}", **task}
        task.setdefault("attributes", {"customer": marker})
        task_id = self.call("POST", f"tasks?domain={domain}", task)["id"]
        outcome = {
            "output": f"out-{marker}",
            "log": f"log-{marker}\n",
            "message": f"note-{marker}",
            "retry": False,
        }
        self.report(task["service"], status, domain, **outcome)
        return task_id

    def deliver(self, partner, document, status="DONE", **task):
        task_id = self.call("POST", "tasks", {"partner": partner, "document": document, **task})["id"]
        self.wait_for_status(task_id, status)
        return task_id

    def wait_for_status(self, task_id, status):
        wait_until(lambda: self.call("GET", f"tasks/{task_id}")["status"] == status)

    def clean_up(self, domain="default", **fields):
        return self.call("POST", f"cleanup?domain={domain}", {"older_than_ms": 0, **fields})

    def erase(self, task_filter, **fields):
        result = self.call("POST", "tasks/erase", {"filter": task_filter, **fields})
        return result["matched"], result["erased"]

    def export(self, *arguments):
        bundle = self.directory / f"bundle-{secrets.token_hex(4)}"
        self.read_tool_output("export", bundle, *arguments)
        return bundle

    def list_archive_files(self):
        return sorted(self.archive.iterdir())
