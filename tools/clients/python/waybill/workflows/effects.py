"""A run's effects: calls of step functions, and submits of child tasks."""

import asyncio
import itertools
from typing import TYPE_CHECKING

from ..reporter import RETRY_SECONDS
from ..transport import Refused, WaybillError, is_retryable
from .keys import build_child_key
from .operations import ChildCall, StepCall

if TYPE_CHECKING:
    from .run import Run

BATCH_CHILDREN_MAX = 1000


class Effects:
    def __init__(self, run: Run) -> None:
        self.queued: list[StepCall | ChildCall] = []
        #: The value is None for a task that submits children.
        self.running: dict[asyncio.Task[None], StepCall | None] = {}
        self._run = run

    def enqueue(self, operation: StepCall | ChildCall) -> None:
        self.queued.append(operation)

    def start(self, count: int) -> None:
        """Starts the oldest `count` queued effects, unless they were cancelled."""
        operations = [each for each in self.queued[:count] if self._run.scheduler.is_unresolved(each.name)]
        del self.queued[:count]
        for operation in operations:
            if isinstance(operation, StepCall):
                self._track_task(operation.execute(), operation)
        calls = (operation for operation in operations if isinstance(operation, ChildCall))
        for batch in itertools.batched(calls, BATCH_CHILDREN_MAX, strict=False):
            self._track_task(asyncio.create_task(self._submit_children(batch)), None)

    def interrupt_steps(self) -> None:
        for operation in filter(None, self.running.values()):
            operation.interrupt()

    def _track_task(self, task: asyncio.Task[None], operation: StepCall | None) -> None:
        self.running[task] = operation
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        del self.running[task]
        self._run.notify_change()

    async def _submit_children(self, calls: tuple[ChildCall, ...]) -> None:
        """Bisects a rejected batch, so that an invalid child fails only its own step."""
        run = self._run
        fields = {"parent": run.task, "awaited": True}
        if run.history.has_interrupted_step:
            fields["compensates"] = True
        tasks = [
            call.submission | fields | {"idempotency_key": build_child_key(run.get_step_key(call.name))}
            for call in calls
        ]
        try:
            child_ids = await run.session.submit_tasks(tasks)
        except WaybillError as error:
            if is_retryable(error):
                await asyncio.sleep(RETRY_SECONDS)
                self.queued.extend(calls)
            elif half := len(calls) // 2:
                await self._submit_children(calls[:half])
                await self._submit_children(calls[half:])
            else:
                message = error.detail if isinstance(error, Refused) else str(error)
                calls[0].record_failure(type(error).__name__, message)
        else:
            for call, child_id in zip(calls, child_ids, strict=True):
                call.await_child(child_id)
