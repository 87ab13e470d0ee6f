"""Blocking and asyncio I/O behind one interface, so that the request logic is written once, as coroutines."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, cast


class AsyncioRuntime:
    async def call_blocking[Result](self, function: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(function)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class BlockingRuntime:
    """Never suspends, so `run_blocking` needs no event loop."""

    async def call_blocking[Result](self, function: Callable[[], Result]) -> Result:
        return function()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


type Runtime = AsyncioRuntime | BlockingRuntime


def run_blocking[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Returns the result of `coroutine`, which must await only a BlockingRuntime."""
    try:
        coroutine.send(None)
    except StopIteration as completion:
        return cast(Result, completion.value)
    raise RuntimeError(f"{coroutine!r} suspended outside an event loop")
