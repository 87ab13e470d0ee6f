#!/usr/bin/env python3
"""Times the Python and the TypeScript client, each freshly installed, against a dedicated server."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from installed_clients import install_client_program
from local_server import LocalServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tasks", type=int, nargs="?", default=100_000, help="1/50 as many are sent one at a time"
    )
    task_count = parser.parse_args().tasks
    for program in sorted(Path(__file__).resolve().parent.glob("client_speed_program.*")):
        with tempfile.TemporaryDirectory() as project, LocalServer() as server:
            command = install_client_program(program, Path(project))
            subprocess.run(
                [*command, str(task_count), str(task_count // 50)], env=server.environment, check=True
            )


if __name__ == "__main__":
    main()
