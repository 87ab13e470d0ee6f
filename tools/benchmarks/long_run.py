#!/usr/bin/env python3
"""Measures an idle server's CPU and memory, then its throughput and memory under sustained full load."""

import argparse
import json
import subprocess
import time

from local_server import PROGRAM, LocalServer
from task_load import Connection

IDLE_SECONDS = 10
ROUND_SECONDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600, help="a minute stores about 5 GB")
    seconds = parser.parse_args().seconds

    with LocalServer() as server:
        before = server.get_cpu_seconds()
        time.sleep(IDLE_SECONDS)
        cpu_fraction = (server.get_cpu_seconds() - before) / IDLE_SECONDS
        print(f"idle: {cpu_fraction:.1%} of a core, {server.get_resident_bytes() >> 20} MiB")

        bench = [str(PROGRAM), "bench", "bulk", "--server", server.url, "--json"]
        bench += ["--duration", f"{ROUND_SECONDS}s"]
        for _ in range(seconds // ROUND_SECONDS):
            rate = json.loads(subprocess.check_output(bench, env=server.environment))["tasks_per_s"]
            done = Connection(server).call("GET", "stats")["status"]["DONE"]
            print(f"{done:>11,} done {rate:>9,}/s {server.get_resident_bytes() >> 20:>5} MiB", flush=True)


if __name__ == "__main__":
    main()
