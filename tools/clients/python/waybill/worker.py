"""Claims attempts and runs each with its service's handler."""

import asyncio
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, cast

from .attempt import Attempt
from .client import AsyncClient, Client
from .executor import Executor, Handlers, validate_handlers
from .outcomes import logger
from .reporter import CLAIM_MAX, RETRY_SECONDS, Reporter
from .signals import stop_on_signals
from .transport import Request, WaybillError, encode_json, is_retryable
from .workflows.context import Workflow
from .workflows.runner import WorkflowRunner
from .workflows.session import ServerSession

#: The long-poll timeout. Cancelling a claim could lose attempts, so this also bounds the stop latency.
CLAIM_WAIT_MS = 1000


def _start_thread(name: str, function: Callable[[], None]) -> Future[None]:
    """Unlike ThreadPoolExecutor, uses a daemon thread, which does not delay interpreter exit."""
    future: Future[None] = Future()

    def run_function() -> None:
        try:
            function()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, name=name, daemon=True).start()
    return future


class Worker:
    """`services` maps each service name to a workflow, or to a handler from the task's input to its output.

    At most `concurrency` attempts run at a time. `prefetch` more are claimed in advance and count as running,
    which speeds up short tasks. Attempts are lost after `lease` seconds without a report.
    """

    def __init__(
        self,
        services: Handlers,
        client: Client | AsyncClient | None = None,
        *,
        concurrency: int = 1,
        prefetch: int = 0,
        lease: float = 30,
        name: str | None = None,
    ) -> None:
        if concurrency < 1 or prefetch < 0 or lease <= 0:
            raise ValueError(
                f"expected concurrency >= 1, prefetch >= 0, lease > 0: {concurrency=}, {prefetch=}, {lease=}"
            )
        validate_handlers(services)
        self._services = dict(services)
        self._transport = (client or Client()).transport
        self._concurrency = concurrency
        self._capacity = concurrency + prefetch
        self._lease = lease
        self._claim_fields: dict[str, Any] = {
            "worker": name or f"{socket.gethostname()}-{os.getpid()}",
            "services": list(services),
            "lease_ms": round(lease * 1000),
        }
        if workflows := [service for service, handler in services.items() if isinstance(handler, Workflow)]:
            self._claim_fields["workflows"] = workflows
        self._stopping = False

    def stop(self) -> None:
        """Stops claiming and returns unstarted attempts. `run` ends when the running attempts complete."""
        self._stopping = True

    def run(self) -> None:
        """Blocks until `stop`, SIGTERM or SIGINT. Async handlers share a new event loop."""
        with stop_on_signals(self.stop, replace_handlers=True):
            completion = _start_thread("waybill event loop", lambda: asyncio.run(self._serve()))
            try:
                completion.exception()
            finally:
                self.stop()
                completion.result()

    async def run_async(self) -> None:
        """Like `run`, with async handlers on the caller's event loop.

        Cancellation acts as `stop`, and propagates once the running attempts are reported. A second
        cancellation cancels the async handlers and propagates immediately.
        """
        with stop_on_signals(self.stop, replace_handlers=False):
            await self._serve()

    def _is_stopping(self) -> bool:
        return self._stopping

    async def _serve(self) -> None:
        def start_attempts(attempts: list[Attempt]) -> None:
            executor.enqueue_attempts(attempts)

        reporter = Reporter(
            self._transport, self._lease, self._capacity, self._is_stopping, self._build_claim, start_attempts
        )
        session = ServerSession(self._transport, reporter, self._is_stopping)
        workflow_runner = WorkflowRunner(session)
        executor = Executor(self._services, self._concurrency, reporter, workflow_runner, self._is_stopping)
        completion = asyncio.wrap_future(
            _start_thread("waybill claims", lambda: self._claim_until_stopped(reporter, executor))
        )
        try:
            await asyncio.wait([completion])
        finally:
            self.stop()
            try:
                await asyncio.shield(completion)
            finally:
                executor.cancel_coroutines()
                workflow_runner.discard_suspended_runs()
                session.thread_pool.shutdown(wait=False)

    def _claim_until_stopped(self, reporter: Reporter, executor: Executor) -> None:
        try:
            while not self._stopping and not reporter.failure:
                if (free_slots := reporter.wait_for_free_slots(timeout=0.1)) and not self._stopping:
                    reporter.accept_attempts(self._claim_attempts(min(free_slots, CLAIM_MAX)))
        finally:
            self.stop()
            executor.shut_down()
            reporter.flush_and_stop()

    def _build_claim(self, slot_count: int) -> dict[str, Any]:
        return self._claim_fields | {"max": slot_count, "claim_id": secrets.token_hex(16)}

    def _claim_attempts(self, slot_count: int) -> list[dict[str, Any]]:
        """Retries with the same `claim_id`, so that a lost response loses no attempts."""
        claim = self._build_claim(slot_count)
        warned = False
        while True:
            is_last_try = self._stopping
            body = encode_json(claim | {"wait_ms": 0 if is_last_try else CLAIM_WAIT_MS})
            try:
                response_body = self._transport.send(
                    Request("POST", "/v1/claims", body, idempotent=True, socket_timeout=10)
                )
                return cast(list[dict[str, Any]], json.loads(response_body)["attempts"])
            except WaybillError as error:
                if not is_retryable(error):
                    raise
                if is_last_try:
                    return []
                if not warned:
                    logger.warning("waiting for the server: %s", error)
                warned = True
                time.sleep(RETRY_SECONDS)
