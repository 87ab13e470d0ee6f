"""Runs a workflow in a unit test, with no server and with a clock that skips sleeps and timeouts."""

import asyncio
import base64
import inspect
import itertools
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..attempt import Attempt, running_attempt
from ..executor import Handlers, validate_handlers
from ..outcomes import make_failure
from ..reporter import Report, ReportResult
from ..transport import Refused, WaybillError, encode_json
from ..types import Retry, Submission
from .context import Workflow, WorkflowContext
from .history import Entry
from .run import Run


@dataclass
class SimulationResult:
    output: Any = None
    #: The names of the steps that have a result, in order of completion.
    steps: list[str] = field(default_factory=list)
    #: Pairs of a partner and a document's content. Every delivery succeeds.
    deliveries: list[tuple[str, bytes]] = field(default_factory=list)
    #: The total time that the clock skipped.
    skipped_seconds: float = 0


def _create_attempt(task: str, service: str, input: Any, **fields: Any) -> Attempt:
    claimed = {"task": task, "token": "", "service": service, "attempt": 1, **fields}
    return Attempt(claimed | {"input": json.loads(encode_json(input))})


def _validate_submission(task: dict[str, Any]) -> None:
    """Rejects unknown fields, as the server does."""
    retry = task.get("retry")
    if not isinstance(retry, dict | str | None):
        raise Refused(400, "invalid", f"retry must be a dict or the name of a preset, not {retry!r}")
    unknown_fields = task.keys() - Submission.__optional_keys__ - {"awaited", "compensates"}
    if isinstance(retry, dict):
        unknown_fields |= {f"retry.{name}" for name in retry.keys() - Retry.__optional_keys__}
    if unknown_fields:
        raise Refused(400, "invalid", f"{min(unknown_fields)} is not a known field")


class SimulatedSession:
    thread_pool = None

    def __init__(self, signals: Iterable[tuple[str, Any]], services: Handlers) -> None:
        self.result = SimulationResult()
        #: Why the session ended the run, if the function did not succeed.
        self.failure: str | None = None
        #: An entry's `seq` is its index plus 1.
        self.entries: list[Entry] = []
        self._services = services
        self._child_numbers = itertools.count(1)
        for name, payload in signals:
            self._add_entry("signal", at=self.get_time() - 1, name=name, value=payload)

    def is_stopping(self) -> bool:
        return False

    def get_time(self) -> int:
        return round(1000 * (time.time() + self.result.skipped_seconds))

    async def send_report(self, report: Report) -> ReportResult:
        fields = json.loads(report.text)
        self.result.steps += [each["name"] for each in fields["checkpoints"] if each["status"] != "waiting"]
        self.result.output = fields.get("output")
        cursor = fields.get("cursor", 0)
        if report.status in ("fail", "interrupted"):
            self.failure = fields.get("message", "the workflow was interrupted")
        elif report.status == "suspend" and cursor == len(self.entries):
            if "until" not in fields:
                self.failure = (
                    f"the workflow waits forever for the signals {fields['signals']}; pass one in signals"
                )
                return {"ok": True, "suspended": True}
            self.result.skipped_seconds += max(0, fields["until"] - self.get_time()) / 1000
        return {
            "ok": True,
            "entries": self.entries[cursor:],
            "cursor": len(self.entries),
            "now": self.get_time(),
        }

    async def submit_tasks(self, tasks: list[dict[str, Any]]) -> list[str]:
        for task in tasks:
            _validate_submission(task)
            if "service" in task and task["service"] not in self._services:
                detail = f"services has no handler for the service {task['service']}"
                raise Refused(400, "unknown_service", detail)
        return await asyncio.gather(*map(self._run_child, tasks))

    def _add_entry(self, type: str, **fields: Any) -> None:
        entry = {"seq": len(self.entries) + 1, "at": self.get_time(), "type": type, **fields}
        self.entries.append(json.loads(encode_json(entry)))

    async def _run_child(self, submission: dict[str, Any]) -> str:
        task = f"child-{next(self._child_numbers)}"
        attempt = _create_attempt(task, submission.get("service", ""), submission.get("input"))
        running_attempt.set(attempt)
        try:
            self._add_entry(
                "child", task=task, status="DONE", value=await self._call_handler(attempt, submission)
            )
        except Exception as error:
            self._add_entry(
                "child", task=task, status="FAILED", message=make_failure(attempt, error)[1]["message"]
            )
        return task

    async def _call_handler(self, attempt: Attempt, submission: dict[str, Any]) -> Any:
        if "partner" in submission:
            content = base64.b64decode(submission["document"]["content_base64"])
            return self.result.deliveries.append((submission["partner"], content))
        handler = self._services[attempt.service]
        if isinstance(handler, Workflow):
            child_result = await simulate_workflow(handler, attempt.input, services=self._services)
            self.result.deliveries += child_result.deliveries
            return child_result.output
        output = handler(attempt.input)
        return await output if inspect.isawaitable(output) else output


async def simulate_workflow(
    workflow: Workflow,
    input: Any = None,
    *,
    signals: Iterable[tuple[str, Any]] = (),
    services: Handlers | None = None,
) -> SimulationResult:
    """Raises the exception that escapes from the workflow function.

    `signals` are pairs of a name and a payload, all sent before the workflow starts. `services` has the
    handlers or workflows that `call_task` names; each child is attempted once.
    """
    if not isinstance(workflow, Workflow):
        raise TypeError(f"workflow must be a function with the decorator @waybill.workflow, not {workflow!r}")
    validate_handlers(services or {})
    session = SimulatedSession(signals, services or {})
    claim = {"run": 0, "generation": 0, "now": session.get_time(), "after": 0, "cursor": len(session.entries)}
    attempt = _create_attempt("simulated", "workflow", input, workflow=claim | {"entries": session.entries})
    escaped_errors: list[BaseException] = []

    async def call_function(context: WorkflowContext, input: Any) -> Any:
        try:
            return await workflow.function(context, input)
        except BaseException as error:
            escaped_errors.append(error)
            raise

    run = Run(Workflow(call_function), session, attempt)
    try:
        await run.execute_attempt(attempt)
    finally:
        run.discard()
    if session.failure is not None:
        raise escaped_errors[0] if escaped_errors else WaybillError(session.failure)
    return session.result
