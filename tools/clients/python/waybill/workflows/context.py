"""The API of a workflow function."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from ..attempt import PermanentFailure, running_attempt
from ..client import build_delivery, build_job
from ..transport import encode_json
from ..types import Retry, TaskOptions
from .limits import validate_duration, validate_name
from .operations import ChildCall, SignalWait, Sleep, StepCall
from .retry import resolve_retry_policy
from .step import Step

if TYPE_CHECKING:
    from .run import Run

type WorkflowFunction = Callable[[WorkflowContext, Any], Coroutine[Any, Any, Any]]


class Workflow:
    def __init__(self, function: WorkflowFunction) -> None:
        #: The undecorated function, which another workflow can call with its own context.
        self.function = function


def workflow(function: WorkflowFunction) -> Workflow:
    """Makes `async def function(context, input)` a durable workflow, which a Worker accepts as a handler."""
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"a workflow must be an async function, not {function!r}")
    return Workflow(function)


class WorkflowContext:
    """Each `name` identifies a stored result. A repeated name gets the suffix `#2`, `#3` and so on.

    The methods assign that suffix when they are called, and return a coroutine.
    """

    def __init__(self, run: Run) -> None:
        #: The id of the workflow's task.
        self.task = run.task
        self._run = run
        self._use_counts: dict[str, int] = {}

    def run_step(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: Any,
        retry: Retry | None = None,
        interruptible: bool = True,
        **kwargs: Any,
    ) -> Coroutine[Any, Any, Any]:
        """Calls `function` unless its result is stored. Returns parsed JSON, or raises StepFailed.

        `retry` defaults to 5 retries, 300 ms apart. Unless `interruptible`, an interrupt is delayed until
        this step has a result; use that for compensation.
        """
        if not callable(function):
            raise TypeError(f"step {name} needs a function, not a value of type {type(function).__name__}")
        unique_name, policy = self._allocate_name(name), resolve_retry_policy(retry)
        operation = StepCall(self._run, unique_name, partial(function, *args, **kwargs), policy)
        operation.is_interruptible = interruptible
        return self._run.create_coroutine(operation)

    def sleep(self, name: str, seconds: float) -> Coroutine[Any, Any, None]:
        validate_duration("seconds", seconds)
        return self._run.create_coroutine(Sleep(self._run, self._allocate_name(name), seconds))

    def wait_for_signal(self, name: str, timeout: float | None = None) -> Coroutine[Any, Any, Any]:
        """Returns the payload of the oldest unconsumed signal with that `name`. Raises TimeoutError."""
        if timeout is not None:
            validate_duration("timeout", timeout)
        return self._run.create_coroutine(SignalWait(self._run, self._allocate_name(name), name, timeout))

    def call_task(
        self, name: str, service: str, input: Any = None, **options: Unpack[TaskOptions]
    ) -> Coroutine[Any, Any, Any]:
        """Submits a child job, and returns its output. Raises TaskFailed."""
        return self._call_child(name, build_job(service, input) | options)

    def deliver_document(
        self,
        name: str,
        partner: str,
        content: bytes | str,
        *,
        content_type: str | None = None,
        document_id: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Coroutine[Any, Any, Any]:
        """Submits a child delivery, and returns its output when it is DONE. Raises TaskFailed."""
        return self._call_child(name, build_delivery(partner, content, content_type, document_id) | options)

    async def wait_for_first[Key](self, branches: Mapping[Key, Awaitable[Any]]) -> tuple[Key, Any]:
        """Returns the key and the result of the first of `branches` to complete, and cancels the others."""
        futures = {key: asyncio.ensure_future(branch) for key, branch in branches.items()}
        try:
            done, _ = await asyncio.wait(futures.values(), return_when=asyncio.FIRST_COMPLETED)
        finally:
            for future in futures.values():
                future.cancel()
        key = next(key for key, future in futures.items() if future in done)
        return key, futures[key].result()

    def _call_child(self, name: str, submission: Mapping[str, Any]) -> Coroutine[Any, Any, Any]:
        if reserved_fields := submission.keys() & {"parent", "idempotency_key"}:
            raise TypeError(f"the workflow sets the {' and '.join(sorted(reserved_fields))} of step {name}")
        # Copies now, because the function may mutate the input before the submit.
        copy = json.loads(encode_json(submission))
        return self._run.create_coroutine(ChildCall(self._run, self._allocate_name(name), copy))

    def _allocate_name(self, name: str) -> str:
        if isinstance(step := running_attempt.get(None), Step) and step._run is self._run:
            raise PermanentFailure(
                f"step {name} was called inside step {step.name}; call it from the workflow function"
            )
        unique_name, use_count = name, self._use_counts.get(name, 0)
        while unique_name in self._use_counts:
            use_count += 1
            unique_name = f"{name}#{use_count}"
        validate_name(unique_name)
        self._use_counts[unique_name] = 1
        self._use_counts[name] = max(use_count, 1)
        return unique_name
