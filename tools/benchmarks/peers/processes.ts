// Starts and stops child processes.
import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const loopbackHost = "127.0.0.1";

/** Each running child, with the function that stops it. */
const runningProcesses = new Map<ChildProcess, () => void>();

/** The kernel sends the child `killSignal` when this process exits, so a crash leaves no server running. */
export function startProcess(command: (string | number)[], { killSignal = "SIGKILL", ...options }: SpawnOptions = {}): ChildProcess {
  const child = spawn("setpriv", ["--pdeathsig", killSignal, ...command].map(String), { stdio: ["ignore", 2, 2], ...options });
  runningProcesses.set(child, () => child.kill(killSignal));
  return child.once("exit", () => runningProcesses.delete(child));
}

/** As `startProcess`, but an exit before `stopProcesses` is an uncaught error. */
export function startDaemon(command: (string | number)[], options?: SpawnOptions): ChildProcess {
  const child = startProcess(command, options);
  return child.once("exit", (code, signal) => {
    if (!child.killed) throw new Error(`${command[0]} exited with ${signal ?? `status ${code}`}`);
  });
}

/** Runs `command` to completion, and parses its standard output. */
export async function readJsonOutput<Output>(command: string[], options?: SpawnOptions): Promise<Output> {
  const child = startProcess(command, { stdio: ["ignore", "pipe", 2], ...options });
  const [chunks, [code, signal]] = await Promise.all([child.stdout!.toArray(), once(child, "exit")]);
  if (code !== 0) throw new Error(`${command[0]} exited with ${signal ?? `status ${code}`}`);
  return JSON.parse(Buffer.concat(chunks).toString());
}

/** Stops the children in reverse order, so that a worker ends before its server. */
export async function stopProcesses(): Promise<void> {
  for (const [child, stopProcess] of [...runningProcesses].reverse()) {
    if (!runningProcesses.has(child)) continue;
    stopProcess();
    await once(child, "exit");
  }
}

export async function findFreePort(): Promise<number> {
  await using server = createServer().listen(0, loopbackHost);
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}

/** Has no timeout, because main.ts limits the duration of a trial. */
export async function waitUntil(predicate: () => boolean | Promise<boolean>, intervalMs = 20): Promise<void> {
  while (!(await predicate())) await sleep(intervalMs);
}

export function waitForUrl(url: string): Promise<void> {
  return waitUntil(() => fetch(url).then((response) => response.ok, () => false));
}
