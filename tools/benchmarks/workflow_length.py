#!/usr/bin/env python3
"""Compares the time of a long workflow with that of one a tenth as long, in both clients.

Exits with 1 if a ratio exceeds 12.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from installed_clients import install_client_program
from local_server import LocalServer
from task_load import Connection

RATIO_MAX = 12
SHAPES = {"sequence": "steps in sequence", "gather": "steps in parallel", "sleep": "sleeps of 1 ms"}


def measure_seconds(connection: Connection, shape: str, step_count: int) -> float:
    """Measures from the submit until the workflow is DONE."""
    start_time = time.monotonic()
    task = connection.call("POST", "tasks", {"service": shape, "input": step_count})
    while (task := connection.call("GET", f"tasks/{task['id']}"))["status"] != "DONE":
        if task["status"] in ("FAILED", "ABORTED"):
            raise RuntimeError(f"the workflow is {task['status']}: {task['transport_message']}")
        time.sleep(max(0.002, (time.monotonic() - start_time) / 100))
    return time.monotonic() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int, nargs="?", default=10_000, help="in the long workflow")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the median of this many")
    arguments = parser.parse_args()
    step_counts = (arguments.steps // 10, arguments.steps)
    ratios = []
    for program in sorted(Path(__file__).resolve().parent.glob("workflow_length_program.*")):
        with tempfile.TemporaryDirectory() as project, LocalServer() as server:
            connection = Connection(server)
            worker = subprocess.Popen(install_client_program(program, Path(project)), env=server.environment)
            try:
                for shape, label in SHAPES.items():
                    # Warms up, which would otherwise favour the long workflow.
                    measure_seconds(connection, shape, step_counts[0])
                    rounds = [
                        [measure_seconds(connection, shape, count) for count in step_counts]
                        for _ in range(arguments.rounds)
                    ]
                    short, long = map(statistics.median, zip(*rounds, strict=True))
                    ratios.append(long / short)
                    times = f"{step_counts[0]} in {short:.3f} s, {step_counts[1]} in {long:.3f} s"
                    print(f"{program.suffix}  {label:20}{times}: {ratios[-1]:.1f} times", flush=True)
            finally:
                worker.terminate()
                worker.wait()
    sys.exit(max(ratios) > RATIO_MAX)


if __name__ == "__main__":
    main()
