// A real server in an empty directory, and a partner that responds 200, or 500 at /down.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type IncomingHttpHeaders, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const adminToken = "the-administrator's-token-in-tests";

export const brokers = process.env.WAYBILL_TEST_KAFKA ?? "127.0.0.1:9092";
export const topicPrefix = `dashboard-${randomUUID()}`;
const journalSettings = process.env.WAYBILL_TEST_JOURNAL === "kafka" ? `brokers = "${brokers}"\ntopic_prefix = "${topicPrefix}"\nshards = 2\n` : "";

const scratchDirectory = mkdtempSync(join(tmpdir(), "waybill-"));
const processes: ChildProcess[] = [];
const killProcesses = () => processes.forEach((child) => child.kill("SIGKILL"));
process.on("exit", () => {
  killProcesses();
  rmSync(scratchDirectory, { recursive: true, maxRetries: 5 });
});

/** Resolves once the node is ready. */
export async function startNode(name: string, address = "127.0.0.1:0", options: string[] = [], environment = {}) {
  const configuration = options.includes("--config") ? [] : ["--config", writeConfiguration("")];
  const child = spawn(
    process.env.WAYBILL_BIN!,
    ["serve", "--listen", address, "--data", join(scratchDirectory, name), "--node", name, "--allow-network", "127.0.0.0/8", ...configuration, ...options],
    {
      env: { WAYBILL_TOKEN: adminToken, TMPDIR: scratchDirectory, ...(journalSettings && { WAYBILL_SECRET: "s".repeat(32) }), ...environment },
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  processes.push(child);
  const url: string = (await once(createInterface(child.stdout), "line"))[0].match(/http:\S+/)[0];
  return Object.assign(child, { url });
}

let server = await startNode("node-a");
export const serverUrl = server.url;
export const signalServer = (signal: NodeJS.Signals) => server.kill(signal);

/** Kills the server, and starts it on the same directory and port. */
export async function restartServer(options: string[], environment: Record<string, string>) {
  server.kill("SIGKILL");
  await once(server, "exit");
  server = await startNode("node-a", new URL(serverUrl).host, options, environment);
}

/** Returns the file's path. */
export function writeConfiguration(text: string) {
  const path = join(scratchDirectory, "waybill.toml");
  writeFileSync(path, journalSettings + text);
  return path;
}

export const received: { body: string; authorization?: string }[] = [];
export let lastDelivery: { body: Buffer; headers: IncomingHttpHeaders };
const partner = createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray());
  if (request.method === "POST") {
    lastDelivery = { body, headers: request.headers };
    received.push({ body: String(body), authorization: request.headers.authorization });
  }
  response.writeHead(request.url === "/down" ? 500 : 200, { "X-Receipt": "<b>7</b>", "Set-Cookie": "session=private" }).end();
});
await once(partner.listen(0, "127.0.0.1"), "listening");
export const partnerUrl = `http://127.0.0.1:${(partner.address() as AddressInfo).port}`;

export function stopServers() {
  killProcesses();
  partner.close();
}

/** Text is sent as it is. */
export const call = (method: string, path: string, body?: object | string, token = adminToken) =>
  fetch(`${serverUrl}/v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });

export async function api(method: string, path: string, body?: object | string) {
  const response = await call(method, path, body);
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

export const submit = async (task: object | string): Promise<string> => (await api("POST", "tasks", task)).id;
export const getStatus = async (id: string): Promise<string> => (await api("GET", `tasks/${id}`)).status;

/** Submits a job and claims it as a worker. `report` sends a report for that attempt. */
export async function startTask(task: { service: string } & Record<string, unknown>) {
  const id = await submit(task);
  const claim = async () => {
    const { attempts } = await api("POST", "claims", { worker: "w1", services: [task.service], wait_ms: 30_000, lease_ms: 600_000 });
    return attempts[0].token as string;
  };
  let token = await claim();
  return {
    id,
    report: (report: object) => api("POST", "reports", { reports: [{ task: id, token, ...report }] }),
    claimAgain: async () => void (token = await claim()),
  };
}

export async function failTask(task: Parameters<typeof startTask>[0], message = "out of paper") {
  const { id, report } = await startTask(task);
  await report({ status: "fail", retry: false, message });
  return id;
}
