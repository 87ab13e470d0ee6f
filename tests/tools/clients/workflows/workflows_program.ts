// The workflows of workflows_test.py: workflows_program.ts CONCURRENCY|simulate
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import { PermanentFailure, simulateWorkflow, type Step, Worker, workflow, type WorkflowContext } from "waybill-client";

function record<Line>(line: Line): Line {
  appendFileSync("calls", `${line}\n`);
  return line;
}

async function waitForGate(name: string, signal?: AbortSignal): Promise<string> {
  record(name);
  while (!existsSync(name)) await sleep(10, undefined, { signal });
  return name;
}

const describeError = (operation: Promise<unknown>) => operation.catch(String);

const loop = workflow(async (context, names: string[]) => {
  record("function");
  const results = [];
  for (const [index, name] of names.entries()) {
    results.push(await context.runStep(name, () => record(index)));
    await context.waitForSignal("next");
  }
  return results;
});

const values = workflow(async (context) => {
  const value = await context.runStep("value", () => ({ list: [new Date(0), undefined, 0.1, "é"], omitted: undefined }));
  const others = [];
  for (const other of [undefined, null, "\\ud800 😀"]) others.push(await context.runStep("other", () => other));
  record(inspect([value, others], { breakLength: Infinity, depth: null, compact: true }));
  value.list = [];
  await context.waitForSignal("next");
});

const invalid = workflow(async (context) => {
  const deep = Array.from({ length: 200 }).reduce((inner) => [inner], []);
  const errors = [];
  for (const result of [new Set([1]), new Response("text"), NaN, "x".repeat((1 << 20) - 1), deep, "\ud800"]) errors.push(await describeError(context.runStep("invalid", () => result)));
  return [
    ...errors,
    await describeError(context.runStep("outer", () => context.sleep("inner", 1))),
    (await context.runStep("largest", () => "x".repeat((1 << 20) - 2))).length,
  ];
});

const oversized = workflow(async (context) => {
  await context.runStep("last", () => record("last"));
  return "x".repeat(17 << 20);
});

const parallel = workflow((context) => Promise.all([
  ...["left", "right"].map((name) => context.runStep("branch", () => waitForGate(name))),
  context.sleep("pause", 50).then(() => context.runStep("after pause", () => record("after pause"))),
  context.waitForSignal("next"),
]));

const race = workflow(async (context) => {
  async function runNested(depth: number): Promise<string> {
    if (depth) return (await Promise.all([runNested(depth - 1)]))[0];
    await context.runStep("fast", () => record("fast"));
    return context.runStep("fast", () => record("fast"));
  }
  record(`winner ${await Promise.race([context.runStep("slow", () => waitForGate("slow")), runNested(6)])}`);
  await context.waitForSignal("next");
});

const first = workflow(async (context) => {
  const [winner] = await context.waitForFirst({ signal: context.waitForSignal("vote"), timer: context.sleep("deadline", 50) });
  await context.waitForSignal("next");
  return [winner, ...(await context.waitForFirst({ signal: context.waitForSignal("vote"), timer: context.sleep("deadline", 3_600_000) }))];
});

const signals = workflow(async (context, timeouts: (number | null)[]) => {
  const votes = [];
  for (const seconds of timeouts) votes.push(await describeError(context.waitForSignal("vote", seconds === null ? {} : { timeout_ms: 1000 * seconds })));
  return votes;
});

const payment = workflow(async (context) => {
  function charge({ key, number }: Step) {
    record(`charge ${key} ${number}`);
    if (!existsSync("funds")) throw new RangeError("no funds");
    return "charged";
  }
  await context.runStep("reserve", () => record("reserve"));
  const charged = context.runStep("charge", charge, { retry: { limit: 2, wait_ms: 20, factor: 2 } });
  return Promise.all([charged, context.runStep("audit", () => waitForGate("audit"))]);
});

const children = workflow(async (context) => {
  const calls = [
    context.callTask("call", "echo", [1]),
    context.callTask("call", "reject"),
    context.deliverDocument("send", "unknown", "text"),
    context.callTask("call", "signals", []),
  ];
  // A call can fail before it is awaited.
  const results = [];
  for (const call of calls) results.push(await describeError(call));
  return results;
});

const compensating = workflow(async (context) => {
  try {
    await Promise.all([context.callTask("child", "unstaffed"), context.waitForSignal("never")]);
  } catch (error) {
    await context.runStep("catch", () => record(`catch ${(error as Error).name}`));
    await context.waitForSignal("next");
    await context.callTask("refund", "echo");
    throw error;
  } finally {
    await context.runStep("finally", () => record("finally"));
  }
});

const busy = workflow(async (context, interruptible: boolean) => {
  await context.runStep("work", ({ signal }) => waitForGate("work", signal), { interruptible });
  await context.runStep("later", () => record("later"));
});

const wide = workflow(async (context, length: number) => {
  const steps = await Promise.all(Array.from({ length }, (_, index) => context.runStep("step", () => index)));
  const outputs = await Promise.all(steps.map((index) => context.callTask("call", "echo", index)));
  await context.waitForSignal("next");
  return outputs.every((output, index) => output === index);
});

const versioned = workflow(async (context) => {
  for (const name of process.env.STEPS!.split(" ")) await context.runStep(name, () => record(name));
  await context.waitForSignal("next");
});

const reminder = workflow(async (context, order: string) => {
  await context.sleep("pause", 86_400_000);
  const waitForVote = () => describeError(context.waitForSignal("vote", { timeout_ms: 3_600_000 }));
  const votes = [await waitForVote(), await waitForVote()];
  await context.deliverDocument("notify", "acme", order);
  return [...votes, await context.callTask("call", "echo", 1), await describeError(context.callTask("call", "reject"))];
});

const recordKey = ({ key, task }: Step) => void record(key.slice(task.length + 1));

function requireFunds(step: Step): void {
  recordKey(step);
  if (!existsSync("funds")) throw new PermanentFailure("no funds");
}

const subscription = workflow(async (context) => {
  try {
    for (let month = 0; month < 3; month++) {
      await context.runStep("charge", recordKey);
      await context.waitForSignal("next");
    }
  } catch (error) {
    await context.runStep("refund", recordKey, { interruptible: false });
    await context.callTask("notify", "echo");
    throw error;
  }
});

const cleanup = workflow(async (context) => {
  await describeError(context.waitForSignal("never", { timeout_ms: 0 }));
  await context.runStep("unlock", recordKey);
  const branch = context.waitForSignal("branch").then(() => context.runStep("concurrent", recordKey));
  try {
    await context.runStep("work", requireFunds);
  } finally {
    await context.runStep("lock", recordKey);
    await context.waitForSignal("next");
    await branch;
  }
});

const joined = workflow(async (context) => {
  const branch = context.waitForSignal("next").then(() => context.runStep("concurrent", recordKey));
  const [work] = await Promise.allSettled([context.runStep("work", requireFunds), branch]);
  if (work.status === "fulfilled") return;
  await context.runStep("refund", recordKey, { interruptible: false });
  throw work.reason;
});

const purchase = workflow((context) => context.callTask("pay", "pay"));

const timers = workflow(async (context, testCase: string) => {
  if (testCase === "step") await Promise.race([new Promise((resolve) => setTimeout(resolve, 3_600_000)), context.runStep("card", () => record("card"))]);
  if (testCase === "signal") await Promise.race([context.waitForSignal("next"), sleep(3_600_000)]);
  if (testCase === "later") {
    const wait = context.waitForSignal("next");
    await context.runStep("first", () => {});
    await Promise.race([wait, sleep(3_600_000)]);
  }
  clearTimeout(setTimeout(() => {}, 3_600_000));
  setTimeout(() => {}, 3_600_000).unref();
  await sleep(1);
  const timeOut = () => sleep(3_600_000, undefined, { signal: AbortSignal.timeout(10) }).catch((error) => Promise.reject(error.cause));
  return describeError(context.runStep("card", timeOut, { retry: { limit: 0 } }));
});

const mistakes = workflow(async (context, testCase: string) => {
  if (testCase === "step") void context.runStep("lost", () => record("lost"));
  if (testCase === "sleep") {
    void context.sleep("lost", 3_600_000);
    await context.runStep("later", () => {});
  }
  if (testCase === "child") void context.callTask("lost", "echo");
  if (testCase === "first") void context.waitForFirst({ lost: context.sleep("lost", 3_600_000) });
  if (testCase === "retry") await context.runStep("step", () => {}, { retry: 3 as never });
  if (testCase === "service") await context.callTask("call", "missing");
  if (testCase === "option") await context.callTask("call", "echo", null, { retries: 3 } as never);
  if (testCase === "retry option") await context.callTask("call", "echo", null, { retry: { limits: 3 } as never });
});

const undecorated = (context: WorkflowContext) => context.sleep("pause", 1);

const handlers = {
  undecorated,
  pay: () => (existsSync("funds") ? record("paid") : Promise.reject(new PermanentFailure("no funds"))),
  echo: (value: unknown) => value,
  reject: () => Promise.reject(new PermanentFailure("no such account")),
  gated: (name: string) => waitForGate(name),
};

if (process.argv[2] === "simulate") {
  const { output, steps, deliveries, skipped_ms } = await simulateWorkflow(reminder, "order 7", { signals: [["vote", "yes"]], services: handlers });
  const errors = [await describeError(simulateWorkflow(signals, [null])), await describeError(simulateWorkflow(payment))];
  for (const testCase of ["service", "option", "retry option", "step"]) errors.push(await describeError(simulateWorkflow(mistakes, testCase, { services: handlers })));
  errors.push(await describeError(simulateWorkflow(undecorated as never)));
  console.log(JSON.stringify([output, steps, deliveries.map(({ partner, content }) => [partner, String(content)]), Math.round(skipped_ms / 3_600_000), errors]));
} else {
  const workflows = {
    loop, values, invalid, oversized, parallel, race, first, signals, payment, children, compensating, busy, wide, versioned,
    subscription, cleanup, joined, purchase, timers, mistakes,
  };
  await new Worker({ ...workflows, ...handlers }, { concurrency: Number(process.argv[2]), lease_ms: 1000 * Number(process.env.LEASE_SECONDS ?? 30) }).run();
}
