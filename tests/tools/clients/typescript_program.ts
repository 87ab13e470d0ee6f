// A program on the TypeScript client. python_program.py does the same; clients_test.py runs both.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { type Attempt, Client, type Filter, PermanentFailure, Refused, TaskErased, WaitTimedOut, Worker } from "waybill-client";

function flaky(_: unknown, { number }: Attempt): number {
  if (number === 1) throw new Error("disk \udcff full");
  return number;
}

async function gated(gate: string, { log, progress, signal }: Attempt): Promise<string> {
  log("began");
  progress(1, 2);
  try {
    while (!existsSync(gate)) await sleep(20, undefined, { signal });
  } finally {
    writeFileSync(`${gate}.ended`, "");
  }
  progress(2, 2);
  return "released";
}

function runWorker(concurrency: number, prefetch: number): Promise<void> {
  const services = {
    echo: (value: unknown) => value,
    subscriber: (value: unknown, { message_type }: Attempt) => [message_type, value],
    flaky,
    permanent_failure: () => Promise.reject(new PermanentFailure("no such account")),
    always_failing: () => Promise.reject(new Error("always fails")),
    gated,
    unserializable: () => new Set([1, 2]),
    huge: (size: number) => "x".repeat(size),
  };
  return new Worker(services, { concurrency, prefetch }).run();
}

async function runProducer(): Promise<void> {
  const client = new Client();
  const value = { name: "Zoë 🚚", id: 2 ** 53 - 1 };
  assert.deepEqual(await client.result((await client.submit("echo", value)).id), value);

  const failing = (await client.submit("permanent_failure")).id;
  await assert.rejects(client.result(failing), /TaskFailed.*FAILED: .*no such account/);
  assert.deepEqual((await client.events(failing)).map((event) => event.type), ["Created", "Attempted", "Failed"]);
  const retried = (await client.submit("always_failing", null, { retry: { limit: 510, wait_ms: 0 } })).id;
  await client.wait(retried);
  const countTo = (length: number) => Array.from({ length }, (_, index) => index + 1);
  assert.deepEqual((await client.events(retried)).map((event) => event.seq), countTo(1023));
  assert.deepEqual((await client.attempts(retried)).map((attempt) => attempt.number), countTo(511));
  assert.match(await client.log(failing), /no such account/);
  assert.equal((await client.restart(failing)).status, "PENDING");

  const attributes = { order: "a&b=c ü" };
  const ids = await client.submitBatch(Array.from({ length: 120 }, (_, input) => ({ service: "idle", input, attributes })));
  const found = [];
  for await (const task of client.tasks({ attributes })) found.unshift(task.id);
  assert.deepEqual(found, ids);
  await assert.rejects(client.wait(ids[0], { timeout_ms: 10 }), WaitTimedOut);
  const successor = (await client.resubmit(ids[0])).resubmitted_as!;
  await assert.rejects(client.interrupt(successor), /Unreachable.*may have executed the request/);
  assert.equal((await client.wait(ids[0])).id, successor);
  const past = new Date("2001-01-01T00:00:00Z");
  const counts = await client.counts({ service: "idle", status: ["NEW", "STOPPED"], long_running: false, created_after: past });
  assert.deepEqual([counts.NEW, counts.STOPPED], [119, 2]);
  assert.deepEqual(await client.counts({ service: "idle", ended_after: past }), { STOPPED: 2 });

  await client.submit("failing");
  const claim = { worker: "w", services: ["failing"] };
  const [{ task, token }] = (await client.request<{ attempts: { task: string; token: string }[] }>("POST", "/v1/claims", claim)).attempts;
  await client.request("POST", "/v1/reports", { reports: [{ task, token, status: "fail", retry: false, message: "No order 7" }] });
  const groups = await client.listFailureGroups({ message: "no ORDER" });
  assert.deepEqual(groups.map((group) => [group.pattern, group.example.id]), [["No order #", task]]);
  await assert.rejects(client.counts({ failure_group: "x" }), { field: "failure_group" });

  const submitKeyed = () => client.submit("keyed", undefined, { run_at: past, idempotency_key: "k" });
  const first = await submitKeyed();
  assert.deepEqual([first.id, first.run_at], [(await submitKeyed()).id, past.toISOString()]);
  await assert.rejects(client.submit("keyed", undefined, { run_at: new Date("soon") }), /run_at is an invalid Date/);
  await assert.rejects(client.submit("keyed", undefined, { retry: { limit: -1 } }), /retry\.limit.*400/);
  await assert.rejects(client.task("../partners"), (error) => error instanceof Refused && error.status === 404);
  await client.deliver("acme", Uint8Array.of(0, 255), { content_type: "image/png", document_id: "logo" });
}

async function runErasure(): Promise<void> {
  const client = new Client();
  const attributes = { customer: "a&b=c ü" };
  const finished = (await client.submit("echo", "private", { attributes })).id;
  const unfinished = (await client.submit("idle", null, { attributes })).id;
  const other = (await client.submit("echo", "other")).id;
  assert.deepEqual([await client.result(finished), await client.result(other)], ["private", "other"]);

  const selection: Filter = { attributes, status: ["DONE", "NEW"], long_running: false, created_after: new Date("2001-01-01T00:00:00Z") };
  const counts = { matched: 2, erased: 1, unfinished: 1, unfinished_ids: [unfinished] };
  assert.deepEqual(await client.erase(selection, { dry_run: true }), counts);
  await assert.rejects(client.erase(selection, true as never), /options must be an object/);
  assert.equal((await client.task(finished)).erased_at, null);
  assert.deepEqual(await client.erase(selection), { ...counts, state: "erased", due_by: null });
  const event = (await client.events(finished)).at(-1)!;
  assert.deepEqual([event.type, event.at], ["Erased", (await client.task(finished)).erased_at]);
  await assert.rejects(client.result(finished), TaskErased);

  await assert.rejects(client.erase({}), /must not be empty/);
  for (const unset of [{ id: undefined }, { attributes: undefined }, { attributes: { customer: undefined as never } }]) {
    await assert.rejects(client.erase({ service: "echo", ...unset }), /is undefined/);
  }
  assert.equal((await client.counts({ id: other })).DONE, 1);
  assert.equal((await client.erase({ id: other })).erased, 1);
}

async function runServiceControl(): Promise<void> {
  const client = new Client();
  await client.putService("limited", { concurrency_per_key: 2 });
  const patched = await client.patchService("limited", { concurrency: 5 });
  assert.deepEqual([patched.concurrency, patched.concurrency_per_key], [5, 2]);
  assert.ok((await client.holdService("limited", { reason: "upgrade" })).held);
  const held = await client.submit("limited", null, { fairness_key: "acme" });
  assert.equal(held.wait_reason?.message, "service limited is held: upgrade");
  assert.deepEqual((await client.releaseService("limited")).effective.concurrency_per_key, { value: 2, source: "api" });
  await assert.rejects(client.retry(held.id), /not waiting for a retry/);
}

async function runPublisher(): Promise<void> {
  const client = new Client();
  const attributes = { region: "eu" };
  const subscriptions = [{ type: "order.*", attributes }];
  assert.deepEqual((await client.putService("subscriber", { subscriptions })).subscriptions, subscriptions);

  const publishAndGetInput = async (content: unknown, content_type?: string) => {
    const { ids } = await client.publishMessage("order.paid", content, { content_type, attributes });
    const [messageType, input] = await client.result<[string, unknown]>(ids[0]);
    assert.equal(messageType, "order.paid");
    return input;
  };
  assert.deepEqual(await publishAndGetInput({ name: "Zoë 🚚" }), { name: "Zoë 🚚" });
  assert.equal(await publishAndGetInput("[1]"), "[1]");
  assert.deepEqual(await publishAndGetInput("[1]", "application/json"), [1]);
  const published = await client.publishMessage("order.scanned", Uint8Array.of(0, 255), { document_id: "logo", attributes });
  assert.equal(published.document, "logo");
  assert.equal((await client.task(published.ids[0])).message_type, "order.scanned");
  assert.deepEqual((await client.publishMessage("order.paid", null)).ids, []);
}

async function runReceiver(): Promise<void> {
  const client = new Client();
  const options = { content_type: "image/png", file_name: "a b", attributes: { a: "ü" }, idempotency_key: "k" };
  const received = await client.receiveDocument("acme", Uint8Array.of(0, 255), options);
  assert.equal((await client.receiveDocument("acme", Uint8Array.of(0, 255), options)).id, received.id);
  assert.deepEqual([...(await client.downloadDocument(received.document))], [0, 255]);
}

if (process.argv[2] === "erase") await runErasure();
else if (process.argv[2] === "services") await runServiceControl();
else if (process.argv[2] === "receive") await runReceiver();
else if (process.argv[2] === "publish") await runPublisher();
else await (process.argv[2] === "work" ? runWorker(Number(process.argv[3]), Number(process.argv[4])) : runProducer());
