// Task and event types, as defined in schemas/openapi.yaml.

export type Status =
  | "NEW" | "QUEUED" | "PENDING" | "HELD" | "RATE-REGULATED" | "DELIVERING" | "RUNNING"
  | "DONE" | "FAILED" | "STOPPED" | "ABORTED";
export type RunState =
  | "NOT_STARTED" | "MEDIATING" | "QUEUED" | "RUNNING" | "INTERRUPTING"
  | "INTERRUPTED" | "RESUBMITTED" | "COMPLETED" | "ABORTED";
export type EventType =
  | "Created" | "Attempted" | "Failed" | "Aborted" | "Held" | "Interrupted" | "Succeeded" | "Released" | "Queued"
  | "Regulated" | "InterruptRequested" | "Resubmitted" | "Restarted" | "Returned" | "Progressed" | "Spawned" | "Delegated"
  | "Prolonged" | "Erased" | "Removed" | "Checkpointed" | "Suspended" | "Signaled"
  | "EnvelopeRead" | "Acknowledged" | "AcknowledgementOverdue";
/** The first line has those of a delivery, and the second those of an inbound task. */
export type AcknowledgementStatus =
  | "AWAITING" | "ACCEPTED" | "ACCEPTED_WITH_ERRORS" | "PARTIALLY_ACCEPTED" | "REJECTED" | "OVERDUE"
  | "READING" | "MATCHED" | "UNMATCHED" | "ANSWERED" | "MALFORMED";
export type Kind = "process" | "action" | "agent" | "agent_action" | "transmission";
export type Interruption = "none" | "interruptible" | "resubmittable";
export type Action = "interrupt" | "resubmit" | "restart" | "retry";
export type DocumentStatus = "PENDING" | "DONE" | "FAILED";

export interface Retry {
  limit: number;
  wait_ms: number;
  factor: number;
  max_wait_ms?: number | null;
  jitter?: number;
}

export interface Progress {
  done: number;
  total?: number | null;
}

export interface Origin {
  name?: string | null;
  link?: string | null;
}

export interface TaskOptions {
  retry?: Partial<Retry> | "default" | "fa" | "webhook";
  run_at?: string | Date;
  delay_ms?: number;
  priority?: number;
  timeout_ms?: number;
  idempotency_key?: string;
  mediation_key?: string;
  /** For a job. The keys of one service and priority are dispatched round-robin. */
  fairness_key?: string;
  parent?: string;
  after?: string[];
  kind?: Kind;
  items?: number;
  long_running?: boolean;
  interruption?: Interruption;
  on_abort?: "stay" | "retry";
  attributes?: Record<string, string>;
  origin?: Origin;
  steps?: Submission[];
  /** For a delivery over HTTP. No response of the API shows them. */
  headers?: Record<string, string>;
  /** By default, those of the active OpenTelemetry span, or else of the parent task. */
  traceparent?: string;
  tracestate?: string;
}

/** A job names a service. A delivery names a partner and carries a document. */
export interface Submission extends TaskOptions {
  service?: string;
  input?: unknown;
  partner?: string;
  document?: { id?: string; content_type?: string; content?: string; content_base64?: string };
}

export interface MessageOptions extends Pick<TaskOptions, "attributes" | "idempotency_key" | "mediation_key" | "priority" | "run_at" | "delay_ms" | "origin" | "traceparent" | "tracestate"> {
  content_type?: string;
  document_id?: string;
}

export interface PublishedMessage {
  /** The id of the document that the tasks share. */
  document: string;
  /** One task for each subscriber. */
  ids: string[];
}

export interface ReceiveOptions extends Pick<TaskOptions, "attributes" | "idempotency_key"> {
  content_type?: string;
  file_name?: string;
}

export interface ReceivedDocument {
  /** The inbound task. */
  id: string;
  document: string;
  sha256: string;
  /** One task for each subscriber. Empty for a token with the role partner. */
  ids: string[];
}

export interface Subscription {
  /** A type such as `order.shipped`, a prefix such as `order.*`, or `*`. */
  type: string;
  /** A message must have all of them. */
  attributes?: Record<string, string>;
}

export interface AcknowledgementVerdict {
  type: "997" | "999" | "TA1" | "CONTRL";
  /** AWAITING confirms only the receipt of the interchange. */
  status: AcknowledgementStatus;
  /** Quotes the segments that report errors. */
  message: string | null;
  /** In `responses`, the inbound task. In `received`, the delivery, or null if none matches. */
  task: string | null;
}

/** An X12 group or an EDIFACT interchange of a delivery. */
export interface SentEnvelope {
  type: "group" | "interchange";
  interchange: string;
  control_number: string;
  functional_id: string | null;
  status: AcknowledgementStatus;
  responses: (AcknowledgementVerdict & { at: string })[];
}

/** It has only `status` while the envelopes are read, after an erasure, and in a list if it is large. */
export interface Acknowledgement {
  status: AcknowledgementStatus;
  due_at?: string | null;
  error?: string | null;
  envelopes?: SentEnvelope[];
  received?: (AcknowledgementVerdict & Pick<SentEnvelope, "control_number" | "functional_id">)[];
  /** The tasks that acknowledge an inbound document. */
  generated?: string[];
}

export interface Task<Output = unknown> {
  id: string;
  domain: string;
  service: string | null;
  partner: string | null;
  /** Set if the document came from `partner`. */
  inbound?: boolean;
  queue: string | null;
  schedule: string | null;
  document: { id: string; content_type: string | null; size: number; status: DocumentStatus } | null;
  status: Status;
  run_state: RunState;
  /** In a list, a large input or output is null. */
  input: unknown;
  input_size: number;
  output: Output | null;
  output_size: number;
  retry: Retry;
  retries: number;
  run_at: string | null;
  delay_ms: number | null;
  priority: number;
  timeout_ms: number | null;
  idempotency_key: string | null;
  mediation_key: string | null;
  fairness_key: string | null;
  parent: string | null;
  after: string[];
  /** The ids of the tasks that this task currently waits for. */
  blocked_by: string[];
  /** Null if the task has ended, or an attempt is running. `type` is such as hold, retry_wait or no_worker. */
  wait_reason: { type: string; message: string; until: string | null } | null;
  kind: Kind;
  items: number | null;
  long_running: boolean;
  interruption: Interruption;
  on_abort: "stay" | "retry";
  was_aborted: boolean;
  attributes: Record<string, string>;
  origin: Origin | null;
  node: string | null;
  worker: string | null;
  process_id: number | null;
  next_attempt_at: string | null;
  transport_status: "success" | "fail" | null;
  transport_message: string | null;
  transport_time_ms: number | null;
  progress: Progress | null;
  resubmitted_as: string | null;
  resubmitted_from: string | null;
  created_at: string;
  started_at: string | null;
  updated_at: string;
  /** If set, `input` and `output` are null, and each attribute value is empty. */
  erased_at: string | null;
  actions: Action[];
  /** Present if a message made the task. */
  message_type?: string;
  /** Present once the task has been attempted as a workflow. */
  workflow?: true;
  /** Present if the envelopes of its X12 or EDIFACT document are tracked. */
  acknowledgement?: Acknowledgement;
  /** Present on a child whose result a workflow awaits. */
  awaited?: true;
  /** Present while a workflow is suspended. `blocked_by` then has its unfinished children. */
  waiting_for?: { signals: string[]; until: string | null };
  traceparent?: string;
  tracestate?: string;
}

export interface AttemptRecord {
  number: number;
  /** The `seq` of its Attempted event. */
  seq: number;
  started_at: string;
  ended_at: string | null;
  transport_time_ms: number | null;
  node: string | null;
  worker: string | null;
  /** The type of the event that ended it; null while it is in progress. */
  outcome: string | null;
  cause: string | null;
  message: string | null;
  output: unknown;
  /** The remaining fields are present for a delivery. Credentials are replaced by `[hidden]`. */
  url?: string | null;
  /** The HTTP status, FTP reply code or SFTP status. */
  status_code?: number | null;
  request_headers?: Record<string, string> | null;
  response_headers?: Record<string, string> | null;
  /** An AS2 MDN, as a MIME entity. `mdn_base64` has its exact bytes if they are not UTF-8. */
  mdn?: string;
  mdn_base64?: string;
}

export interface TaskEvent {
  task: string;
  seq: number;
  type: EventType;
  at: string;
  by: string;
  domain: string;
  status: Status;
  run_state: RunState;
  retries: number;
  service?: string;
  partner?: string;
  inbound?: boolean;
  node?: string;
  worker?: string;
  message?: string;
  attempt_seq?: number;
  transport_time_ms?: number;
  wait_ms?: number;
  final?: boolean;
  progress?: Progress;
  resubmitted_as?: string;
  child?: string;
  queue?: string;
  long_running?: boolean;
  next_attempt_at?: string;
  resubmit?: boolean;
  ends_retry_wait?: boolean;
  /** On Failed; absent for an ordinary failure. */
  cause?: "uncertain" | "unavailable" | "throttled" | "gone" | "stale_session";
  /** The id of the task whose failure caused this one. */
  failed_by?: string;
  /** The remaining fields are present on Created events. */
  document?: { id?: string; content_type?: string; size: number };
  message_type?: string;
  priority?: number;
  idempotency_key?: string;
  fairness_key?: string;
  mediation_key?: string;
  parent?: string;
  schedule?: string;
  resubmitted_from?: string;
  after?: string[];
  attributes?: Record<string, string>;
  traceparent?: string;
  tracestate?: string;
  acknowledgement?: AcknowledgementStatus;
}

/** A step's result, or with the status `waiting` one of its timers. Times are milliseconds since 1970. */
export interface Checkpoint {
  name: string;
  kind: "step" | "sleep" | "signal" | "call" | "delivery";
  status: "done" | "failed" | "interrupted" | "waiting";
  value?: unknown;
  /** The number of this timer within the step, starting at 1. */
  wait?: number;
  until?: number;
  started_at?: number;
  /** The `seq` of the signal that the step consumed. */
  signal?: number;
  /** The child's id. */
  task?: string;
  /** The failed or interrupted step because of which this step was called. */
  cause?: string;
}

interface Entry<Type> {
  type: Type;
  seq: number;
  /** Milliseconds since 1970. */
  at: number;
}

export type CheckpointEntry = Entry<"checkpoint"> & Checkpoint;
export type SignalEntry = Entry<"signal"> & { name: string; value?: unknown };
export type ChildEntry = Entry<"child"> & { task: string; status: Status; value?: unknown; value_omitted?: true; message?: string };
/** An entry of a workflow's history. */
export type HistoryEntry = CheckpointEntry | SignalEntry | ChildEntry | Entry<"interrupt"> | (Entry<"discarded"> & { name: string });

export interface Filter {
  id?: string;
  status?: Status | Status[];
  run_state?: RunState | RunState[];
  service?: string;
  partner?: string;
  queue?: string;
  schedule?: string;
  document?: string;
  parent?: string;
  node?: string;
  idempotency_key?: string;
  long_running?: boolean;
  was_aborted?: boolean;
  acknowledgement?: AcknowledgementStatus | AcknowledgementStatus[];
  inbound?: boolean;
  created_after?: string | Date;
  created_before?: string | Date;
  ended_after?: string | Date;
  ended_before?: string | Date;
  /** Text in the last failure's message, in any letter case. */
  message?: string;
  /** The `id` of a FailureGroup. */
  failure_group?: string;
  attributes?: Record<string, string>;
}

export type Counts = Partial<Record<Status, number>>;

/** The tasks whose last failures have messages that differ only in ids and numbers. */
export interface FailureGroup {
  id: string;
  domain: string;
  pattern: string;
  count: number;
  status: Counts;
  last_updated_at: string;
  example: { id: string; service: string | null; partner: string | null; message: string };
  /** Selects exactly these tasks, as the `filter` of a bulk action. */
  filter: Record<string, string | boolean>;
}

/** Both fields are absent in a dry run. */
export interface ErasureState {
  /** With `pending`, the server completes the work by itself. */
  state?: "erased" | "pending";
  /** On Kafka, when the journal topic and every running node will no longer have the data. */
  due_by?: string | null;
}

export interface ErasureResult extends ErasureState {
  matched: number;
  /** Excludes tasks that were erased earlier. */
  erased: number;
  /** The number of matching tasks that were not erased, because they have not ended. */
  unfinished: number;
  /** The first 100 of them. */
  unfinished_ids: string[];
}

export interface SourcePartition {
  partition: number;
  /** The next offset to read. */
  offset: number;
  /** These three are null until a broker has answered. */
  start_offset: number | null;
  end_offset: number | null;
  lag: number | null;
  /** Whether the topic no longer has `offset`. */
  lost: boolean;
}

export interface Source {
  name: string;
  domain: string;
  topic: string;
  service: string | null;
  partner: string | null;
  message_type: string | null;
  ordered: boolean;
  state: "stopped" | "starting" | "running" | "paused" | "error" | "offset_lost";
  node: string | null;
  pause_reason: string | null;
  /** It remains after the source has resumed. */
  last_error: string | null;
  last_error_at: string | null;
  lag: number | null;
  partitions: SourcePartition[];
}

/** A service's limits and task defaults. Null selects the configuration file's value, or the default. */
export interface ServicePolicy {
  concurrency: number | null;
  concurrency_per_key: number | null;
  rate: { limit: number; per_ms: number } | null;
  retry: Retry | null;
  timeout_ms: number | null;
  on_abort: "stay" | "retry" | null;
  kind: Kind | null;
  interruption: Interruption | null;
  threshold: number | null;
}

export interface ServiceSettings extends Partial<Omit<ServicePolicy, "retry">> {
  retry?: TaskOptions["retry"] | null;
  partitions?: number;
  subscriptions?: Subscription[];
}

export interface Service extends ServicePolicy {
  name: string;
  domain: string;
  partitions: number;
  subscriptions: Subscription[];
  /** The shards that its jobs are spread over. */
  shards: number[];
  held: boolean;
  hold_reason: string | null;
  hold_until: string | null;
  stored: boolean;
  configured: boolean;
  has_command: boolean;
  effective: { [Name in keyof ServicePolicy]: { value: ServicePolicy[Name]; source: "api" | "file" | "default" } };
  counts: Counts;
  workers: string[];
  /** These two are null unless it is stored. */
  created_at: string | null;
  updated_at: string | null;
}
