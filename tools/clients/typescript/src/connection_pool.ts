// Sends single requests to one server through undici.
import { AsyncResource } from "node:async_hooks";
import { Readable } from "node:stream";
import type { SecureContextOptions, TLSSocket } from "node:tls";

import { buildConnector, type Dispatcher, errors, Pool } from "undici";

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  /** The maximum time without progress on an established connection. */
  timeoutMs: number;
}

export interface HttpResponse {
  status: number;
  body: Buffer;
  retryAfterMs: number;
}

export interface ConnectionFailure {
  cause: Error;
  /** Whether the server may have received the request. */
  sent: boolean;
  isCertificateError: boolean;
}

/** Connections idle for longer are not reused: a server or proxy may have closed them. */
const idleMsMax = 2000;
const connectTimeoutMs = 10_000;
const uploadChunkBytes = 256 * 1024;

/** Sockets and timers outlive a request, so they must not inherit its trace or its workflow's TimerMonitor. */
const moduleScope = new AsyncResource("waybill.ConnectionPool");

function* splitIntoChunks(body: Uint8Array): Generator<Uint8Array> {
  for (let offset = 0; offset < body.length; offset += uploadChunkBytes) yield body.subarray(offset, offset + uploadChunkBytes);
}

function createDispatchOptions({ method, path, headers, body, timeoutMs }: HttpRequest): Dispatcher.DispatchOptions {
  const options = { method, path, headers, body, headersTimeout: timeoutMs, bodyTimeout: timeoutMs };
  if (!body || body.length <= uploadChunkBytes) return options;
  // undici restarts headersTimeout at each chunk, so a slow upload does not time out.
  const bytes = typeof body === "string" ? Buffer.from(body) : body;
  return { ...options, headers: { ...headers, "content-length": String(bytes.length) }, body: Readable.from(splitIntoChunks(bytes)) };
}

/** Opens a connection for each concurrent request, so a long poll never delays another request. */
export class ConnectionPool {
  readonly #pool: Pool;
  readonly #certificateErrors = new WeakSet<Error>();

  constructor(origin: string, tlsOptions?: SecureContextOptions) {
    const connectSocket = buildConnector({ ...tlsOptions, allowH2: false, timeout: connectTimeoutMs });
    const connect: buildConnector.connector = (options, callback) => {
      // Only the socket tells a failed verification from other TLS errors. undici's types omit this return value.
      const socket = connectSocket(options, (...result) => {
        if (result[0] && socket.authorizationError) this.#certificateErrors.add(result[0]);
        callback(...result);
      }) as unknown as TLSSocket;
    };
    this.#pool = new Pool(origin, { connect, allowH2: false, keepAliveTimeout: idleMsMax, keepAliveMaxTimeout: idleMsMax });
  }

  /** Rejects with a TypeError if `request` cannot be encoded. */
  sendRequest(request: HttpRequest): Promise<HttpResponse | ConnectionFailure> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let sent = false, status = 0, retryAfterMs = 0;
      const handler: Dispatcher.DispatchHandler = {
        onRequestStart: () => (sent = true),
        onResponseStart(_controller, statusCode, headers) {
          status = statusCode;
          retryAfterMs = Number(headers["retry-after"]) * 1000 || 0;
        },
        onResponseData: (_controller, chunk) => chunks.push(chunk),
        onResponseEnd: () => resolve({ status, body: Buffer.concat(chunks), retryAfterMs }),
        onResponseError: (_controller, cause) => {
          if (cause instanceof errors.InvalidArgumentError) reject(new TypeError(cause.message, { cause }));
          else resolve({ cause, sent, isCertificateError: this.#certificateErrors.has(cause) });
        },
      };
      moduleScope.runInAsyncScope(() => this.#pool.dispatch(createDispatchOptions(request), handler));
    });
  }
}
