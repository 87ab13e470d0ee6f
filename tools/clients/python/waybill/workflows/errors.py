"""The exceptions that stored step results raise in a workflow function."""

from typing import cast

from ..attempt import Interrupted
from ..client import TaskFailed
from ..transport import WaybillError
from ..types import Checkpoint, Task

_STEP_ATTRIBUTE = "_waybill_step"


class StepFailed(WaybillError):
    """A step has failed and has no retry left. `type` and `detail` describe the original exception."""

    def __init__(self, step: str, type: str, detail: str) -> None:
        super().__init__(step, type, detail)
        self.step, self.type, self.detail = step, type, detail

    def __str__(self) -> str:
        return f"step {self.step} failed: {self.type}: {self.detail}"


def create_step_error(checkpoint: Checkpoint) -> BaseException:
    """Uses only `checkpoint`, so that the first execution and a replay raise the same exception."""
    name = checkpoint["name"]
    if checkpoint["status"] == "interrupted":
        return Interrupted(f"the workflow was interrupted at step {name}")
    # The server accepts any value, and a worker in another language may have written it.
    value = checkpoint.get("value")
    failure = {"type": "Error", "message": ""} | (value if isinstance(value, dict) else {})
    error: Exception
    if "status" in failure:
        child = {
            "id": checkpoint.get("task"),
            "status": failure["status"],
            "transport_message": failure["message"],
        }
        error = TaskFailed(cast(Task, child))
    elif checkpoint["kind"] == "signal":
        error = TimeoutError(failure["message"])
    else:
        error = StepFailed(name, failure["type"], failure["message"])
    setattr(error, _STEP_ATTRIBUTE, name)
    return error


def find_failed_step(error: BaseException) -> str | None:
    """Returns the step whose stored failure is `error`, a member of it, or one of its causes."""
    candidates = [error]
    for candidate in candidates:
        if hasattr(candidate, _STEP_ATTRIBUTE):
            return cast(str, getattr(candidate, _STEP_ATTRIBUTE))
        members = candidate.exceptions if isinstance(candidate, BaseExceptionGroup) else ()
        related = (*members, candidate.__cause__, candidate.__context__)
        candidates.extend(other for other in related if other is not None and other not in candidates)
    return None
