"""A step function's view of one attempt of its step."""

from typing import TYPE_CHECKING

from ..attempt import Attempt, running_attempt

if TYPE_CHECKING:
    from .run import Run


class RunAttempt(Attempt):
    """Sends progress and log lines with the run's current attempt, which changes at each suspension."""

    def __init__(self, run: Run, number: int) -> None:
        attempt = run.attempt
        super().__init__(
            {
                "task": run.task,
                "service": attempt.service,
                "message_type": attempt.message_type,
                "input": attempt.input,
                "attributes": attempt.attributes,
                "traceparent": attempt.traceparent,
                "tracestate": attempt.tracestate,
                "attempt": number,
                "token": "",
            }
        )
        self._run = run

    def progress(self, done: int, total: int | None = None) -> None:
        self._run.attempt.progress(done, total)

    def log(self, line: str) -> None:
        self._run.attempt.log(line)


class Step(RunAttempt):
    """`number` counts the attempts of this step. It is also `interrupted` if its result is not needed."""

    def __init__(self, run: Run, name: str, number: int) -> None:
        super().__init__(run, number)
        #: Has a suffix such as `#2` if the name was used before.
        self.name = name

    @property
    def key(self) -> str:
        """The same in every attempt of this step. Pass it to other systems as an idempotency key."""
        return self._run.get_step_key(self.name)


def current_step() -> Step:
    """Returns the step of the calling step function."""
    if not isinstance(step := running_attempt.get(None), Step):
        raise RuntimeError("current_step() was called outside a function that run_step called")
    return step
