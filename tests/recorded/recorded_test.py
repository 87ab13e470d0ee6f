"""Checks that journals of earlier versions open with the same contents. record.py creates each recording."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
from local_server import ROOT, LocalServer
from record import STORED_SCHEMAS, make_recording_server, run_tool
from task_load import Connection

RECORDINGS = sorted(journal.parent for journal in Path(__file__).parent.glob("*/journal.db"))
#: A chart counts each recording's restart as a submission.
RESTART_COUNT = 1


def drop_added_fields(actual: Any, recorded: Any) -> Any:
    """Returns `actual` without the fields that later versions have added."""
    if isinstance(actual, dict) and isinstance(recorded, dict) and recorded:
        return {
            name: drop_added_fields(value, recorded[name])
            for name, value in actual.items()
            if name in recorded
        }
    if isinstance(actual, list) and isinstance(recorded, list) and len(actual) == len(recorded):
        return [drop_added_fields(*pair) for pair in zip(actual, recorded, strict=True)]
    return actual


def check_recorded_views(api: Connection, views: dict[str, Any]) -> None:
    for path, view in views.items():
        actual = drop_added_fields(api.call("GET", path), view)
        if "series" in view:
            # A format 1 cleanup deleted buckets of tasks that it kept, so charts are compared with the tasks.
            points = actual.pop("series")[0]["points"]
            charted_count = sum(not task.get("inbound") for task in views["tasks"]["tasks"])
            assert sum(point["created"] for point in points) == charted_count + RESTART_COUNT
            assert sum(point["done"] for point in points) > 0
            del view["series"]
        assert actual == view, path


def parse_json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(params=RECORDINGS, ids=lambda directory: str(directory.name))
def recording(request: pytest.FixtureRequest) -> Path:
    return Path(request.param)


@pytest.fixture
def server(recording: Path) -> Iterator[LocalServer]:
    server = make_recording_server()
    (server.directory / "waybill-data").mkdir()
    shutil.copy(recording / "journal.db", server.directory / "waybill-data")
    with server:
        yield server


def test_recordings_cover_every_event_type() -> None:
    schema = re.sub(r"//.*", "", (ROOT / "schemas/event.fbs").read_text())
    types = re.findall(r"\w+", schema.split("enum EventType : ubyte {")[1].partition("}")[0])
    events = [
        event
        for directory in RECORDINGS
        for event in parse_json_lines((directory / "events.jsonl").read_text())
    ]
    assert {event["type"] for event in events} == set(types)


def test_recorded_journal_produces_same_events_and_views(recording: Path, server: LocalServer) -> None:
    expected = json.loads((recording / "expected.json").read_text())
    api = Connection(server)
    check_recorded_views(api, expected["views"])
    events = parse_json_lines((recording / "events.jsonl").read_text())
    assert drop_added_fields(parse_json_lines(run_tool(server, "replay")), events) == events
    assert "match the replay" in run_tool(server, "verify", *(f"--head={head}" for head in expected["heads"]))
    logged = api.call("GET", "tasks?attribute.month=01")["tasks"][0]["id"]
    assert api.send("GET", f"tasks/{logged}/log") == b"first try\nsecond try\n"

    api.headers["Authorization"] = f"Bearer {expected['viewer_token']}"
    assert [task["service"] for task in api.call("GET", "tasks")["tasks"]] == ["later"]


def test_recorded_journal_is_served_read_only_without_a_change(recording: Path) -> None:
    server = LocalServer("--read-only")
    backup = server.directory / "waybill-data"
    backup.mkdir()
    shutil.copy(recording / "journal.db", backup)
    server.environment["TMPDIR"] = str(server.directory)
    with server:
        api = Connection(server)
        check_recorded_views(api, json.loads((recording / "expected.json").read_text())["views"])
        assert {file.name: file.read_bytes() for file in backup.iterdir()} == {
            "journal.db": (recording / "journal.db").read_bytes()
        }


def test_recorded_changes_have_before_and_after(server: LocalServer) -> None:
    api = Connection(server)
    changes = {(change["verb"], change["name"]): change for change in api.call("GET", "audit")["changes"]}
    hold = changes["hold", "acme"]
    assert (hold["before"]["held"], hold["after"]["held"]) == (False, True)
    assert hold["before"] == changes["put", "acme"]["after"]
    assert hold["after"] == api.call("GET", "partners/acme")
    assert changes["suspend", "yearly"]["after"] == api.call("GET", "schedules/yearly")
    assert changes["put", "auditor"]["after"] == api.call("GET", "users/auditor")
    assert changes["put", "gone"]["before"] is changes["remove", "gone"]["after"] is None
    assert changes["remove", "gone"]["before"] == changes["put", "gone"]["after"]

    api.call("PUT", "partners/acme", {"url": "http://127.0.0.1:1/", "headers": {"X-Key": "another"}})
    change = api.call("GET", "audit?name=acme")["changes"][0]
    assert (change["before"], change["replaced_credentials"]) == (hold["after"], ["headers"])


def test_recorded_tasks_can_be_claimed_and_delivered(server: LocalServer) -> None:
    api = Connection(server)
    claim = {"worker": "w2", "services": ["import", "export", "broken", "close"], "max": 10}
    assert len(api.call("POST", "claims", claim)["attempts"]) == 4
    received = []

    class Partner(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            received.append((self.headers["X-Key"], self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Partner) as partner:
        api.call("PUT", "partners/acme", {"url": f"http://127.0.0.1:{partner.server_port}/"})
        api.call("POST", "partners/acme/release")
        partner.timeout = 60
        partner.handle_request()
    assert received == [("sesame", b"ISA*00~" * 40_000)]


def read_data_directory(server: LocalServer) -> bytes:
    return b"".join(file.read_bytes() for file in (server.directory / "waybill-data").iterdir())


def test_recorded_tasks_can_be_erased_and_removed_under_the_recorded_heads(
    recording: Path, server: LocalServer
) -> None:
    heads = [f"--head={head}" for head in json.loads((recording / "expected.json").read_text())["heads"]]
    api = Connection(server)
    # In format 1, the held delivery's frames are relocated.
    api.call("POST", "tasks/interrupt", {"filter": {"partner": "acme"}})
    erased = {
        "partner": ("acme", [b"ISA*00~", b"PO-1"]),
        "attribute.month": ("01", [b"january", b"second try"]),
    }
    for field, (value, markers) in erased.items():
        assert all(marker in read_data_directory(server) for marker in markers)
        assert api.call("POST", "tasks/erase", {"filter": {field: value}})["erased"] == 1
        assert not any(marker in read_data_directory(server) for marker in markers)
        assert "match the replay" in run_tool(server, "verify", *heads)
    assert api.call("POST", "cleanup", {"older_than_ms": 0})["changed"] > 5
    assert "match the replay" in run_tool(server, "verify", *heads)

    tasks = api.call("GET", "tasks")
    server.kill()
    for file in (server.directory / "waybill-data").glob("views.*"):
        file.unlink()
    server.start()
    assert Connection(server).call("GET", "tasks") == tasks


def get_conformity_errors(old_schema: Path, new_schema: Path) -> str:
    result = subprocess.run(["flatc", "--conform", old_schema, new_schema], capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


@pytest.mark.parametrize("name", STORED_SCHEMAS)
def test_schemas_are_backward_compatible(recording: Path, name: str) -> None:
    assert get_conformity_errors(recording / name, ROOT / "schemas" / name) == ""


@pytest.mark.parametrize(
    ("before", "after"),
    [("Created, Attempted,", "Attempted, Created,"), ("  seq: uint;", "  added: int; seq: uint;")],
)
def test_incompatible_schema_is_detected(before: str, after: str, tmp_path: Path) -> None:
    (tmp_path / "event.fbs").write_text((ROOT / "schemas/event.fbs").read_text().replace(before, after))
    assert "differ" in get_conformity_errors(RECORDINGS[0] / "event.fbs", tmp_path / "event.fbs")
