"""HTTP requests over persistent connections, with retries where they are safe."""

import http.client
import json
import os
import ssl
import time
from collections.abc import Mapping
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from .runtime import BlockingRuntime, Runtime, run_blocking
from .tracing import get_trace_headers

#: Connections idle for longer are not reused: a server or proxy may have closed them.
IDLE_SECONDS_MAX = 2.0


class WaybillError(Exception):
    pass


class Unreachable(WaybillError):
    """The server did not respond."""


class CertificateError(Unreachable):
    """The server's TLS certificate failed verification. Never retried."""


class Refused(WaybillError):
    """The server returned an error response."""

    def __init__(self, status: int, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail
        #: The JSON path or the query parameter that caused the error, if a single one did.
        self.field = field

    def __str__(self) -> str:
        return f"{self.detail} ({self.status} {self.code})"


def is_retryable(error: WaybillError) -> bool:
    if isinstance(error, Refused):
        return error.status in (429, 502, 503, 504)
    return not isinstance(error, CertificateError)


def format_time(value: object) -> str:
    if not isinstance(value, date):
        raise TypeError(f"a {type(value).__name__} is not JSON-serializable")
    if isinstance(value, datetime) and value.utcoffset() is None:
        raise ValueError(f"datetime {value} has no time zone; set its tzinfo")
    return value.isoformat()


_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False, default=format_time)


def encode_json(value: Any) -> bytes:
    return _encoder.encode(value).encode()


def _parse_error_response(status: int, body: bytes) -> Refused:
    try:
        problem = json.loads(body)
        return Refused(status, problem["code"], problem["detail"], problem.get("field"))
    except ValueError, KeyError, TypeError:
        # The body is not a problem document; it may come from a proxy.
        return Refused(status, "http_error", body[:200].decode(errors="replace"))


def _create_tls_context() -> ssl.SSLContext:
    """Trusts only the PEM file in WAYBILL_CA if that is set, and otherwise the system's CAs."""
    ca_file = os.environ.get("WAYBILL_CA") or None
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"cannot load certificates from WAYBILL_CA={ca_file}: {error}") from None
    # The command line accepts a CA certificate without the keyUsage extension; strict mode would not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Request(NamedTuple):
    method: str
    path: str
    body: bytes | None = None
    query: Mapping[str, str] | None = None
    #: Whether to retry even if the server may have executed the request.
    idempotent: bool = False
    #: Seconds for all tries together.
    retry_timeout: float = 0
    socket_timeout: float = 30
    content_type: str = "application/json"


class Failure(NamedTuple):
    error: WaybillError
    can_retry: bool
    retry_after: int = 0


class Transport:
    """Thread-safe."""

    def __init__(self, url: str | None, token: str | None, domain: str | None) -> None:
        self.url = url or os.environ.get("WAYBILL_URL") or "http://127.0.0.1:7420"
        self._address = urlsplit(self.url)
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise ValueError(
                f"url must be an http or https URL such as http://127.0.0.1:7420, not {self.url!r}"
            )
        self._tls_context = _create_tls_context() if self._address.scheme == "https" else None
        token = (token or os.environ.get("WAYBILL_TOKEN") or self._read_local_token()).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("token must contain only printable ASCII characters")
        self._headers = {"Authorization": f"Bearer {token}"}
        domain = domain or os.environ.get("WAYBILL_DOMAIN")
        self._query = {"domain": domain} if domain else {}
        self._idle_connections: list[tuple[http.client.HTTPConnection, int, float]] = []
        self._has_responded = False

    def _read_local_token(self) -> str:
        token_path = Path("waybill-data/token")
        if self._address.hostname in ("127.0.0.1", "::1", "localhost") and token_path.is_file():
            return token_path.read_text()
        raise ValueError(f"no token for {self.url}: pass token or set WAYBILL_TOKEN")

    def close(self) -> None:
        idle, self._idle_connections = self._idle_connections, []
        for connection, _, _ in idle:
            connection.close()

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        while True:
            try:
                connection, process, used_at = self._idle_connections.pop()
            except IndexError:
                break
            # After a fork, the parent process may still use the connection.
            if process == os.getpid() and time.monotonic() - used_at < IDLE_SECONDS_MAX:
                connection.sock.settimeout(timeout)
                return connection
            connection.close()
        if self._tls_context:
            connection = http.client.HTTPSConnection(
                self._address.netloc, timeout=timeout, context=self._tls_context
            )
        else:
            connection = http.client.HTTPConnection(self._address.netloc, timeout=timeout)
        connection.connect()
        return connection

    def send(self, request: Request) -> bytes:
        return run_blocking(self.send_async(request, BlockingRuntime()))

    async def send_async(self, request: Request, runtime: Runtime) -> bytes:
        """Returns the response body. Retries with exponential backoff for `request.retry_timeout` seconds."""
        deadline = time.monotonic() + request.retry_timeout
        delay = 0.05
        headers = self._headers | {"Content-Type": request.content_type} | get_trace_headers()
        send_once = partial(self._send_once, request, headers)
        while isinstance(result := await runtime.call_blocking(send_once), Failure):
            delay = max(delay, result.retry_after)
            if not result.can_retry or time.monotonic() + delay > deadline:
                raise result.error
            await runtime.sleep(delay)
            delay = min(2 * delay, 1)
        return result

    def _send_once(self, request: Request, headers: Mapping[str, str]) -> bytes | Failure:
        parameters = urlencode({**self._query, **(request.query or {})})
        target = self._address.path.rstrip("/") + request.path + (f"?{parameters}" if parameters else "")
        connection = None
        try:
            connection = self._connect(request.socket_timeout)
            connection.request(request.method, target, request.body, headers)
            response = connection.getresponse()
            body = response.read()
        except ssl.SSLCertVerificationError as cause:
            message = f"cannot verify the certificate of {self.url}: {cause.verify_message}"
            return Failure(CertificateError(f"{message}; set WAYBILL_CA to a PEM file to trust"), False)
        except (OSError, http.client.HTTPException) as cause:
            if connection:
                connection.close()
            # A server that has responded before may be restarting; otherwise the URL is probably wrong.
            can_retry = request.idempotent if connection else self._has_responded
            suffix = (
                "; the server may have executed the request" if connection and request.method != "GET" else ""
            )
            return Failure(Unreachable(f"no response from {self.url}: {cause}{suffix}"), can_retry)
        self._has_responded = True
        if connection.sock:
            self._idle_connections.append((connection, os.getpid(), time.monotonic()))
        if response.status < 300:
            return body
        error = _parse_error_response(response.status, body)
        not_stored = error.status == 429 or error.code in ("no_owner", "starting")
        retry_after = response.getheader("Retry-After", "")
        can_retry = not_stored or (request.idempotent and is_retryable(error))
        return Failure(error, can_retry, int(retry_after) if retry_after.isdecimal() else 0)
