// The nginx server that receives the POSTs of the deliver and https workloads.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

import { request } from "undici";

import { findFreePort, loopbackHost, startDaemon, waitUntil } from "./processes.ts";

/** Relative to the trial's directory. The certificate is self-signed, so clients use it as their CA. */
export const certificatePath = "receiver.pem";

export interface Receiver {
  url: string;
  countRequests(): Promise<number>;
}

export async function startReceiver(scheme: "http" | "https"): Promise<Receiver> {
  const [port, statusPort] = await Promise.all([findFreePort(), findFreePort()]);
  const keyOptions = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc", "-keyout", "receiver.key"];
  const subjectOptions = ["-subj", "/CN=receiver", "-addext", `subjectAltName=IP:${loopbackHost}`];
  execFileSync("openssl", ["req", "-x509", ...keyOptions, ...subjectOptions, "-out", certificatePath], { stdio: "pipe" });
  writeFileSync("nginx.conf", `
    daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr;
    events { worker_connections 1024; }
    http {
      access_log off;
      keepalive_requests 1000000000;
      # The default paths are writable only by root.
      client_body_temp_path nginx;
      fastcgi_temp_path nginx;
      proxy_temp_path nginx;
      scgi_temp_path nginx;
      uwsgi_temp_path nginx;
      ssl_protocols TLSv1.3;
      ssl_certificate ${certificatePath};
      ssl_certificate_key receiver.key;
      server { listen ${loopbackHost}:${port} ${scheme === "https" ? "ssl" : ""}; return 204; }
      server { listen ${loopbackHost}:${statusPort}; location / { stub_status; } }
    }`);
  startDaemon(["nginx", "-e", "stderr", "-p", process.cwd(), "-c", "nginx.conf"]);

  // nginx's total includes the requests for its status.
  let statusRequestCount = 0;
  async function countRequests(): Promise<number> {
    const status = await (await request(`http://${loopbackHost}:${statusPort}`)).body.text();
    return Number(/requests\s+\d+ \d+ (\d+)/.exec(status)![1]) - ++statusRequestCount;
  }
  await waitUntil(() => countRequests().then(() => true, () => false));
  return { url: `${scheme}://${loopbackHost}:${port}`, countRequests };
}
