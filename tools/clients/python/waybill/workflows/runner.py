"""Executes a worker's workflow attempts, and caches suspended runs so that resuming one needs no replay."""

import asyncio
from collections import OrderedDict

from ..attempt import Attempt
from .context import Workflow
from .run import Run
from .session import Session

SUSPENDED_RUNS_MAX = 1000
SUSPENDED_RUN_TIMEOUT_SECONDS = 60


class WorkflowRunner:
    def __init__(self, session: Session) -> None:
        self._session = session
        #: Both are by task id. The event is set when the run's attempt has ended.
        self._active_runs: dict[str, tuple[Run, asyncio.Event]] = {}
        self._suspended_runs: OrderedDict[str, tuple[Run, asyncio.TimerHandle]] = OrderedDict()

    async def execute_attempt(self, workflow: Workflow, attempt: Attempt) -> None:
        """Returns when `attempt` has ended and been reported."""
        task = attempt.task
        if (previous := self._active_runs.get(task)) and previous[0].state == "suspending":
            # The next claim can arrive before the response to the request to suspend.
            await previous[1].wait()
        run = self._remove_suspended_run(task)
        if run and run.number != attempt._workflow["run"]:
            run.discard()
            run = None
        run = run or Run(workflow, self._session, attempt)
        ended = asyncio.Event()
        self._active_runs[task] = (run, ended)
        try:
            await run.execute_attempt(attempt)
        finally:
            self._deactivate_run(run)
            ended.set()

    def discard_suspended_runs(self) -> None:
        for task in list(self._suspended_runs):
            self._evict_run(task)

    def _deactivate_run(self, run: Run) -> None:
        is_latest = run.task in self._active_runs and self._active_runs[run.task][0] is run
        if is_latest:
            del self._active_runs[run.task]
        if not is_latest or run.state != "suspended":
            return run.discard()
        timer = asyncio.get_running_loop().call_later(
            SUSPENDED_RUN_TIMEOUT_SECONDS, self._evict_run, run.task
        )
        self._suspended_runs[run.task] = (run, timer)
        if len(self._suspended_runs) > SUSPENDED_RUNS_MAX:
            self._evict_run(next(iter(self._suspended_runs)))

    def _evict_run(self, task: str) -> None:
        if run := self._remove_suspended_run(task):
            run.discard()

    def _remove_suspended_run(self, task: str) -> Run | None:
        if task not in self._suspended_runs:
            return None
        run, timer = self._suspended_runs.pop(task)
        timer.cancel()
        return run
