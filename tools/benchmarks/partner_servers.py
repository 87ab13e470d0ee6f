"""Runs Debian's nginx and sshd as partners on free loopback ports, and measures deliveries."""

import base64
import contextlib
import getpass
import json
import os
import resource
import socket
import ssl
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from local_server import LocalServer
from task_load import Connection

ALLOW_LOOPBACK = ("--allow-network", "127.0.0.1/32")
SECRET = "whsec_" + base64.b64encode(os.urandom(32)).decode()


@contextlib.contextmanager
def run_daemon(command: list[str], directory: Path, configuration: str) -> Iterator[int]:
    """Yields the port, which replaces PORT in `configuration`."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        (directory / "conf").write_text(configuration.replace("PORT", str(port)))
        with subprocess.Popen([*command, directory / "conf"]) as process:
            try:
                while not is_listening(port):
                    if process.poll() is not None:
                        raise RuntimeError(f"{command[0]} did not start")
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_nginx(listen_options: str = "", directives: str = "") -> Iterator[int]:
    """Yields the port of a server that responds with 204. `directives` go into its `server` block."""
    with tempfile.TemporaryDirectory() as directory:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        configuration = f"""
            daemon off; master_process off; pid pid; events {{ worker_connections 16384; }}
            http {{
              access_log off; keepalive_requests 100000000; client_max_body_size 0;
              {" ".join(f"{kind}_temp_path tmp;" for kind in kinds)}
              log_format tls "$connection $ssl_session_reused";
              server {{ listen 127.0.0.1:PORT backlog=16384 {listen_options}; {directives} return 204; }}
            }}"""
        file_limit = min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        command = [
            "prlimit",
            f"--nofile={file_limit}:",
            "/usr/sbin/nginx",
            "-e",
            "stderr",
            "-p",
            directory,
            "-c",
        ]
        with run_daemon(command, Path(directory), configuration) as port:
            yield port


@contextlib.contextmanager
def serve_nginx_partner() -> Iterator[dict[str, Any]]:
    """Yields the settings of a partner that responds with 204 to signed deliveries."""
    with run_nginx() as port:
        yield {"url": f"http://127.0.0.1:{port}/", "secret": SECRET}


@contextlib.contextmanager
def serve_sftp_partner(inbox: Path, command: str = "internal-sftp") -> Iterator[dict[str, Any]]:
    """Yields the settings of a partner whose files arrive in `inbox`. `command` serves each session."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", directory / key], check=True)
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        configuration = f"""
            ListenAddress 127.0.0.1:PORT
            HostKey {directory}/host
            AuthorizedKeysFile {directory}/user.pub
            AuthenticationMethods publickey
            PidFile none
            LogLevel QUIET
            StrictModes no
            DisableForwarding yes
            # So that the shell of `command` runs no startup file.
            SetEnv HOME={directory}
            Subsystem sftp internal-sftp
            ForceCommand {command}"""
        private_key = (directory / "user").read_text()
        with run_daemon(["/usr/sbin/sshd", "-De", "-f"], directory, configuration) as port:
            yield {
                "url": f"sftp://127.0.0.1:{port}{inbox}",
                "host_key": (directory / "host.pub").read_text(),
                "auth": {"type": "ssh_key", "username": getpass.getuser(), "private_key": private_key},
            }


def make_delivery_batch(partners: list[str], size: int = 256) -> bytes:
    """Returns a batch with one delivery for each name in `partners`."""
    tasks = [{"partner": name, "document": {"content": "x" * size}} for name in partners]
    return json.dumps({"tasks": tasks}).encode()


def wait_for_count(api: Connection, status: str, count: int, partner: str = "") -> None:
    while True:
        counts = api.call("GET", f"stats?partner={partner}" if partner else "stats")["status"]
        if counts.get("FAILED"):
            raise RuntimeError(api.call("GET", "tasks?status=FAILED")["tasks"][0]["transport_message"])
        if counts.get(status, 0) >= count:
            return
        time.sleep(0.05)


class LatencyProbe:
    """A partner that, within `measure`, receives sequential deliveries and records the latency of each."""

    def __init__(self, server: LocalServer, certificate: Path | None = None) -> None:
        """With `certificate`, whose key has the suffix .key, each delivery needs a TLS handshake."""
        self._api = Connection(server)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        scheme = "https" if certificate else "http"
        self._name = f"other-{scheme}"
        settings: dict[str, Any] = {"url": f"{scheme}://127.0.0.1:{self._listener.getsockname()[1]}/"}
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self._listener = context.wrap_socket(self._listener, server_side=True)
            settings["tls"] = {"ca": certificate.read_text()}
        self._api.call("PUT", f"partners/{self._name}", settings)

    def _deliver(self) -> None:
        while not self._stop_requested.wait(0.005):
            start_time = time.monotonic()
            self._api.call("POST", "tasks", {"partner": self._name, "document": {"content": "the end"}})
            with self._listener.accept()[0] as connection:
                while (chunk := connection.recv(4096)) and not chunk.endswith(b"the end"):
                    pass
                self._latencies_ms.append((time.monotonic() - start_time) * 1000)
                connection.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")

    @contextlib.contextmanager
    def measure(self, phase: str) -> Iterator[None]:
        self._latencies_ms: list[float] = []
        self._stop_requested = threading.Event()
        thread = threading.Thread(target=self._deliver, daemon=True)
        start_time = time.monotonic()
        thread.start()
        yield
        seconds = time.monotonic() - start_time
        self._stop_requested.set()
        thread.join()
        latencies = sorted(self._latencies_ms)
        print(
            f"{phase}: {seconds:.1f} s. Another partner's {len(latencies)} deliveries meanwhile: "
            f"p50 {statistics.median(latencies):.1f} ms, p99 {latencies[len(latencies) * 99 // 100]:.1f} ms, "
            f"at most {latencies[-1]:.1f} ms"
        )
