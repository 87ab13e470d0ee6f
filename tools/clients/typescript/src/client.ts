// The API client: submits, queries and controls tasks.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { encodeJson, Transport, WaybillError } from "./transport.js";
import type { AttemptRecord, CheckpointEntry, Counts, ErasureResult, FailureGroup, Filter, MessageOptions, PublishedMessage, ReceivedDocument, ReceiveOptions, Service, ServiceSettings, Source, Submission, Task, TaskEvent, TaskOptions } from "./types.js";

/** `url`, `token` and `domain` default to WAYBILL_URL, WAYBILL_TOKEN and WAYBILL_DOMAIN. */
export interface ClientOptions {
  url?: string;
  token?: string;
  domain?: string;
  /** The retry timeout while the server is overloaded or unreachable. Default: 30 s. */
  patience_ms?: number;
}

export interface DeliveryOptions extends TaskOptions {
  content_type?: string;
  document_id?: string;
}

export interface WaitOptions {
  timeout_ms?: number;
}

/** A task reached a final status other than DONE. */
export class TaskFailed extends WaybillError {
  constructor(readonly task: Task) {
    super(`task ${task.id} is ${task.status}${task.transport_message ? `: ${task.transport_message}` : ""}`);
  }
}

/** A task is DONE, but its output was erased. */
export class TaskErased extends WaybillError {
  constructor(readonly task: Task) {
    super(`the output of task ${task.id} was erased at ${task.erased_at}`);
  }
}

export class WaitTimedOut extends WaybillError {}

/** Adds a random `idempotency_key` if there is none, so that a retry creates no duplicate task or signal. */
function addIdempotencyKey<Body extends { idempotency_key?: string }>(body: Body): Body {
  return { ...body, idempotency_key: body.idempotency_key ?? randomUUID() };
}

function buildDocument(content: Uint8Array | string, content_type?: string, id?: string): Submission["document"] {
  return { id, content_type, content_base64: Buffer.from(content).toString("base64") };
}

export function buildDelivery(partner: string, content: Uint8Array | string, { content_type, document_id, ...options }: DeliveryOptions = {}): Submission {
  return { partner, document: buildDocument(content, content_type, document_id), ...options };
}

function buildTaskPath(id: string, suffix = ""): string {
  return `/v1/tasks/${encodeURIComponent(id)}${suffix}`;
}

function buildServicePath(name: string): string {
  return `/v1/services/${encodeURIComponent(name)}`;
}

/** Returns the fields of a filter under the API's names. */
function flattenFilter({ attributes = {}, ...fields }: Filter): [string, unknown][] {
  return [...Object.entries(fields), ...Object.entries(attributes).map(([name, value]): [string, unknown] => [`attribute.${name}`, value])];
}

function buildQuery(filter: Filter): Record<string, string> {
  const fields = flattenFilter(Object.fromEntries(Object.entries(filter).filter(([, value]) => value != null)));
  return Object.fromEntries(fields.map(([name, value]) => [name, value instanceof Date ? value.toISOString() : String(value)]));
}

export class Client {
  readonly transport: Transport;
  readonly #retryTimeoutMs: number;

  constructor({ url, token, domain, patience_ms = 30_000 }: ClientOptions = {}) {
    this.transport = new Transport(url, token, domain);
    this.#retryTimeoutMs = patience_ms;
  }

  /** Calls any API route. `repeatable` (default for GET and PUT) allows a retry after a lost response. */
  async request<Reply = unknown>(
    method: string,
    path: string,
    body?: unknown,
    { query, repeatable = method === "GET" || method === "PUT" }: { query?: Record<string, string>; repeatable?: boolean } = {},
  ): Promise<Reply> {
    const text = await this.transport.send({ method, path, body: encodeJson(body), query, repeatable, retryTimeoutMs: this.#retryTimeoutMs });
    return text ? JSON.parse(text) : (undefined as Reply);
  }

  /** Resolves once the job is stored. */
  submit(service: string, input?: unknown, options: TaskOptions = {}): Promise<Task> {
    return this.#createTask({ service, input, ...options });
  }

  /** Resolves once the delivery is stored. Text is delivered as UTF-8. */
  deliver(partner: string, content: Uint8Array | string, options?: DeliveryOptions): Promise<Task> {
    return this.#createTask(buildDelivery(partner, content, options));
  }

  #createTask(task: Submission): Promise<Task> {
    return this.request("POST", "/v1/tasks", addIdempotencyKey(task), { repeatable: true });
  }

  /** Resolves once each subscriber's task is stored. Bytes, and text with a `content_type`, are sent as they are, and any other `content` as JSON. */
  async publishMessage(type: string, content: unknown, { content_type, document_id, ...options }: MessageOptions = {}): Promise<PublishedMessage> {
    const document = content instanceof Uint8Array || (typeof content === "string" && content_type !== undefined)
      ? buildDocument(content, content_type, document_id)
      : buildDocument(encodeJson(content ?? null), content_type ?? "application/json", document_id);
    return this.request("POST", "/v1/messages", addIdempotencyKey({ type, document, ...options }), { repeatable: true });
  }

  /** Stores a document from `partner`, and publishes `waybill.document.received`. Text is stored as UTF-8. */
  async receiveDocument(partner: string, content: Uint8Array | string, { content_type = "application/octet-stream", file_name, attributes, idempotency_key }: ReceiveOptions = {}): Promise<ReceivedDocument> {
    const query = { idempotency_key: idempotency_key ?? randomUUID(), ...(file_name !== undefined && { file_name }), ...(attributes && { attributes: encodeJson(attributes) }) };
    const path = `/v1/partners/${encodeURIComponent(partner)}/inbound`;
    return JSON.parse(await this.transport.send({ method: "POST", path, body: content, contentType: content_type, query, repeatable: true, retryTimeoutMs: this.#retryTimeoutMs }));
  }

  downloadDocument(id: string): Promise<Uint8Array> {
    return this.transport.sendForBytes({ method: "GET", path: `/v1/documents/${encodeURIComponent(id)}/content`, repeatable: true, retryTimeoutMs: this.#retryTimeoutMs });
  }

  /** Stores up to 10,000 tasks atomically. Returns their ids in order. */
  async submitBatch(tasks: Iterable<Submission>): Promise<string[]> {
    const batch = { tasks: Array.from(tasks, addIdempotencyKey) };
    return (await this.request<{ ids: string[] }>("POST", "/v1/tasks/batch", batch, { repeatable: true })).ids;
  }

  task<Output = unknown>(id: string): Promise<Task<Output>> {
    return this.request("GET", buildTaskPath(id));
  }

  /** Polls until the task, or its resubmitted successor, is final. Throws WaitTimedOut. */
  async wait<Output = unknown>(id: string, { timeout_ms = Infinity }: WaitOptions = {}): Promise<Task<Output>> {
    const deadline = performance.now() + timeout_ms;
    for (let delayMs = 2; ; delayMs = Math.min(1.5 * delayMs, 250)) {
      const task = await this.task<Output>(id);
      if (task.resubmitted_as) {
        id = task.resubmitted_as;
        continue;
      }
      if (["DONE", "FAILED", "STOPPED", "ABORTED"].includes(task.status)) return task;
      const remainingMs = deadline - performance.now();
      if (remainingMs <= 0) throw new WaitTimedOut(`task ${id} is still ${task.status} after ${timeout_ms} ms`);
      await sleep(Math.min(delayMs, remainingMs));
    }
  }

  /** Waits, and returns the output. Throws TaskFailed unless the task is DONE, and TaskErased if it is erased. */
  async result<Output = unknown>(id: string, options?: WaitOptions): Promise<Output> {
    const task = await this.wait<Output>(id, options);
    if (task.status !== "DONE") throw new TaskFailed(task);
    if (task.erased_at) throw new TaskErased(task);
    return task.output as Output;
  }

  /** Returns every event, oldest first. */
  async events(id: string): Promise<TaskEvent[]> {
    return Array.fromAsync(this.#iteratePages<TaskEvent>(buildTaskPath(id, "/events"), "events"));
  }

  /** Returns every attempt, oldest first, with what a delivery sent and received. */
  async attempts(id: string): Promise<AttemptRecord[]> {
    return Array.fromAsync(this.#iteratePages<AttemptRecord>(buildTaskPath(id, "/attempts"), "attempts"));
  }

  /** Returns a workflow's checkpoints, oldest first. */
  async checkpoints(id: string): Promise<CheckpointEntry[]> {
    return Array.fromAsync(this.#iteratePages<CheckpointEntry>(buildTaskPath(id, "/checkpoints"), "checkpoints", {}, "after"));
  }

  log(id: string): Promise<string> {
    return this.transport.send({ method: "GET", path: buildTaskPath(id, "/log"), repeatable: true, retryTimeoutMs: this.#retryTimeoutMs });
  }

  /** Yields every matching task, newest first. Fetches pages on demand. */
  tasks(filter: Filter = {}): AsyncGenerator<Task> {
    return this.#iteratePages("/v1/tasks", "tasks", buildQuery(filter));
  }

  async *#iteratePages<Item>(path: string, member: string, query: Record<string, string> = {}, cursorParameter = "cursor"): AsyncGenerator<Item> {
    for (;;) {
      const page = await this.request<Record<string, Item[]> & { next: string | number | null }>("GET", path, undefined, { query });
      yield* page[member]!;
      if (!page.next) return;
      query[cursorParameter] = String(page.next);
    }
  }

  async counts(filter: Filter = {}): Promise<Counts> {
    return (await this.request<{ status: Counts }>("GET", "/v1/stats", undefined, { query: buildQuery(filter) })).status;
  }

  /** Returns the largest groups first. Without `status`, it covers FAILED and ABORTED tasks. */
  async listFailureGroups(filter: Filter = {}, { limit = 100 }: { limit?: number } = {}): Promise<FailureGroup[]> {
    const query = { ...buildQuery(filter), limit: String(limit) };
    return (await this.request<{ groups: FailureGroup[] }>("GET", "/v1/failures", undefined, { query })).groups;
  }

  /** Resolves once the signal is stored. The workflow receives signals with the same `idempotency_key` once. */
  async sendSignal(id: string, name: string, payload?: unknown, options: { idempotency_key?: string } = {}): Promise<void> {
    await this.request("POST", buildTaskPath(id, "/signals"), addIdempotencyKey({ name, payload, ...options }), { repeatable: true });
  }

  /** With `force`, a waiting workflow stops without its compensation. */
  interrupt(id: string, { force }: { force?: boolean } = {}): Promise<Task> {
    return this.request("POST", buildTaskPath(id, "/interrupt"), { force });
  }

  resubmit(id: string): Promise<Task> {
    return this.request("POST", buildTaskPath(id, "/resubmit"), {});
  }

  /** A workflow continues from its failed step, or from `from_step`. */
  restart(id: string, { force = false, from_step }: { force?: boolean; from_step?: string } = {}): Promise<Task> {
    return this.request("POST", buildTaskPath(id, "/restart"), { force, from_step });
  }

  /** Ends the task's retry wait now. */
  retry(id: string): Promise<Task> {
    return this.request("POST", buildTaskPath(id, "/retry"), {});
  }

  /** Irreversibly erases the data of the finished tasks that match `filter`. Check `unfinished` in the result. */
  async erase(filter: Filter, options: { dry_run?: boolean } = {}): Promise<ErasureResult> {
    // In plain JavaScript, `erase(filter, true)` would otherwise erase.
    if (typeof options !== "object") throw new TypeError("options must be an object, such as { dry_run: true }");
    const { dry_run = false } = options;
    const fields = flattenFilter(filter);
    // Omitting such a field would select more tasks.
    const unsetField = [...Object.entries(filter), ...fields].find(([, value]) => value == null);
    if (unsetField) throw new TypeError(`filter.${unsetField[0]} is ${unsetField[1]}; give it a value or omit it`);
    return this.request("POST", "/v1/tasks/erase", { filter: Object.fromEntries(fields), dry_run }, { repeatable: dry_run });
  }

  /** Replaces the settings of service `name`. Its jobs are spread over `partitions` shards. */
  putService(name: string, settings: ServiceSettings): Promise<Service> {
    return this.request("PUT", buildServicePath(name), settings);
  }

  /** Changes only the given settings, so no concurrent change is lost. Null resets one. */
  patchService(name: string, settings: ServiceSettings): Promise<Service> {
    return this.request("PATCH", buildServicePath(name), settings, { repeatable: true });
  }

  /** No attempt of its jobs starts before `releaseService`, or `until`. */
  holdService(name: string, options: { reason?: string; until?: string | Date } = {}): Promise<Service> {
    return this.request("POST", `${buildServicePath(name)}/hold`, options, { repeatable: true });
  }

  releaseService(name: string): Promise<Service> {
    return this.request("POST", `${buildServicePath(name)}/release`, {}, { repeatable: true });
  }

  getService(name: string): Promise<Service> {
    return this.request("GET", buildServicePath(name));
  }

  async deleteService(name: string): Promise<void> {
    await this.request("DELETE", buildServicePath(name));
  }

  /** Returns every service that has settings, tasks or workers. */
  listServices(): Promise<Service[]> {
    // The server scans the counts of all services for each page.
    return Array.fromAsync(this.#iteratePages<Service>("/v1/services", "services", { limit: "1000" }));
  }

  /** Returns the Kafka sources, with their state and lag. */
  async listSources(): Promise<Source[]> {
    return (await this.request<{ sources: Source[] }>("GET", "/v1/sources")).sources;
  }
}
