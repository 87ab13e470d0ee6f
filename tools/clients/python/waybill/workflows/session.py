"""What a run needs from the server."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, cast

from ..reporter import Report, Reporter, ReportResult
from ..runtime import AsyncioRuntime
from ..transport import Request, Transport, encode_json

#: Threads are created on demand. The event loop's default pool would run only a few steps at a time.
STEP_THREADS_MAX = 1000


class Session(Protocol):
    #: Runs the step functions that are not async. None is the event loop's default pool.
    @property
    def thread_pool(self) -> ThreadPoolExecutor | None: ...

    def is_stopping(self) -> bool: ...

    async def send_report(self, report: Report) -> ReportResult:
        """Returns once `report` is durable or rejected."""

    async def submit_tasks(self, tasks: list[dict[str, Any]]) -> list[str]:
        """Stores all of `tasks` or none, and returns their ids."""


class ServerSession:
    def __init__(self, transport: Transport, reporter: Reporter, is_stopping: Callable[[], bool]) -> None:
        self.thread_pool = ThreadPoolExecutor(STEP_THREADS_MAX, "waybill step")
        self.is_stopping = is_stopping
        self._transport = transport
        self._reporter = reporter

    async def send_report(self, report: Report) -> ReportResult:
        return await asyncio.wrap_future(self._reporter.send_report(report))

    async def submit_tasks(self, tasks: list[dict[str, Any]]) -> list[str]:
        request = Request("POST", "/v1/tasks/batch", encode_json({"tasks": tasks}), idempotent=True)
        return cast(list[str], json.loads(await self._transport.send_async(request, AsyncioRuntime()))["ids"])
