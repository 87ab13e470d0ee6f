"""Task and event types, as defined in schemas/openapi.yaml."""

from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

# fmt: off
Status = Literal[
    "NEW", "QUEUED", "PENDING", "HELD", "RATE-REGULATED", "DELIVERING", "RUNNING",
    "DONE", "FAILED", "STOPPED", "ABORTED",
]
RunState = Literal[
    "NOT_STARTED", "MEDIATING", "QUEUED", "RUNNING", "INTERRUPTING",
    "INTERRUPTED", "RESUBMITTED", "COMPLETED", "ABORTED",
]
EventType = Literal[
    "Created", "Attempted", "Failed", "Aborted", "Held", "Interrupted", "Succeeded", "Released", "Queued",
    "Regulated", "InterruptRequested", "Resubmitted", "Restarted", "Returned", "Progressed", "Spawned",
    "Delegated", "Prolonged", "Erased", "Removed", "Checkpointed", "Suspended", "Signaled",
    "EnvelopeRead", "Acknowledged", "AcknowledgementOverdue",
]
#: The first line has those of a delivery, and the second those of an inbound task.
AcknowledgementStatus = Literal[
    "AWAITING", "ACCEPTED", "ACCEPTED_WITH_ERRORS", "PARTIALLY_ACCEPTED", "REJECTED", "OVERDUE",
    "READING", "MATCHED", "UNMATCHED", "ANSWERED", "MALFORMED",
]
# fmt: on
Kind = Literal["process", "action", "agent", "agent_action", "transmission"]
Interruption = Literal["none", "interruptible", "resubmittable"]
StepKind = Literal["step", "sleep", "signal", "call", "delivery"]
StepStatus = Literal["done", "failed", "interrupted", "waiting"]


class Retry(TypedDict, total=False):
    limit: int
    wait_ms: int
    factor: float
    max_wait_ms: int
    jitter: float


class Rate(TypedDict):
    limit: int
    per_ms: int


class WaitReason(TypedDict):
    #: Such as hold, retry_wait or no_worker.
    type: str
    message: str
    #: When the wait ends, if that is known.
    until: str | None


class Progress(TypedDict):
    done: int
    total: NotRequired[int | None]


class Origin(TypedDict, total=False):
    name: str | None
    link: str | None


class Document(TypedDict, total=False):
    id: str
    content_type: str
    content: str
    content_base64: str


class TaskOptions(TypedDict, total=False):
    retry: Retry | Literal["default", "fa", "webhook"]
    run_at: str | datetime
    delay_ms: int
    priority: int
    timeout_ms: int
    idempotency_key: str
    mediation_key: str
    #: For a job. The keys of one service and priority are dispatched round-robin.
    fairness_key: str
    parent: str
    after: list[str]
    kind: Kind
    items: int
    long_running: bool
    interruption: Interruption
    on_abort: Literal["stay", "retry"]
    attributes: dict[str, str]
    origin: Origin
    steps: list[Submission]
    #: For a delivery over HTTP. No response of the API shows them.
    headers: dict[str, str]
    #: By default, those of the current OpenTelemetry span, or else of the parent task.
    traceparent: str
    tracestate: str


class Submission(TaskOptions, total=False):
    """A job names a service. A delivery names a partner and carries a document."""

    service: str
    input: Any
    partner: str
    document: Document


class MessageOptions(TypedDict, total=False):
    traceparent: str
    tracestate: str
    attributes: dict[str, str]
    idempotency_key: str
    mediation_key: str
    priority: int
    run_at: str | datetime
    delay_ms: int
    origin: Origin


class ReceivedDocument(TypedDict):
    #: The inbound task.
    id: str
    document: str
    sha256: str
    #: One task for each subscriber. Empty for a token with the role partner.
    ids: list[str]


class PublishedMessage(TypedDict):
    #: The id of the document that the tasks share.
    document: str
    #: One task for each subscriber.
    ids: list[str]


class Subscription(TypedDict):
    #: A type such as `order.shipped`, a prefix such as `order.*`, or `*`.
    type: str
    #: A message must have all of them.
    attributes: NotRequired[dict[str, str]]


class TaskDocument(TypedDict):
    id: str
    content_type: str | None
    size: int
    status: Literal["PENDING", "DONE", "FAILED"]


class WaitingFor(TypedDict):
    signals: list[str]
    until: str | None


class AcknowledgementVerdict(TypedDict):
    type: Literal["997", "999", "TA1", "CONTRL"]
    #: AWAITING confirms only the receipt of the interchange.
    status: AcknowledgementStatus
    #: Quotes the segments that report errors.
    message: str | None
    #: In `responses`, the inbound task. In `received`, the delivery, or None if none matches.
    task: str | None
    #: In `responses`.
    at: NotRequired[str]
    #: These two are in `received`.
    control_number: NotRequired[str]
    functional_id: NotRequired[str | None]


class SentEnvelope(TypedDict):
    """An X12 group or an EDIFACT interchange of a delivery."""

    type: Literal["group", "interchange"]
    interchange: str
    control_number: str
    functional_id: str | None
    status: AcknowledgementStatus
    responses: list[AcknowledgementVerdict]


class Acknowledgement(TypedDict):
    """It has only `status` while the envelopes are read, after an erasure, and in a list if it is large."""

    status: AcknowledgementStatus
    due_at: NotRequired[str | None]
    error: NotRequired[str | None]
    envelopes: NotRequired[list[SentEnvelope]]
    received: NotRequired[list[AcknowledgementVerdict]]
    #: The tasks that acknowledge an inbound document.
    generated: NotRequired[list[str]]


class Task(TypedDict):
    id: str
    domain: str
    service: str | None
    partner: str | None
    #: Set if the document came from `partner`.
    inbound: NotRequired[bool]
    queue: str | None
    schedule: str | None
    document: TaskDocument | None
    status: Status
    run_state: RunState
    #: In a list, a large input or output is None.
    input: Any
    input_size: int
    output: Any
    output_size: int
    retry: Retry
    retries: int
    run_at: str | None
    delay_ms: int | None
    priority: int
    timeout_ms: int | None
    idempotency_key: str | None
    mediation_key: str | None
    fairness_key: str | None
    parent: str | None
    after: list[str]
    #: The ids of the tasks that this task currently waits for.
    blocked_by: list[str]
    #: None if the task has ended, or an attempt is running.
    wait_reason: WaitReason | None
    kind: Kind
    items: int | None
    long_running: bool
    interruption: Interruption
    on_abort: Literal["stay", "retry"]
    was_aborted: bool
    attributes: dict[str, str]
    origin: Origin | None
    node: str | None
    worker: str | None
    process_id: int | None
    next_attempt_at: str | None
    transport_status: Literal["success", "fail"] | None
    transport_message: str | None
    transport_time_ms: int | None
    progress: Progress | None
    resubmitted_as: str | None
    resubmitted_from: str | None
    created_at: str
    started_at: str | None
    updated_at: str
    #: If set, `input` and `output` are None, and each attribute value is empty.
    erased_at: str | None
    actions: list[Literal["interrupt", "resubmit", "restart", "retry"]]
    #: Present if a message made the task.
    message_type: NotRequired[str]
    #: Present if the envelopes of its X12 or EDIFACT document are tracked.
    acknowledgement: NotRequired[Acknowledgement]
    #: Present once the task has been attempted as a workflow.
    workflow: NotRequired[bool]
    #: Present on a child whose result a workflow awaits.
    awaited: NotRequired[bool]
    #: Present while a workflow is suspended. `blocked_by` then has its unfinished children.
    waiting_for: NotRequired[WaitingFor]
    traceparent: NotRequired[str]
    tracestate: NotRequired[str]


class EventDetails(TypedDict, total=False):
    service: str
    partner: str
    inbound: bool
    acknowledgement: AcknowledgementStatus
    node: str
    worker: str
    message: str
    attempt_seq: int
    transport_time_ms: int
    wait_ms: int
    final: bool
    progress: Progress
    resubmitted_as: str
    child: str
    queue: str
    long_running: bool
    next_attempt_at: str
    resubmit: bool
    ends_retry_wait: bool
    #: On Failed; absent for an ordinary failure.
    cause: Literal["uncertain", "unavailable", "throttled", "gone", "stale_session"]
    #: The id of the task whose failure caused this one.
    failed_by: str
    #: The remaining fields are present on Created events.
    document: dict[str, Any]
    message_type: str
    priority: int
    idempotency_key: str
    fairness_key: str
    mediation_key: str
    parent: str
    schedule: str
    resubmitted_from: str
    after: list[str]
    attributes: dict[str, str]
    traceparent: str
    tracestate: str


class Event(EventDetails):
    task: str
    seq: int
    type: EventType
    at: str
    by: str
    domain: str
    status: Status
    run_state: RunState
    retries: int


class DeliveryEvidence(TypedDict, total=False):
    """Present on a delivery's attempts. Credentials are replaced by `[hidden]`."""

    url: str | None
    #: The HTTP status, FTP reply code or SFTP status.
    status_code: int | None
    request_headers: dict[str, str] | None
    response_headers: dict[str, str] | None
    #: An AS2 MDN, as a MIME entity. `mdn_base64` has its exact bytes if they are not UTF-8.
    mdn: str
    mdn_base64: str


class AttemptRecord(DeliveryEvidence):
    number: int
    #: The `seq` of its Attempted event.
    seq: int
    started_at: str
    ended_at: str | None
    transport_time_ms: int | None
    node: str | None
    worker: str | None
    #: The type of the event that ended it; None while it is in progress.
    outcome: str | None
    cause: str | None
    message: str | None
    output: Any


class Checkpoint(TypedDict):
    """A step's result, or with the status `waiting` one of its timers. Times are milliseconds since 1970."""

    name: str
    kind: StepKind
    status: StepStatus
    value: NotRequired[Any]
    #: The number of this timer within the step, starting at 1.
    wait: NotRequired[int]
    until: NotRequired[int]
    started_at: NotRequired[int]
    #: The `seq` of the signal that the step consumed.
    signal: NotRequired[int]
    #: The child's id.
    task: NotRequired[str]
    #: The failed or interrupted step because of which this step was called.
    cause: NotRequired[str]


class CheckpointEntry(Checkpoint):
    type: Literal["checkpoint"]
    seq: int
    at: int


class Filter(TypedDict, total=False):
    id: str
    status: Status | list[Status]
    run_state: RunState | list[RunState]
    service: str
    partner: str
    queue: str
    schedule: str
    document: str
    parent: str
    node: str
    idempotency_key: str
    long_running: bool
    inbound: bool
    was_aborted: bool
    acknowledgement: AcknowledgementStatus | list[AcknowledgementStatus]
    created_after: str | datetime
    created_before: str | datetime
    ended_after: str | datetime
    ended_before: str | datetime
    #: Text in the last failure's message, in any letter case.
    message: str
    #: The `id` of a FailureGroup.
    failure_group: str
    attributes: dict[str, str]


class FailureExample(TypedDict):
    id: str
    service: str | None
    partner: str | None
    message: str


class FailureGroup(TypedDict):
    """The tasks whose last failures have messages that differ only in ids and numbers."""

    id: str
    domain: str
    pattern: str
    count: int
    status: dict[Status, int]
    last_updated_at: str
    example: FailureExample
    #: Selects exactly these tasks, as the `filter` of a bulk action.
    filter: dict[str, str | bool]


class ErasureResult(TypedDict):
    matched: int
    #: Excludes tasks that were erased earlier.
    erased: int
    #: The number of matching tasks that were not erased, because they have not ended.
    unfinished: int
    #: The first 100 of them.
    unfinished_ids: list[str]
    #: Absent in a dry run. With `pending`, the server completes the work by itself.
    state: NotRequired[Literal["erased", "pending"]]
    #: On Kafka, when the journal topic and every running node will no longer have the data.
    due_by: NotRequired[str | None]


class SourcePartition(TypedDict):
    partition: int
    #: The next offset to read.
    offset: int
    #: These three are None until a broker has answered.
    start_offset: int | None
    end_offset: int | None
    lag: int | None
    #: Whether the topic no longer has `offset`.
    lost: bool


class Source(TypedDict):
    name: str
    domain: str
    topic: str
    service: str | None
    partner: str | None
    message_type: str | None
    ordered: bool
    state: Literal["stopped", "starting", "running", "paused", "error", "offset_lost"]
    node: str | None
    pause_reason: str | None
    #: It remains after the source has resumed.
    last_error: str | None
    last_error_at: str | None
    lag: int | None
    partitions: list[SourcePartition]


class ServicePolicy(TypedDict, total=False):
    """A service's limits and task defaults. None selects the configuration file's value, or the default."""

    concurrency: int | None
    concurrency_per_key: int | None
    rate: Rate | None
    retry: Retry | Literal["default", "fa", "webhook"] | None
    timeout_ms: int | None
    on_abort: Literal["stay", "retry"] | None
    kind: Kind | None
    interruption: Interruption | None
    threshold: int | None


class EffectiveSetting(TypedDict):
    value: Any
    source: Literal["api", "file", "default"]


class Service(ServicePolicy):
    name: str
    domain: str
    partitions: int
    subscriptions: list[Subscription]
    #: The shards that its jobs are spread over.
    shards: list[int]
    held: bool
    hold_reason: str | None
    hold_until: str | None
    stored: bool
    configured: bool
    has_command: bool
    #: By the names of ServicePolicy.
    effective: dict[str, EffectiveSetting]
    counts: dict[Status, int]
    workers: list[str]
    #: These two are None unless it is stored.
    created_at: str | None
    updated_at: str | None
