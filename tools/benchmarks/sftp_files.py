#!/usr/bin/env python3
"""Measures small files per second to OpenSSH's sshd, each uploaded and renamed, with 1 and 4 sessions."""

import argparse
import tempfile
import time
from pathlib import Path

from local_server import LocalServer
from partner_servers import ALLOW_LOOPBACK, make_delivery_batch, serve_sftp_partner, wait_for_count
from task_load import Connection

FILE_BYTES = 2048


def measure(count: int, concurrency: int) -> None:
    with (
        tempfile.TemporaryDirectory() as inbox,
        serve_sftp_partner(Path(inbox)) as partner,
        LocalServer(*ALLOW_LOOPBACK) as server,
    ):
        api = Connection(server)
        api.call("PUT", "partners/bank", partner | {"concurrency": concurrency})
        batch = make_delivery_batch(["bank"] * count, FILE_BYTES)
        start_time = time.monotonic()
        api.send("POST", "tasks/batch", batch)
        wait_for_count(api, "DONE", count)
        seconds = time.monotonic() - start_time
        if [file.stat().st_size for file in Path(inbox).iterdir()] != [FILE_BYTES] * count:
            raise RuntimeError("the received files differ from the submitted ones")
        print(
            f"{count} files of {FILE_BYTES} bytes, concurrency {concurrency}: {count / seconds:.0f} a second"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, nargs="?", default=5000, help="at most 10,000")
    for concurrency in (1, 4):
        measure(parser.parse_args().files, concurrency)


if __name__ == "__main__":
    main()
