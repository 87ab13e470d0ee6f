"""`waybill watch` resumes from a cursor file."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import subprocess

import pytest
from installation import TIMEOUT_SECONDS, Installation, parse_json_lines, wait_until
from local_server import PROGRAM


@pytest.fixture
def server():
    with Installation() as server:
        yield server


def run_watch(server, *arguments, stdout=subprocess.PIPE):
    command = [PROGRAM, "watch", "--cursor-file", server.directory / "cursor", *arguments]
    return subprocess.run(
        command,
        env=server.environment,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def watch_tasks(server, count, *arguments):
    result = run_watch(server, "--json", "--limit", str(count), *arguments)
    return [event["task"] for event in parse_json_lines(result.stdout)]


def submit_jobs(server, count):
    return server.call("POST", "tasks/batch", {"tasks": [{"service": "idle"}] * count})["ids"]


def test_watch_resumes_after_a_kill_a_limit_and_a_server_restart(server):
    submit_jobs(server, 1)
    cursor = server.directory / "cursor"
    with subprocess.Popen([PROGRAM, "watch", "--cursor-file", cursor], env=server.environment) as watch:
        try:
            wait_until(cursor.exists)
        finally:
            watch.kill()
    ids = submit_jobs(server, 5)
    assert watch_tasks(server, 2) == ids[:2]
    server.kill()
    server.start()
    assert watch_tasks(server, 3, "--since", "1d") == ids[2:]


def test_cursor_does_not_pass_output_that_was_not_written(server):
    ids = submit_jobs(server, 3)
    assert watch_tasks(server, 1, "--since", "1d") == ids[:1]
    with open("/dev/full", "w") as full_disk:
        assert run_watch(server, "--limit", "2", stdout=full_disk).returncode != 0
    assert watch_tasks(server, 2) == ids[1:]


@pytest.mark.parametrize("content", ["", "notes\n"])
def test_file_without_a_cursor_is_rejected_and_kept(server, content):
    (server.directory / "cursor").write_text(content)
    result = run_watch(server)
    assert (result.returncode, "holds no cursor" in result.stderr) == (1, True)
    assert (server.directory / "cursor").read_text() == content


def test_watch_prints_changes(server):
    server.call("PUT", "partners/acme", {"url": server.url})
    server.call("POST", "partners/acme/hold", {"reason": "maintenance"})
    lines = run_watch(server, "--changes", "--since", "1d", "--limit", "2").stdout.splitlines()
    assert [line.split()[1:] for line in lines] == [
        ["partner", "acme", "put"],
        ["partner", "acme", "hold", "maintenance"],
    ]
