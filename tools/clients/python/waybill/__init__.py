"""Client and worker for the waybill task server."""

from .attempt import Attempt, Interrupted, PermanentFailure, current_attempt
from .client import AsyncClient, Client, TaskErased, TaskFailed
from .transport import Refused, Unreachable, WaybillError
from .types import (
    Acknowledgement,
    AttemptRecord,
    CheckpointEntry,
    ErasureResult,
    Event,
    EventType,
    FailureGroup,
    Filter,
    MessageOptions,
    PublishedMessage,
    ReceivedDocument,
    Service,
    ServicePolicy,
    Source,
    Submission,
    Subscription,
    Task,
    TaskOptions,
)
from .worker import Worker
from .workflows.context import Workflow, WorkflowContext, workflow
from .workflows.errors import StepFailed
from .workflows.step import Step, current_step
from .workflows.testing import SimulationResult, simulate_workflow

__all__ = [
    "Acknowledgement",
    "AsyncClient",
    "Attempt",
    "AttemptRecord",
    "CheckpointEntry",
    "Client",
    "ErasureResult",
    "Event",
    "EventType",
    "FailureGroup",
    "Filter",
    "Interrupted",
    "MessageOptions",
    "PermanentFailure",
    "PublishedMessage",
    "ReceivedDocument",
    "Refused",
    "Service",
    "ServicePolicy",
    "Source",
    "SimulationResult",
    "Step",
    "StepFailed",
    "Submission",
    "Subscription",
    "Task",
    "TaskErased",
    "TaskFailed",
    "TaskOptions",
    "Unreachable",
    "WaybillError",
    "Worker",
    "Workflow",
    "WorkflowContext",
    "current_attempt",
    "current_step",
    "simulate_workflow",
    "workflow",
]
