// API response types other than the task types of the client library.
import type { AcknowledgementStatus, Counts, DocumentStatus, Retry, Submission, Subscription, Task, TaskEvent } from "../../../clients/typescript/src/types";

export type * from "../../../clients/typescript/src/types";

export type Role = "viewer" | "worker" | "submitter" | "operator" | "auditor" | "admin" | "partner";
/** By domain. */
export type Roles = Record<string, Role | Role[]>;

/** A page of a list, such as `{tasks: [...], next}`. */
export type Listing<Key extends string, Item> = Record<Key, Item[]> & { next: string | null };

export interface Named {
  name: string;
  domain: string;
}

export interface StoredEntity extends Named {
  /** Why this server cannot use the stored settings, such as a missing time zone. */
  settings_error: string | null;
}

export interface Me {
  name: string;
  administrator: boolean;
  read_only: boolean;
  roles: Roles;
  /** Set for the role `partner`. */
  partner?: string;
}

export interface Domain {
  name: string;
  shard: number;
  publish_output: boolean;
}

export interface User {
  name: string;
  roles: Roles;
  partner?: string;
  revoked: boolean;
  token?: string;
  token_expires_at?: string;
  /** Only for a user of single sign-on. */
  issuer?: string;
  sessions?: { expires_at: string }[];
  updated_at: string;
}

export type Point = { at: string } & Record<
  "submitted" | "restarted" | "attempts" | "outcomes" | "failures" | "done" | "failed" | "aborted" | "wait_ms" | "run_ms" | "backlog",
  number
>;

export interface Stats {
  status: Counts;
  groups?: { domain: string; key: string; status: Counts }[];
  series?: { points: Point[] }[];
}

export interface EffectiveSetting<Value> {
  value: Value | null;
  source: "api" | "file" | "default";
}

export interface ServiceState extends Named {
  partitions: number;
  subscriptions: Subscription[];
  held: boolean;
  hold_reason: string | null;
  hold_until: string | null;
  /** Whether it has settings that a DELETE would remove. */
  stored: boolean;
  has_command: boolean;
  effective: Record<"concurrency" | "concurrency_per_key" | "timeout_ms" | "threshold", EffectiveSetting<number>>
    & Record<"on_abort" | "kind" | "interruption", EffectiveSetting<string>>
    & { rate: EffectiveSetting<{ limit: number; per_ms: number }>; retry: EffectiveSetting<Retry> };
  counts: Counts;
  workers: string[];
}

export interface CertificateDetails {
  owner: "local" | "partner";
  subject: string;
  sha256: string;
  valid_from: string;
  expires_at: string;
}

export interface As2Settings extends Record<"sign" | "encrypt" | "compress" | "signed_mdn" | "require_signature" | "require_encryption", boolean> {
  local_id: string;
  partner_id: string;
  digest: string;
  cipher: string;
  mdn: "sync" | "async" | "none";
  mdn_timeout_ms: number;
  certificate_details: CertificateDetails[];
}

export interface Partner extends StoredEntity {
  /** Null for a partner that only sends. */
  url: string | null;
  as2: As2Settings | null;
  poll: { directory: string | null; url: string | null; interval_ms: number; pattern: string | null; stable_ms: number; move_to: string | null; rename: boolean } | null;
  poll_error: { message: string; since: string } | null;
  retry: Retry | null;
  rate: { limit: number; per_ms: number } | null;
  concurrency: number;
  ordered: boolean;
  queue: string | null;
  timeout_ms: number;
  window: { cron: string; zone: string; duration_ms: number } | null;
  breaker: { failures: number; probe_ms: number } | null;
  host_key: string | null;
  file_name: string | null;
  upload: "rename" | "direct" | null;
  subscriptions: Subscription[];
  allowed_types: Subscription[];
  credentials: string[];
  header_names: string[];
  held: boolean;
  hold_reason: string | null;
  hold_until: string | null;
  held_by_breaker: boolean;
  paused_until: string | null;
}

export interface Queue extends StoredEntity {
  cron: string | null;
  zone: string | null;
  draining: boolean;
  last_drain: { succeeded: number; failed: number; skipped_partners: number } | null;
  next_run: string | null;
  last_run: string | null;
}

export type CalendarList = "minutes" | "hours" | "days_of_month" | "months" | "days_of_week";

export interface Schedule extends StoredEntity, Record<CalendarList, number[] | null> {
  type: "once" | "repeat" | "complex";
  at: string | null;
  interval_ms: number | null;
  cron: string | null;
  zone: string;
  start: string | null;
  end: string | null;
  description: string | null;
  run_as: string | null;
  target: string;
  lateness_ms: number;
  lateness_action: "run" | "skip" | "suspend";
  overlap: boolean;
  task: Submission;
  state: "active" | "running" | "suspended" | "expired";
  next_run: string | null;
  last_run: string | null;
  last_task: string | null;
  skipped: number;
  parent: string | null;
  children: Schedule[];
}

export interface DocumentRecord {
  id: string;
  domain: string;
  content_type: string | null;
  size: number;
  sha256: string | null;
  status: DocumentStatus;
  acknowledgement: { status: AcknowledgementStatus } | null;
  attributes: Record<string, string>;
  tasks: Task[];
  course: TaskEvent[];
}

export interface Change {
  at: string;
  by: string;
  domain: string | null;
  subject: string;
  name: string | null;
  verb: string;
  reason: string | null;
  before: object | null;
  after: object | null;
  replaced_credentials: string[];
  /** These three are set only for an operation on many tasks. */
  filter: object | null;
  matched: number | null;
  changed: number | null;
}

export interface SecretUsage {
  fingerprint: string;
  role: "current" | "previous";
  nodes: string[];
  partners: number;
  needed: boolean;
}

export interface ClusterNode {
  name: string;
  address: string | null;
  self: boolean;
  journal: "sqlite" | "kafka";
  /** The shards that it owns. */
  shards: number[];
  standby_shards: number[];
  catching_up_shards: number[];
  lag: number | null;
}
