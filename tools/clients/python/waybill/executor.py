"""Calls the handlers of claimed attempts: plain functions on threads, coroutines on one event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import queue
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any

from .attempt import Attempt, running_attempt
from .outcomes import Outcome, make_failure, make_success
from .reporter import Reporter
from .tracing import AttemptSpan
from .workflows.context import Workflow
from .workflows.runner import WorkflowRunner

type Handlers = Mapping[str, Callable[[Any], Any] | Workflow]


def validate_handlers(handlers: Handlers) -> None:
    """Rejects a workflow function that lacks its decorator."""
    for service, handler in handlers.items():
        if not inspect.isfunction(handler):
            continue
        try:
            inspect.signature(handler, follow_wrapped=False).bind(None)
        except TypeError as error:
            raise TypeError(
                f"the handler of service {service} must accept the input as its only argument ({error}); "
                "a workflow function needs the decorator @waybill.workflow"
            ) from None


async def _await_outcome(attempt: Attempt, coroutine: Coroutine[Any, Any, Any]) -> Outcome:
    try:
        return make_success(await coroutine)
    except BaseException as error:
        # Includes SystemExit, which would otherwise stop the shared event loop.
        return make_failure(attempt, error)


class Executor:
    """Runs at most `concurrency` attempts at a time. A coroutine occupies a slot, but no thread."""

    def __init__(
        self,
        handlers: Handlers,
        concurrency: int,
        reporter: Reporter,
        workflow_runner: WorkflowRunner,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._handlers = handlers
        self._concurrency = concurrency
        self._reporter = reporter
        self._workflow_runner = workflow_runner
        self._is_stopping = is_stopping
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[Outcome]] = set()
        #: A token for each free slot. A Semaphore costs as much as a short task.
        self._slots: queue.SimpleQueue[bool] = queue.SimpleQueue()
        for _ in range(concurrency):
            self._slots.put(True)
        self._queue: queue.SimpleQueue[Attempt | None] = queue.SimpleQueue()
        #: Keeps an attempt from being enqueued after `shut_down` has emptied the queue.
        self._enqueue_lock = threading.Lock()
        #: If set, the event loop takes attempts from the queue, which saves a thread switch for each.
        self._is_async = all(
            isinstance(each, Workflow) or inspect.iscoroutinefunction(each) for each in handlers.values()
        )
        self._threads = [
            threading.Thread(target=self._process_queue, name="waybill worker", daemon=True)
            for _ in range(0 if self._is_async else concurrency)
        ]
        for thread in self._threads:
            thread.start()

    def enqueue_attempts(self, attempts: list[Attempt]) -> None:
        """Thread-safe."""
        with self._enqueue_lock:
            if self._is_stopping():
                for attempt in attempts:
                    self._reporter.report_outcome(attempt, "return")
                return
            for attempt in attempts:
                self._queue.put(attempt)
            if self._is_async:
                self._loop.call_soon_threadsafe(self._start_queued_coroutines)

    def cancel_coroutines(self) -> None:
        for task in self._tasks:
            task.cancel()

    def shut_down(self) -> None:
        """Returns queued attempts to the server, and blocks until the running ones complete."""
        with self._enqueue_lock:
            while attempt := self._pop_attempt():
                self._reporter.report_outcome(attempt, "return")
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        for _ in range(self._concurrency):
            self._slots.get()

    def _pop_attempt(self) -> Attempt | None:
        try:
            return self._queue.get_nowait()
        except queue.Empty:
            return None

    def _process_queue(self) -> None:
        while self._slots.get() and (attempt := self._queue.get()):
            self._start_attempt(attempt)
        self._slots.put(True)

    def _start_queued_coroutines(self) -> None:
        with contextlib.suppress(queue.Empty):
            while not self._queue.empty() and self._slots.get_nowait():
                if attempt := self._pop_attempt():
                    contextvars.Context().run(self._start_attempt, attempt)
                else:
                    self._slots.put(True)

    def _start_attempt(self, attempt: Attempt) -> None:
        """The caller has acquired a slot for `attempt`."""
        if self._is_stopping() or attempt.interrupted:
            self._reporter.report_outcome(attempt, "return")
            self._slots.put(True)
            return
        start_time = time.monotonic()
        running_attempt.set(attempt)
        handler = self._handlers[attempt.service]
        span = AttemptSpan(attempt)
        complete = partial(self._complete_attempt, attempt, span, start_time)
        try:
            with span.activate():
                output = (
                    self._workflow_runner.execute_attempt(handler, attempt)
                    if isinstance(handler, Workflow)
                    else handler(attempt.input)
                )
                if inspect.iscoroutine(output):
                    # The task inherits the current context: `running_attempt` and `span`.
                    if self._is_async:
                        self._start_coroutine(attempt, output, complete)
                    else:
                        self._loop.call_soon_threadsafe(self._start_coroutine, attempt, output, complete)
                    return
            outcome = make_success(output)
        except BaseException as error:
            outcome = make_failure(attempt, error)
        complete(outcome, may_block=not self._is_async and self._queue.empty())

    def _start_coroutine(
        self, attempt: Attempt, coroutine: Coroutine[Any, Any, Any], complete: Callable[[Outcome], None]
    ) -> None:
        def on_done(task: asyncio.Task[Outcome]) -> None:
            self._tasks.remove(task)
            # `_await_outcome` cannot catch a cancellation that precedes its first step.
            outcome = make_failure(attempt, asyncio.CancelledError()) if task.cancelled() else task.result()
            complete(outcome)
            if self._is_async:
                self._start_queued_coroutines()

        task = self._loop.create_task(_await_outcome(attempt, coroutine))
        self._tasks.add(task)
        task.add_done_callback(on_done)

    def _complete_attempt(
        self,
        attempt: Attempt,
        span: AttemptSpan,
        start_time: float,
        outcome: Outcome,
        may_block: bool = False,
    ) -> None:
        status, fields = outcome
        span.end(fields["message"] if status == "fail" else None)
        if attempt._workflow and status == "success":
            # The runner has returned, so it has sent the attempt's last report.
            self._reporter.remove_attempt(attempt)
        else:
            elapsed_ms = round((time.monotonic() - start_time) * 1000)
            self._reporter.report_outcome(attempt, status, may_block, transport_time_ms=elapsed_ms, **fields)
        self._slots.put(True)
