"""The handler's view of one attempt of a task."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

#: When the unreported log is truncated, this many characters are retained at each end.
LOG_END_CHARACTERS = 64 * 1024


class Interrupted(BaseException):
    """Ends the task as STOPPED. Derives from BaseException so that `except Exception` does not catch it."""


class PermanentFailure(Exception):
    """Ends the task as FAILED, regardless of remaining retries."""


def sanitize_text(text: str) -> str:
    """Escapes lone surrogates, which UTF-8 cannot encode. They occur in undecodable file names."""
    return text.encode(errors="backslashreplace").decode()


class Attempt:
    def __init__(self, claimed: Mapping[str, Any]) -> None:
        self.task: str = claimed["task"]
        self.service: str = claimed["service"]
        #: None unless a message made the task.
        self.message_type: str | None = claimed.get("message_type")
        #: The attempt number, starting at 1.
        self.number: int = claimed["attempt"]
        self.input: Any = claimed.get("input")
        self.attributes: Mapping[str, str] = claimed.get("attributes", {})
        #: The task's W3C trace context.
        self.traceparent: str | None = claimed.get("traceparent")
        self.tracestate: str | None = claimed.get("tracestate")
        self._token: str = claimed["token"]
        #: The run and the history of a workflow attempt; otherwise empty.
        self._workflow: Mapping[str, Any] = claimed.get("workflow", {})
        self._claim_time = time.monotonic()
        self._lock = threading.RLock()
        self._interrupted = False
        self._interrupt_callbacks: set[Callable[[], object]] = set()
        self._pending_fields: dict[str, Any] = {}

    @property
    def interrupted(self) -> bool:
        """True after an interrupt request, a lost lease or an expired `timeout_ms`."""
        return self._interrupted

    def raise_if_interrupted(self) -> None:
        if self._interrupted:
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        """Blocks the thread for `seconds`. Raises Interrupted as soon as the attempt is interrupted."""
        wakeup = threading.Event()
        with self._call_on_interrupt(wakeup.set):
            wakeup.wait(seconds)

    async def sleep_async(self, seconds: float) -> None:
        """Like `sleep`, without blocking the event loop."""
        loop, wakeup = asyncio.get_running_loop(), asyncio.Event()
        with self._call_on_interrupt(lambda: loop.call_soon_threadsafe(wakeup.set)):
            timer = loop.call_later(seconds, wakeup.set)
            try:
                await wakeup.wait()
            finally:
                timer.cancel()

    @contextmanager
    def _call_on_interrupt(self, callback: Callable[[], object]) -> Iterator[None]:
        """Raises Interrupted before or after the block if the attempt is interrupted by then."""
        with self._lock:
            self.raise_if_interrupted()
            self._interrupt_callbacks.add(callback)
        try:
            yield
        finally:
            with self._lock:
                self._interrupt_callbacks.remove(callback)
        self.raise_if_interrupted()

    def progress(self, done: int, total: int | None = None) -> None:
        """Non-blocking. The latest `done` and `total` are sent with the next report."""
        if done < 0 or (total or 0) < 0:
            raise ValueError(f"progress must not be negative: {done=}, {total=}")
        with self._lock:
            self._pending_fields["progress"] = {"done": int(done)} | (
                {} if total is None else {"total": int(total)}
            )

    def log(self, line: str) -> None:
        """Appends `line` to the task's log. Non-blocking."""
        with self._lock:
            # After `pop` the string has one reference, so CPython appends without copying.
            text = self._pending_fields.pop("log", "")
            text += line + "\n"
            if len(text) > 4 * LOG_END_CHARACTERS:
                text = f"{text[:LOG_END_CHARACTERS]}\n[log truncated]\n{text[-LOG_END_CHARACTERS:]}"
            self._pending_fields["log"] = text

    def _interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for callback in self._interrupt_callbacks:
                callback()

    def _build_report(self, status: str) -> dict[str, Any]:
        """Builds a report with `status`, and moves the unreported progress and log into it."""
        with self._lock:
            pending_fields, self._pending_fields = self._pending_fields, {}
        if "log" in pending_fields:
            pending_fields["log"] = sanitize_text(pending_fields["log"])
        return {"task": self.task, "token": self._token, "status": status, **pending_fields}


running_attempt: ContextVar[Attempt] = ContextVar("waybill attempt")


def current_attempt() -> Attempt:
    """Returns the attempt of the calling handler."""
    try:
        return running_attempt.get()
    except LookupError:
        raise RuntimeError("current_attempt() was called outside a Worker's handler") from None
