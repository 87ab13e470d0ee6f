// The PostgreSQL server for Graphile Worker and River.
import { execFileSync, spawnSync } from "node:child_process";
import { chownSync, mkdirSync, readdirSync } from "node:fs";

import { loopbackHost, startDaemon, waitUntil } from "./processes.ts";

const settings = [
  "fsync=on",
  "synchronous_commit=on",
  "shared_buffers=2GB",
  "max_wal_size=8GB",
  "work_mem=32MB",
  "max_connections=200",
  "random_page_cost=1.1",
  "jit=off",
  // A sequential scan that is planned for the empty job table would stay cached as the table grows.
  "enable_seqscan=off",
  "log_min_messages=panic",
  "unix_socket_directories=",
];

export function getPostgresUrl(port: number): string {
  return `postgres://postgres@${loopbackHost}:${port}/postgres`;
}

/** PostgreSQL does not run as root. */
function selectAccount(): { uid: number; gid: number } {
  if (process.getuid!() !== 0) return { uid: process.getuid!(), gid: process.getgid!() };
  const [uid, gid] = execFileSync("getent", ["passwd", "postgres"], { encoding: "utf8" }).split(":").slice(2).map(Number);
  return { uid, gid };
}

export async function startPostgres(port: number): Promise<void> {
  const version = Math.max(...readdirSync("/usr/lib/postgresql").map(Number));
  const binaryDirectory = `/usr/lib/postgresql/${version}/bin`;
  const account = selectAccount();
  mkdirSync("postgres");
  chownSync("postgres", account.uid, account.gid);
  execFileSync(`${binaryDirectory}/initdb`, ["--pgdata=postgres", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"], account);
  const options = settings.flatMap((setting) => ["-c", setting]);
  // SIGQUIT also stops the backends, and releases the shared memory.
  startDaemon([`${binaryDirectory}/postgres`, "-D", "postgres", "-h", loopbackHost, "-p", port, ...options], { ...account, killSignal: "SIGQUIT" });
  await waitUntil(() => spawnSync(`${binaryDirectory}/pg_isready`, ["--dbname", getPostgresUrl(port)]).status === 0);
}
