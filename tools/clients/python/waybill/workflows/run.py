"""Executes a workflow function across attempts: stores its checkpoints, starts its effects, and suspends it.

A suspended function is only blocked on a future, so its except and finally blocks do not run.
"""

import asyncio
import inspect
import math
import time
from collections.abc import Coroutine, Mapping
from typing import Any, Literal

from ..attempt import Attempt, running_attempt
from ..outcomes import Outcome, logger, make_failure, make_success, truncate_message
from ..reporter import ReportResult, encode_report
from ..types import Checkpoint
from .context import Workflow, WorkflowContext
from .effects import Effects
from .errors import find_failed_step
from .history import History
from .keys import build_step_key
from .operations import Operation, StepCall
from .outbox import Outbox
from .scheduler import Scheduler
from .session import Session
from .step import RunAttempt
from .timers import TimerMonitor

#: How often a run that is busy asks for signals, child results and interrupts.
POLL_SECONDS = 1
#: asyncio cannot report that a function's tasks are all blocked. A result takes up to three iterations
#: of the event loop to pass through each level of gather, wait or TaskGroup, so this allows for eight.
SETTLE_ITERATIONS = 25
#: A discarded function that catches more cancellations than this is left to the garbage collector.
CANCELLATIONS_MAX = 1000


class ReportRejected(Exception):
    def __init__(self, result: ReportResult) -> None:
        super().__init__(result)
        self.result = result


class Run:
    def __init__(self, workflow: Workflow, session: Session, attempt: Attempt) -> None:
        self.task = attempt.task
        #: The number of restarts before this run.
        self.number: int = attempt._workflow["run"]
        self.session = session
        self.attempt = attempt
        #: The garbage collector can resume a discarded function on a thread that has no running loop.
        self.loop = asyncio.get_running_loop()
        self.history = History()
        self.scheduler = Scheduler(self.history)
        self.effects = Effects(self)
        #: `suspending` lasts until the server responds to the request to suspend.
        self.state: Literal["running", "suspending", "suspended", "ended", "discarded"] = "running"
        self._workflow = workflow
        self._generation: int = attempt._workflow["generation"]
        self._outbox = Outbox()
        self._function_task: asyncio.Task[None] | None = None
        self._outcome: Outcome | None = None
        #: How many more iterations of the event loop the function may need until it is blocked.
        self._remaining_iterations = SETTLE_ITERATIONS
        self._cancellation_count = 0
        self._changed = asyncio.Event()
        self._start_time = 0.0
        self._timer_monitor = TimerMonitor(self._reject_concurrent_timer)
        #: The coroutines that the function has not awaited, by step name.
        self._unstarted_coroutines: dict[str, Coroutine[Any, Any, Any]] = {}

    def get_step_key(self, name: str) -> str:
        return build_step_key(self.task, self._generation, name, self.history.discard_counts[name])

    def create_coroutine(self, operation: Operation) -> Coroutine[Any, Any, Any]:
        coroutine = self._unstarted_coroutines[operation.name] = self._await_operation(operation)
        return coroutine

    async def _await_operation(self, operation: Operation) -> Any:
        del self._unstarted_coroutines[operation.name]
        if self.state == "discarded":
            self._cancellation_count += 1
            if self._cancellation_count <= CANCELLATIONS_MAX:
                operation.future.cancel()
            return await operation.future
        if self.state == "suspended":
            reason = "is delayed until the workflow resumes, because it follows an await outside a step"
            logger.warning("task %s: step %s %s", self.task, operation.name, reason)
        self.scheduler.add(operation)
        self._reject_concurrent_timer()
        self._mark_runnable()
        try:
            return await operation.future
        except asyncio.CancelledError:
            self.scheduler.remove(operation.name)
            if isinstance(operation, StepCall):
                operation.cancel()
            self._mark_runnable()
            raise

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        if self.history.add_checkpoint(checkpoint):
            self._outbox.add(checkpoint)
            if checkpoint["status"] != "waiting":
                self.scheduler.notify_result(checkpoint["name"])

    def notify_change(self) -> None:
        self._changed.set()

    def discard(self) -> None:
        """Cancels the function. No operation that it calls afterwards has an effect."""
        self.state = "discarded"
        if self._function_task:
            self._function_task.cancel()
        for operation in self.scheduler.pending.values():
            operation.future.cancel()

    async def execute_attempt(self, attempt: Attempt) -> None:
        """Returns when `attempt` has ended. Call `discard` afterwards, unless `state` is `suspended`."""
        self.state = "running"
        self.attempt = attempt
        self._start_time = time.monotonic()
        try:
            if attempt._workflow["after"] > self.history.cursor:
                await self._send_report("progress")
            else:
                self._apply_update(attempt._workflow, attempt._claim_time)
            self._function_task = self._function_task or asyncio.create_task(self._call_function())
            await self._drive()
        except ReportRejected as rejection:
            self.state = "ended"
            self.effects.interrupt_steps()
            if rejection.result["code"] != "stale_attempt":
                await self._report_rejection(rejection.result["detail"])
            if self.effects.running:
                await asyncio.wait(self.effects.running)

    async def _call_function(self) -> None:
        running_attempt.set(RunAttempt(self, self.attempt.number))
        self._timer_monitor.install()
        try:
            output = await self._workflow.function(WorkflowContext(self), self.attempt.input)
        except BaseException as error:
            if self.state == "discarded":
                return
            status, fields = make_failure(self.attempt, error)
            if status == "fail" and (failed_step := find_failed_step(error)):
                # A replay would only raise the stored failure again.
                fields |= {"failed_step": failed_step, "retry": False}
            self._set_outcome((status, fields))
        else:
            self._reject_missing_await()
            self._set_outcome(make_success(output))

    def _set_outcome(self, outcome: Outcome) -> None:
        """The first outcome wins."""
        self._outcome = self._outcome or outcome
        self.notify_change()

    def _fail_permanently(self, message: str) -> None:
        """Raises nothing in the function, which could catch the error or compensate for it."""
        self._set_outcome(("fail", {"message": truncate_message(message), "retry": False}))

    def _reject_missing_await(self) -> None:
        for name, coroutine in self._unstarted_coroutines.items():
            if inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED:
                return self._fail_permanently(f"the workflow function returned without awaiting step {name}")

    def _reject_concurrent_timer(self) -> None:
        if self.scheduler.pending and self._timer_monitor.has_active_timer():
            self._fail_permanently(
                f"step {next(reversed(self.scheduler.pending))} is pending during an asyncio timeout or "
                "sleep, which a replay cannot reproduce; use context.wait_for_first with context.sleep, "
                "or put the timeout inside the step function"
            )

    def _mark_runnable(self) -> None:
        self._remaining_iterations = SETTLE_ITERATIONS
        self.notify_change()

    async def _drive(self) -> None:
        while True:
            while self._remaining_iterations and not self._outcome:
                self._remaining_iterations -= 1
                await asyncio.sleep(0)
            if not self._outcome and (self.scheduler.release_next_result() or self._raise_interrupt()):
                self._mark_runnable()
                continue

            is_idle = not self.effects.running
            # After a failure, the running steps still store their results, so that a restart repeats none.
            if self._outcome and (is_idle or self._outcome[0] == "success"):
                return await self._finish(*self._outcome)
            if self.effects.queued and self._can_start_effects():
                await self._start_effects()
            elif is_idle and not self.effects.queued and self.scheduler.pending:
                if await self._suspend():
                    return
            elif is_idle and self.session.is_stopping():
                return await self._finish("return", {})
            elif self._outbox or not await self._wait_for_change():
                await self._send_report("progress")

    def _raise_interrupt(self) -> bool:
        """Running effects end first, so that compensation never overlaps the work that it reverts."""
        if not self.scheduler.is_interrupt_due:
            return False
        self.effects.interrupt_steps()
        if self.effects.running:
            return False
        for operation in self.scheduler.pending.values():
            operation.record("interrupted")
        return bool(self.scheduler.pending)

    def _can_start_effects(self) -> bool:
        return not (self._outcome or self.scheduler.is_interrupt_due or self.session.is_stopping())

    async def _start_effects(self) -> None:
        """An effect starts only after the checkpoints that led to it are durable."""
        effect_count, checkpoint_count = len(self.effects.queued), len(self._outbox)
        while checkpoint_count > 0:
            checkpoint_count -= self._outbox.get_batch_length()
            await self._send_report("progress")
        if self._can_start_effects():
            self.effects.start(effect_count)

    async def _wait_for_change(self) -> bool:
        """Returns False when it is time to poll the server."""
        has_timers = not (self._outcome or self.scheduler.is_interrupt_due)
        due_time = self.scheduler.find_next_due_time() if has_timers else math.inf
        seconds_until_due = (due_time - self.history.estimate_server_time()) / 1000
        self._changed.clear()
        try:
            return await asyncio.wait_for(
                self._changed.wait(), max(0.001, min(POLL_SECONDS, seconds_until_due))
            )
        except TimeoutError:
            return False

    async def _suspend(self) -> bool:
        """Returns False if the attempt continues."""
        if self._outbox.get_batch_length() < len(self._outbox):
            await self._send_report("progress")
            return False
        self.state = "suspending"
        signal_names = {wait.signal_name for wait in self.scheduler.signal_waits.values()}
        fields: dict[str, Any] = {"signals": sorted(signal_names)}
        if (due_time := self.scheduler.find_next_due_time()) < math.inf:
            fields["until"] = due_time
        result = await self._send_report("suspend", transport_time_ms=self._get_elapsed_ms(), **fields)
        self.state = "suspended" if result.get("suspended") else "running"
        return self.state == "suspended"

    async def _finish(self, status: str, fields: dict[str, Any]) -> None:
        self.state = "ended"
        while self._outbox.get_batch_length() < len(self._outbox):
            await self._send_report("progress")
        await self._send_report(status, transport_time_ms=self._get_elapsed_ms(), **fields)

    def _get_elapsed_ms(self) -> int:
        return round((time.monotonic() - self._start_time) * 1000)

    async def _report_rejection(self, detail: str) -> None:
        """Keeps the unsent checkpoints, unless they caused the rejection."""
        fields = {"retry": False, "message": f"the server rejected the report: {detail}"}
        logger.error("task %s: %s", self.task, fields["message"])
        for checkpoint_count in (self._outbox.get_batch_length(), 0):
            if (await self._post_report("fail", fields, checkpoint_count))["ok"]:
                return

    async def _post_report(self, status: str, fields: dict[str, Any], checkpoint_count: int) -> ReportResult:
        report = encode_report(self.attempt, status, fields)
        text = self._outbox.append_to_report(report.text, checkpoint_count)
        return await self.session.send_report(report._replace(text=text))

    async def _send_report(self, status: str, **fields: Any) -> ReportResult:
        """Sends one batch of checkpoints, and reads every new entry. Raises ReportRejected."""
        while True:
            checkpoint_count = self._outbox.get_batch_length()
            if self.state != "ended":
                fields["cursor"] = self.history.cursor
            result = await self._post_report(status, fields, checkpoint_count)
            if not result["ok"]:
                raise ReportRejected(result)
            self._outbox.remove(checkpoint_count)
            self._apply_update(result, time.monotonic())
            if not result.get("more"):
                return result
            status, fields = "progress", {}

    def _apply_update(self, update: Mapping[str, Any], received_at: float) -> None:
        if entries := update.get("entries"):
            self.scheduler.add_entries(entries)
        self.history.cursor = update.get("cursor", self.history.cursor)
        if "now" in update and not update.get("more"):
            self.history.set_time(update["now"], received_at)
