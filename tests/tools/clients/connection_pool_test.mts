// Tests the TypeScript client's connections against scripted servers. clients_test.py passes the installed package's directory.
import assert from "node:assert/strict";
import { AsyncLocalStorage, createHook } from "node:async_hooks";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { buffer as readStream } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import type * as PoolModule from "../../../tools/clients/typescript/src/connection_pool.ts";

const moduleUrl = pathToFileURL(`${process.argv[2]}/dist/connection_pool.js`).href;
const { ConnectionPool }: typeof PoolModule = await import(moduleUrl);

const okResponse = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=600\r\nContent-Length: 2\r\n\r\nok";
const defaultRequest = { method: "GET", path: "/", headers: {}, timeoutMs: 120_000 };

async function startServer(context: TestContext, server: net.Server) {
  const sockets: net.Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const origin = `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
  const pool = new ConnectionPool(origin);
  return { origin, sockets, sendRequest: (request?: Partial<PoolModule.HttpRequest>) => pool.sendRequest({ ...defaultRequest, ...request }) };
}

function createFixedServer(responseText: string): net.Server {
  return net.createServer((socket) => socket.on("data", () => socket.write(responseText)));
}

function getBody(result: PoolModule.HttpResponse | PoolModule.ConnectionFailure): Buffer {
  if ("cause" in result) throw result.cause;
  return result.body;
}

test("concurrent requests do not wait for each other, and get their own bodies", async (context) => {
  const bodies = ["", "Zoë 🚚", "🚚".repeat(200_000), randomBytes(1), randomBytes(3_000_000), ...Array.from({ length: 150 }, (_, index) => String(index))];
  const allReceived = Promise.withResolvers<void>();
  let requestCount = 0;
  const { sendRequest } = await startServer(context, http.createServer(async (request, response) => {
    const body = await readStream(request);
    if (++requestCount === bodies.length) allReceived.resolve();
    await allReceived.promise;
    response.end(request.headers["content-length"] === String(body.length) ? body : "wrong Content-Length");
  }));
  await Promise.all(bodies.map(async (body) => assert.ok(getBody(await sendRequest({ method: "POST", body })).equals(Buffer.from(body)))));
});

test("a response has its status and Retry-After", async (context) => {
  const { sendRequest } = await startServer(context, createFixedServer("HTTP/1.1 429 Too Many Requests\r\nRetry-After: 2\r\nContent-Length: 0\r\n\r\n"));
  assert.deepEqual(await sendRequest(), { status: 429, retryAfterMs: 2000, body: Buffer.alloc(0) });
});

test("a connection is reused until the idle limit, whatever the server allows", async (context) => {
  let time = 0;
  context.mock.method(performance, "now", () => time);
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const { sockets, sendRequest } = await startServer(context, createFixedServer(okResponse));
  for (const [idleMs, expectedConnectionCount] of [[0, 1], [1999, 1], [2001, 2]]) {
    time += idleMs;
    getBody(await sendRequest());
    assert.equal(sockets.length, expectedConnectionCount);
    // undici releases the connection in the next iteration of the event loop.
    await new Promise(setImmediate);
  }
});

test("a failure tells whether the request was sent", async (context) => {
  const server = net.createServer();
  const { sendRequest } = await startServer(context, server);
  async function expectFailure(result: ReturnType<typeof sendRequest>, message: RegExp, expectedSent: boolean): Promise<void> {
    const { cause, sent, isCertificateError } = (await result) as PoolModule.ConnectionFailure;
    assert.match(cause.message, message);
    assert.deepEqual([sent, isCertificateError], [expectedSent, false]);
  }
  server.once("connection", (socket) => socket.once("data", () => socket.end(okResponse.slice(0, -1))));
  await expectFailure(sendRequest(), /closed/, true);
  await expectFailure(sendRequest({ timeoutMs: 10 }), /Headers Timeout/, true);
  server.close();
  await expectFailure(sendRequest(), /ECONNREFUSED/, false);
});

test("a line break cannot enter the request's head", async (context) => {
  const { sendRequest } = await startServer(context, net.createServer());
  await assert.rejects(sendRequest({ method: "GET\r\n" }), /TypeError.*method/);
  await assert.rejects(sendRequest({ path: "/a b" }), /TypeError.*path/);
  await assert.rejects(sendRequest({ headers: { "content-type": "text/plain\n" } }), /TypeError.*content-type/);
});

test("sockets and timers do not inherit a caller's context, and the caller keeps it", async (context) => {
  const { sendRequest } = await startServer(context, createFixedServer(okResponse));
  const storage = new AsyncLocalStorage<string>();
  const inheritingTypes: string[] = [];
  const hook = createHook({ init: (_asyncId, type) => void (storage.getStore() && inheritingTypes.push(type)), trackPromises: false }).enable();
  context.after(() => hook.disable());
  for (const store of ["first", "second", "third"]) {
    await storage.run(store, async () => {
      getBody(await sendRequest());
      assert.equal(storage.getStore(), store);
    });
  }
  assert.deepEqual(inheritingTypes, []);
});

test("an idle connection does not keep the process running", async (context) => {
  const { origin } = await startServer(context, createFixedServer(okResponse));
  const program = `
    const { ConnectionPool } = await import(${JSON.stringify(moduleUrl)});
    await new ConnectionPool("${origin}").sendRequest(${JSON.stringify(defaultRequest)});
    setImmediate(() => console.log(process.getActiveResourcesInfo().filter((type) => /TCP|Timeout/.test(type))));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program]);
  assert.equal(stdout, "[]\n");
});
