// Partners that exchange documents by AS2 with the server itself, and one whose directory cannot be polled.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { api, serverUrl } from "./server";

function createIdentity(id: string, validDays: number) {
  const options = ["req", "-x509", "-newkey", "rsa:2048", "-noenc", "-keyout", "-", "-subj", `/CN=${id}`, "-days", String(validDays)];
  const [key, certificate] = execFileSync("openssl", options, { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] }).split(/(?=-----BEGIN)/);
  return { id, key, certificate };
}

/** A delivery to `receiver` arrives as an inbound document of `sender`. The receiver's certificate expires in ten days. */
export async function addAs2Partners(sender: string, receiver: string) {
  const identities = [createIdentity(sender, 365), createIdentity(receiver, 10)];
  for (const [local, remote] of [identities, identities.toReversed()]) {
    const as2 = { local_id: local.id, partner_id: remote.id, certificate: local.certificate, key: local.key, partner_certificate: remote.certificate };
    await api("PUT", `partners/${remote.id}`, { url: `${serverUrl}/as2?domain=default`, as2 });
  }
}

export async function addUnreachablePollPartner(name: string) {
  const ftpServer = createServer((socket) => socket.on("error", () => {}).end("421 Closed for maintenance\r\n")).unref();
  await once(ftpServer.listen(0, "127.0.0.1"), "listening");
  const url = `ftp://127.0.0.1:${(ftpServer.address() as AddressInfo).port}/outbox`;
  await api("PUT", `partners/${name}`, { poll: { url, interval_ms: 60_000, pattern: "*.edi" } });
}
