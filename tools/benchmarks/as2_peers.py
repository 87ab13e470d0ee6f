"""Certificates for AS2, and a partner that runs on phase2."""

import contextlib
import datetime
import fcntl
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

PHASE2_SOURCES = Path(__file__).parent / "phase2"


class Identity:
    """An RSA key of 2,048 bits and its self-signed certificate. The days are relative to now."""

    def __init__(self, name: str, first_day: int = -1, last_day: int = 365) -> None:
        self.name = name
        self._key = rsa.generate_private_key(65537, 2048)
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now = datetime.datetime.now(datetime.UTC)
        self._certificate = x509.CertificateBuilder(
            subject,
            subject,
            self._key.public_key(),
            x509.random_serial_number(),
            (now + datetime.timedelta(first_day)).replace(tzinfo=None),
            (now + datetime.timedelta(last_day)).replace(tzinfo=None),
        ).sign(self._key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        self.certificate = self._certificate.public_bytes(pem).decode()
        self.key = self._key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()

    def encode_keystore(self) -> bytes:
        encryption = serialization.BestAvailableEncryption(b"password")
        return pkcs12.serialize_key_and_certificates(
            self.name.encode(), self._key, self._certificate, None, encryption
        )


def make_as2_settings(local: Identity, partner: Identity) -> dict[str, Any]:
    return {
        "local_id": local.name,
        "partner_id": partner.name,
        "certificate": local.certificate,
        "key": local.key,
        "partner_certificate": partner.certificate,
    }


def build_phase2_peer() -> str:
    """Downloads phase2 and compiles the peer on first use. Returns the class path."""
    pom, source = PHASE2_SOURCES / "pom.xml", PHASE2_SOURCES / "Phase2Peer.java"
    version = hashlib.sha256(pom.read_bytes() + source.read_bytes()).hexdigest()[:12]
    directory = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / f"waybill/phase2-{version}"
    directory.mkdir(parents=True, exist_ok=True)
    class_path = f"{directory}:{directory}/*"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "complete").exists():
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={directory}"]
            subprocess.run(["mvn", "-B", "-q", "-f", pom, *goal], check=True)
            subprocess.run(
                ["javac", "--release", "25", "-cp", class_path, "-d", directory, source], check=True
            )
            (directory / "complete").touch()
    return class_path


class Phase2Peer:
    def __init__(self, process: subprocess.Popen[str], inbox: Path) -> None:
        self.process, self.inbox = process, inbox
        self.url = f"http://127.0.0.1:{int(self._read_line())}/"

    def send(self, url: str, file: Path, **fields: object) -> str:
        """Returns "ok" if each MDN is signed, right and positive. Phase2Peer.java has the fields."""
        assert self.process.stdin
        fields |= {"url": url, "file": file}
        line = "\t".join(f"{name}={value}" for name, value in fields.items() if value is not None)
        print(line, file=self.process.stdin, flush=True)
        return self._read_line()

    def _read_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()


@contextlib.contextmanager
def run_phase2(local: Identity, partner: Identity, *java_options: str) -> Iterator[Phase2Peer]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "keystore.p12").write_bytes(local.encode_keystore())
        (directory / "partner.pem").write_text(partner.certificate)
        (directory / "inbox").mkdir()
        command = [
            "java",
            *java_options,
            "-Dslf4j.internal.verbosity=ERROR",
            "-cp",
            build_phase2_peer(),
            "Phase2Peer",
        ]
        command += ["keystore.p12", local.name, "partner.pem", partner.name, "inbox"]
        with subprocess.Popen(
            command, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield Phase2Peer(process, directory / "inbox")
            finally:
                process.kill()
