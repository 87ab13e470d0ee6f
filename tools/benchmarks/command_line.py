#!/usr/bin/env python3
"""Times `submit --file`, commands run by the server and by `waybill work`, and CLI startup."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from local_server import PROGRAM, LocalServer

CONCURRENCY = 4
CONFIGURATION = f"""
[services.configured]
command = ["cat"]
concurrency = {CONCURRENCY}
"""


def run_cli(server: LocalServer, *arguments: str) -> str:
    return subprocess.check_output([PROGRAM, *arguments], env=server.environment, text=True)


def submit_file(server: LocalServer, service: str, tasks: int, *options: str) -> float:
    """Returns the seconds that the command took."""
    file = server.directory / "tasks.jsonl"
    with file.open("w") as lines:
        for index in range(tasks):
            print(json.dumps({"service": service, "input": f"{index:0254}"}), file=lines)
    start_time = time.monotonic()
    ids = run_cli(server, "submit", "--file", str(file), *options).split()
    seconds = time.monotonic() - start_time
    if len(set(ids)) != tasks:
        raise RuntimeError(f"{tasks} lines created {len(set(ids))} tasks")
    return seconds


def run_commands(server: LocalServer, service: str, tasks: int) -> float:
    """Returns the seconds from the submit until all are DONE."""
    seconds = submit_file(server, service, tasks)
    start_time = time.monotonic()
    while True:
        counts = json.loads(run_cli(server, "tasks", "--service", service, "--count", "--json"))["status"]
        if counts.get("DONE") == tasks:
            return seconds + time.monotonic() - start_time
        if counts.keys() - {"NEW", "RUNNING", "DONE"}:
            raise RuntimeError(f"some commands did not succeed: {counts}")
        time.sleep(0.2)


def time_commands(server: LocalServer, tasks: int) -> None:
    print(f"commands, by the server:  {tasks / run_commands(server, 'configured', tasks):,.0f} tasks/s")
    command = [str(PROGRAM), "work", "remote", "--concurrency", str(CONCURRENCY), "--", "cat"]
    with subprocess.Popen(command, env=server.environment) as worker:
        try:
            print(f"commands, by a worker:    {tasks / run_commands(server, 'remote', tasks):,.0f} tasks/s")
        finally:
            worker.kill()


def time_startup(server: LocalServer) -> None:
    task = run_cli(server, "submit", "waiting").strip()
    for arguments in (["--version"], ["show", task], ["submit", "waiting"]):
        seconds = []
        for _ in range(51):
            start_time = time.monotonic()
            run_cli(server, *arguments)
            seconds.append(time.monotonic() - start_time)
        label = f"waybill {arguments[0]}:"
        print(f"{label:25} {median(seconds) * 1000:.1f} ms, the median of {len(seconds)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=500_000, help="1/50 as many run as commands")
    tasks = parser.parse_args().tasks
    with tempfile.TemporaryDirectory() as directory:
        configuration = Path(directory, "waybill.toml")
        configuration.write_text(CONFIGURATION)
        with LocalServer("--config", str(configuration)) as server:
            time_startup(server)
            time_commands(server, tasks // 50)
            for label, options in (("submit --file:", []), ("submit --file --key:", ["--key", "import"])):
                print(f"{label:25} {tasks / submit_file(server, 'waiting', tasks, *options):,.0f} tasks/s")


if __name__ == "__main__":
    main()
