#!/usr/bin/env python3
"""Measures the cost of TLS handshakes: a burst to many HTTPS partners, and infrequent deliveries to them."""

import argparse
import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from local_server import LocalServer
from partner_servers import ALLOW_LOOPBACK, LatencyProbe, make_delivery_batch, run_nginx, wait_for_count
from task_load import Connection

# libcurl resolves every name under localhost to loopback. Distinct hosts do not share connections.
DOMAIN = "partners.localhost"
SUBMIT_BATCH_SIZE = 100
ROUND_INTERVAL_SECONDS = 4


@dataclass
class Workload:
    server: LocalServer
    api: Connection
    partners: list[str]
    access_log: Path

    def submit_round(self) -> None:
        """Submits one delivery for each partner."""
        for offset in range(0, len(self.partners), SUBMIT_BATCH_SIZE):
            batch = make_delivery_batch(self.partners[offset : offset + SUBMIT_BATCH_SIZE])
            self.api.send("POST", "tasks/batch", batch)

    def read_requests(self) -> list[str]:
        """Returns the connection number of each request, followed by `r` if its session was resumed."""
        return self.access_log.read_text().splitlines()

    def describe_connections(self) -> str:
        connections = set(self.read_requests())
        resumed_count = sum(connection.endswith("r") for connection in connections)
        return f"{len(connections)} connections, {resumed_count} of them resumed"


def create_certificate(directory: Path) -> Path:
    names = f"subjectAltName=DNS:*.{DOMAIN},IP:127.0.0.1"
    command = (
        f"openssl req -x509 -noenc -newkey rsa:2048 -subj /CN=p -addext {names} -out p.pem -keyout p.key"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory / "p.pem"


@contextlib.contextmanager
def start_workload(partner_count: int, certificate: Path | None, directives: str = "") -> Iterator[Workload]:
    """The partners use plain HTTP if `certificate` is None. `directives` are for nginx."""
    with LocalServer(*ALLOW_LOOPBACK) as server:
        access_log = server.directory / "access.log"
        directives += f"access_log {access_log} tls;"
        if certificate:
            directives += f"""
                ssl_protocols TLSv1.3; ssl_certificate {certificate};
                ssl_certificate_key {certificate.with_suffix(".key")};"""
        with run_nginx("ssl" if certificate else "", directives) as port:
            api, partners = Connection(server), [f"p{index}" for index in range(partner_count)]
            scheme, tls = ("https", {"ca": certificate.read_text()}) if certificate else ("http", None)
            for name in partners:
                api.call(
                    "PUT", f"partners/{name}", {"url": f"{scheme}://{name}.{DOMAIN}:{port}/", "tls": tls}
                )
            yield Workload(server, api, partners, access_log)


def measure_burst(workload: Workload, round_count: int, probe_certificate: Path | None) -> None:
    probe = LatencyProbe(workload.server, probe_certificate)
    with probe.measure(f"idle, probed over {'HTTPS' if probe_certificate else 'HTTP'}"):
        time.sleep(1)
    delivery_count = round_count * len(workload.partners)
    with probe.measure(f"burst of {delivery_count}"):
        for _ in range(round_count):
            workload.submit_round()
        while len(workload.read_requests()) < delivery_count:
            wait_for_count(workload.api, "DONE", 0)  # Raises if a delivery has failed.
            time.sleep(0.1)
    print(f"  {workload.describe_connections()}")


def measure_infrequent_deliveries(label: str, workload: Workload, round_count: int) -> None:
    """The CPU time excludes the first round, in which every partner needs a full handshake."""
    partner_count = len(workload.partners)
    workload.submit_round()
    wait_for_count(workload.api, "DONE", partner_count)
    cpu_seconds = workload.server.get_cpu_seconds()
    for round_number in range(2, round_count + 1):
        time.sleep(ROUND_INTERVAL_SECONDS)
        workload.submit_round()
        wait_for_count(workload.api, "DONE", round_number * partner_count)
    cpu_seconds = workload.server.get_cpu_seconds() - cpu_seconds
    print(
        f"{label}, a delivery every {ROUND_INTERVAL_SECONDS} s: "
        f"{cpu_seconds / (round_count - 1) / partner_count * 1e6:.0f} µs of the server's CPU each, "
        f"{workload.describe_connections()}, {workload.server.get_resident_bytes() / 1e6:.0f} MB resident"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", choices=("burst", "infrequent"), help="default: both")
    parser.add_argument("--partners", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5, help="deliveries for each partner; at least 2")
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    with tempfile.TemporaryDirectory() as directory:
        certificate = create_certificate(Path(directory))
        if arguments.scenario != "infrequent":
            for probe_certificate in (None, certificate):
                with start_workload(arguments.partners, certificate) as workload:
                    measure_burst(workload, arguments.rounds, probe_certificate)
        if arguments.scenario != "burst":
            for label, partner_certificate, directives in (
                ("HTTP", None, ""),
                ("HTTPS", certificate, ""),
                ("HTTPS, closed by the partner after 1 s", certificate, "keepalive_timeout 1s;"),
            ):
                with start_workload(arguments.partners, partner_certificate, directives) as workload:
                    measure_infrequent_deliveries(label, workload, arguments.rounds)


if __name__ == "__main__":
    main()
