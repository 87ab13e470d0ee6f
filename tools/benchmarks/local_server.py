"""Runs `waybill serve` in an empty directory, on a free loopback port. WAYBILL_BIN sets the executable."""

import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("WAYBILL_BIN", ROOT / "build/waybill")).resolve()


def read_cpu_seconds(proc_directory: Path) -> float:
    user, system = (proc_directory / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class LocalServer:
    """`with LocalServer() as server:` starts the server. `arguments` are passed to `serve`."""

    def __init__(self, *arguments: str, token: str | None = None) -> None:
        self._arguments = arguments
        self._directory = tempfile.TemporaryDirectory(prefix="waybill-")
        self.directory = Path(self._directory.name)
        # Keeping this socket bound reserves the port, even across a restart.
        self._reservation = socket.socket()
        self._reservation.bind(("127.0.0.1", 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = token or secrets.token_hex(24)
        #: The environment for a client of this server.
        self.environment = {
            name: text for name, text in os.environ.items() if not name.startswith("WAYBILL_")
        }
        self.environment.update(WAYBILL_URL=self.url, WAYBILL_TOKEN=self.token, WAYBILL_SECRET=self.token)

    def start(self) -> None:
        """Blocks until the server is ready."""
        command = [str(PROGRAM), "serve", "--listen", f"127.0.0.1:{self.port}", *self._arguments]
        log = self.directory / "server.log"
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                command, cwd=self.directory, env=self.environment, stdout=subprocess.PIPE, stderr=errors
            )
        assert self.process.stdout
        if not any(b"is ready" in line for line in self.process.stdout):
            raise RuntimeError(f"the server did not start:\n{log.read_text()}")

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    def stop(self) -> None:
        """Sends SIGTERM, and blocks until the server has drained and exited."""
        with self.process:
            self.process.terminate()
        if self.process.returncode:
            raise RuntimeError(f"the server exited with status {self.process.returncode}")

    def get_cpu_seconds(self) -> float:
        return read_cpu_seconds(Path(f"/proc/{self.process.pid}"))

    def get_thread_cpu_seconds(self) -> dict[str, float]:
        """By thread name and id."""
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return {
            f"{(path / 'comm').read_text().strip()}/{path.name}": read_cpu_seconds(path) for path in threads
        }

    def get_resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def get_peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def __enter__(self) -> LocalServer:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._reservation.close()
        self._directory.cleanup()
