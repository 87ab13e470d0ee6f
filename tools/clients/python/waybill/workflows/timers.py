"""Detects asyncio timers in a workflow function. They are not stored, so a replay would ignore a timeout."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakSet

#: Set only in the context of a workflow function.
_current_monitor: ContextVar[TimerMonitor | None] = ContextVar("timer_monitor", default=None)
_monitored_loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


class TimerMonitor:
    def __init__(self, on_timer_start: Callable[[], None]) -> None:
        self._on_timer_start = on_timer_start
        self._handles: set[asyncio.TimerHandle] = set()

    def install(self) -> None:
        """Monitors the current task and the tasks that it creates."""
        _current_monitor.set(self)
        loop = asyncio.get_running_loop()
        # asyncio has no API that lists a task's timeouts, but each of them is scheduled by `call_at`.
        if loop not in _monitored_loops:
            _monitored_loops.add(loop)
            vars(loop)["call_at"] = partial(self._schedule_callback, loop.call_at)

    def has_active_timer(self) -> bool:
        self._handles = {handle for handle in self._handles if not handle.cancelled()}
        return bool(self._handles)

    @staticmethod
    def _schedule_callback(
        call_at: Callable[..., asyncio.TimerHandle],
        when: float,
        callback: Callable[..., object],
        *args: Any,
        **options: Any,
    ) -> asyncio.TimerHandle:
        monitor = _current_monitor.get()
        # Another library's timer, such as one that flushes a log, does not affect the function's result.
        if not monitor or not str(getattr(callback, "__module__", "")).startswith("asyncio."):
            return call_at(when, callback, *args, **options)

        def run_callback() -> None:
            monitor._handles.discard(handle)
            callback(*args)

        handle = call_at(when, run_callback, **options)
        monitor._handles.add(handle)
        monitor._on_timer_start()
        return handle
