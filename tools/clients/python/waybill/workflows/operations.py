"""The operations that a workflow function awaits: how each reaches its result when none is stored."""

import asyncio
import contextvars
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from ..attempt import running_attempt
from ..outcomes import is_permanent_failure, log_failure, truncate_message
from ..types import Checkpoint, StepKind, StepStatus
from .errors import create_step_error
from .history import Entry
from .limits import round_trip_value
from .retry import RetryPolicy
from .step import Step

if TYPE_CHECKING:
    from .run import Run


class Operation(ABC):
    kind: StepKind
    #: The position among the run's operations, which breaks ties between equal due times.
    index = 0
    is_interruptible = True
    #: The failed or interrupted step because of which the function called this operation.
    cause: str | None = None

    def __init__(self, run: Run, name: str) -> None:
        self.name = name
        self.future: asyncio.Future[Any] = run.loop.create_future()
        self._run = run

    @abstractmethod
    def begin(self) -> None:
        """Called once, if the history has no result."""

    @abstractmethod
    def proceed(self) -> None:
        """Called once the server's time has reached `get_due_time()`."""

    def get_due_time(self) -> float:
        """The server time from which the operation can proceed. Infinite if the history gives none."""
        timer = self._run.history.timers.get(self.name)
        return timer.get("until", math.inf) if timer else math.inf

    def settle(self, checkpoint: Checkpoint) -> None:
        if self.future.cancelled():
            return
        if checkpoint["status"] == "done":
            self.future.set_result(checkpoint.get("value"))
        else:
            self.future.set_exception(create_step_error(checkpoint))

    def record(self, status: StepStatus, **fields: Any) -> None:
        checkpoint = {"name": self.name, "kind": self.kind, "status": status}
        fields["cause"] = self.cause
        checkpoint |= {name: value for name, value in fields.items() if value is not None}
        self._run.add_checkpoint(cast(Checkpoint, checkpoint))

    def record_failure(self, type: str, message: str, **fields: Any) -> None:
        self.record("failed", value={"type": type, "message": truncate_message(message)}, **fields)

    def _start_timer(self, seconds: float | None) -> None:
        """A stored timer keeps its deadline."""
        now = self._run.history.estimate_server_time()
        self.record("waiting", until=None if seconds is None else now + math.ceil(1000 * seconds))
        self._run.scheduler.schedule(self)


class Sleep(Operation):
    kind = "sleep"

    def __init__(self, run: Run, name: str, seconds: float) -> None:
        super().__init__(run, name)
        self._seconds = seconds

    def begin(self) -> None:
        self._start_timer(self._seconds)

    def proceed(self) -> None:
        self.record("done")


class SignalWait(Operation):
    kind = "signal"

    def __init__(self, run: Run, name: str, signal_name: str, timeout: float | None) -> None:
        super().__init__(run, name)
        self.signal_name = signal_name
        self._timeout = timeout

    def begin(self) -> None:
        self._run.scheduler.signal_waits[self.name] = self
        self._start_timer(self._timeout)

    def _find_signal(self) -> Entry | None:
        """A signal counts only if the server accepted it before the deadline."""
        signal = self._run.history.get_oldest_signal(self.signal_name)
        return signal if signal and signal["at"] < super().get_due_time() else None

    def get_due_time(self) -> float:
        return signal["at"] if (signal := self._find_signal()) else super().get_due_time()

    def proceed(self) -> None:
        if signal := self._find_signal():
            self.record("done", value=signal.get("value"), signal=signal["seq"])
        else:
            self.record_failure(
                "TimeoutError", f"signal {self.signal_name} did not arrive before the timeout"
            )


class ChildCall(Operation):
    def __init__(self, run: Run, name: str, submission: dict[str, Any]) -> None:
        super().__init__(run, name)
        self.kind = "delivery" if "partner" in submission else "call"
        self.submission = submission
        self._child_id = ""

    def begin(self) -> None:
        timer = self._run.history.timers.get(self.name)
        if timer and timer.get("task") in self._run.history.children:
            self.await_child(timer["task"])
        else:
            # Submitting again is idempotent, and after a restart it restarts a failed child.
            self._run.effects.enqueue(self)

    def await_child(self, child_id: str) -> None:
        self._child_id = child_id
        self.record("waiting", task=child_id)
        self._run.scheduler.child_calls[child_id] = self
        self._run.scheduler.schedule(self)

    def get_due_time(self) -> float:
        child = self._run.history.children.get(self._child_id)
        return child["at"] if child else math.inf

    def proceed(self) -> None:
        task = self._child_id
        child = self._run.history.children[task]
        if child["status"] != "DONE":
            failure = {"type": "TaskFailed", "message": child.get("message", ""), "status": child["status"]}
            self.record("failed", value=failure, task=task)
        elif child.get("value_omitted"):
            message = f"the output of task {task} exceeds 1 MiB or was erased"
            self.record_failure("InvalidResult", message, task=task)
        else:
            self.record("done", value=child.get("value"), task=task)


class StepCall(Operation):
    kind = "step"

    def __init__(self, run: Run, name: str, function: Callable[[], Any], retry: RetryPolicy) -> None:
        super().__init__(run, name)
        self._function = function
        self._retry = retry
        self._step: Step | None = None
        self._cancellable_task: asyncio.Task[Any] | None = None

    def begin(self) -> None:
        if self.name in self._run.history.timers:
            self._run.scheduler.schedule(self)
        else:
            self.proceed()

    def proceed(self) -> None:
        self._run.effects.enqueue(self)

    def interrupt(self) -> None:
        """Asks the function to stop, if it is running."""
        if self._step:
            self._step._interrupt()

    def cancel(self) -> None:
        """Also cancels an async function. A thread cannot be cancelled."""
        self.interrupt()
        if self._cancellable_task:
            self._cancellable_task.cancel()

    def execute(self) -> asyncio.Task[None]:
        self._step = Step(self._run, self.name, self._run.history.get_wait_count(self.name) + 1)
        return asyncio.create_task(self._attempt_step(self._step))

    async def _attempt_step(self, step: Step) -> None:
        running_attempt.set(step)
        started_at = self._run.history.estimate_server_time()
        try:
            result = await self._call_function()
        except BaseException as error:
            # Includes SystemExit, which would otherwise stop the shared event loop.
            if not step.interrupted:
                self._record_error(error, step.number, started_at)
        else:
            self._record_result(result, started_at)
        self._step = self._cancellable_task = None

    async def _call_function(self) -> Any:
        if inspect.iscoroutinefunction(self._function):
            result = self._function()
        else:
            result = await asyncio.get_running_loop().run_in_executor(
                self._run.session.thread_pool, contextvars.copy_context().run, self._function
            )
        self._cancellable_task = asyncio.current_task()
        return await result if inspect.isawaitable(result) else result

    def _record_result(self, result: Any, started_at: int) -> None:
        try:
            value = round_trip_value(result)
        except Exception as error:
            self.record_failure(
                "InvalidResult", f"the result cannot be stored: {error}", started_at=started_at
            )
        else:
            self.record("done", value=value, started_at=started_at)

    def _record_error(self, error: BaseException, attempt_number: int, started_at: int) -> None:
        log_failure(self._run.attempt, f"attempt {attempt_number} of step {self.name}", error)
        failure = {"type": type(error).__name__, "message": truncate_message(str(error))}
        if is_permanent_failure(error) or attempt_number > self._retry.limit:
            return self.record("failed", value=failure, started_at=started_at)
        until = self._run.history.estimate_server_time() + self._retry.compute_wait_ms(attempt_number)
        self.record("waiting", wait=attempt_number, until=until, value=failure, started_at=started_at)
        self._run.scheduler.schedule(self)
