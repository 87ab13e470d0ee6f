#!/usr/bin/env python3
"""Measures the time and memory to store one large document and deliver it over HTTP and SFTP."""

import argparse
import filecmp
import os
import re
import subprocess
import tempfile
from pathlib import Path

from local_server import PROGRAM, LocalServer
from partner_servers import (
    ALLOW_LOOPBACK,
    LatencyProbe,
    serve_nginx_partner,
    serve_sftp_partner,
    wait_for_count,
)
from task_load import Connection


def get_peak_bytes(server: LocalServer) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mib", type=int, nargs="?", default=256)
    parser.add_argument("serve", nargs=argparse.REMAINDER, help="arguments for waybill serve")
    arguments = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as inbox,
        serve_nginx_partner() as web,
        serve_sftp_partner(Path(inbox)) as sftp,
        LocalServer(*ALLOW_LOOPBACK, *arguments.serve) as server,
    ):
        file = server.directory / "large"
        with file.open("wb") as out:
            out.writelines(os.urandom(1 << 20) for _ in range(arguments.mib))
        api, probe = Connection(server), LatencyProbe(server)
        for name, partner in (("http", web), ("sftp", sftp)):
            api.call("PUT", f"partners/{name}", partner | {"timeout_ms": 120_000})
            api.call("POST", f"partners/{name}/hold")
        before = server.get_resident_bytes()

        with probe.measure(f"{arguments.mib} MiB stored"):
            command = [str(PROGRAM), "deliver", "http", str(file), "--also", "sftp"]
            subprocess.run(command, env=server.environment, stdout=subprocess.DEVNULL, check=True)
        for name in ("http", "sftp"):
            with probe.measure(f"sent over {name}"):
                api.call("POST", f"partners/{name}/release")
                wait_for_count(api, "DONE", 1, name)
        if not filecmp.cmp(file, Path(inbox) / file.name, shallow=False):
            raise RuntimeError("the received file differs from the submitted one")
        print(f"the server's memory grew by {(get_peak_bytes(server) - before) / 2**20:.0f} MiB at its peak")


if __name__ == "__main__":
    main()
