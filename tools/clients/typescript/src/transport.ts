// HTTP requests over persistent connections, with retries where they are safe.
import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { SecureContextOptions } from "node:tls";

import { type ConnectionFailure, ConnectionPool, type HttpResponse } from "./connection_pool.js";
import { getTraceHeaders } from "./tracing.js";

export class WaybillError extends Error {
  override name = this.constructor.name;
}

/** The server did not respond. */
export class Unreachable extends WaybillError {}

/** The server's TLS certificate failed verification. Never retried. */
class CertificateError extends Unreachable {}

/** The server returned an error response. */
export class Refused extends WaybillError {
  /** `field` is the JSON path or the query parameter that caused the error, if a single one did. */
  constructor(readonly status: number, readonly code: string, readonly detail: string, readonly field?: string) {
    super(`${detail} (${status} ${code})`);
  }
}

export function isRetryable(error: unknown): error is WaybillError {
  if (error instanceof CertificateError) return false;
  return error instanceof Unreachable || (error instanceof Refused && [429, 502, 503, 504].includes(error.status));
}

/** Whether `value` is a class instance, such as a Map or a Response, whose JSON would be {}. */
function isOpaqueInstance(value: unknown): value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  const prototype = Object.getPrototypeOf(value);
  // A plain object of another realm has a different Object.prototype.
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false;
  return value instanceof Map || value instanceof Set || value instanceof Promise || Object.keys(value).length === 0;
}

/** Whether `value` has only plain objects, arrays and JSON's primitives. `depthLimit` stops at a cycle. */
function isPlainJson(value: unknown, depthLimit = 32): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return typeof value !== "function" && typeof value !== "bigint";
  if (!depthLimit || "toJSON" in value) return false;
  if (Array.isArray(value)) return value.every((item) => isPlainJson(item, depthLimit - 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const name in value) {
    if (!isPlainJson(value[name as keyof object], depthLimit - 1)) return false;
  }
  return true;
}

/** Serializes `body`. Throws for values that JSON.stringify would silently convert to null or {}. */
export function encodeJson(body: unknown): string {
  // A replacer makes JSON.stringify several times slower.
  if (isPlainJson(body)) return JSON.stringify(body);
  return JSON.stringify(body, function (name, value: unknown) {
    const subject = name || "the value";
    if (value === null && this[name] instanceof Date) throw new TypeError(`${subject} is an invalid Date`);
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`${subject} is ${value}, which is not JSON-serializable`);
    if (isOpaqueInstance(value)) throw new TypeError(`${subject} is a ${value.constructor.name}, which is not JSON-serializable`);
    return value;
  });
}

export interface RequestOptions {
  method: string;
  path: string;
  body?: string | Uint8Array;
  /** Default: application/json. */
  contentType?: string;
  query?: Record<string, string>;
  /** Whether to retry even if the server may have executed the request. */
  repeatable: boolean;
  retryTimeoutMs?: number;
  timeoutMs?: number;
}

function parseErrorResponse(status: number, text: string): Refused {
  try {
    const { code, detail, field } = JSON.parse(text);
    if (typeof code === "string") return new Refused(status, code, detail, field);
  } catch {
    // The body is not a problem document; it may come from a proxy.
  }
  return new Refused(status, "http_error", text.slice(0, 200));
}

function readLocalToken(url: URL): string {
  const tokenPath = "waybill-data/token";
  if (["127.0.0.1", "[::1]", "localhost"].includes(url.hostname) && existsSync(tokenPath)) return readFileSync(tokenPath, "utf8");
  throw new TypeError(`no token for ${url.origin}: pass token or set WAYBILL_TOKEN`);
}

/** Trusts only the PEM file in WAYBILL_CA if that is set, and otherwise Node's default CAs. */
function loadTlsOptions(): SecureContextOptions {
  const caFile = process.env.WAYBILL_CA;
  if (!caFile) return {};
  try {
    const ca = readFileSync(caFile, "utf8");
    // Node.js would silently ignore a file that contains no certificate.
    new X509Certificate(ca);
    return { ca, allowPartialTrustChain: true };
  } catch (cause) {
    throw new TypeError(`cannot load certificates from WAYBILL_CA=${caFile}: ${(cause as Error).message}`, { cause });
  }
}

export class Transport {
  readonly #url: URL;
  readonly #basePath: string;
  readonly #pool: ConnectionPool;
  readonly #authorization: string;
  readonly #query: Record<string, string>;
  readonly #defaultParameters: string;
  #hasResponded = false;

  constructor(url?: string, token?: string, domain?: string) {
    url ||= process.env.WAYBILL_URL || "http://127.0.0.1:7420";
    if (!/^https?:\/\/[^/]/.test(url)) throw new TypeError(`url must be an http or https URL such as http://127.0.0.1:7420, not "${url}"`);
    this.#url = new URL(url);
    token = (token || process.env.WAYBILL_TOKEN || readLocalToken(this.#url)).trim();
    if (/[^ -~]/.test(token)) throw new TypeError("token must contain only printable ASCII characters");
    this.#authorization = `Bearer ${token}`;
    domain ||= process.env.WAYBILL_DOMAIN;
    this.#query = domain ? { domain } : {};
    this.#defaultParameters = String(new URLSearchParams(this.#query));
    this.#basePath = this.#url.pathname.replace(/\/$/, "");
    this.#pool = new ConnectionPool(this.#url.origin, this.#url.protocol === "https:" ? loadTlsOptions() : undefined);
  }

  async send(call: RequestOptions): Promise<string> {
    return (await this.sendForBytes(call)).toString();
  }

  async sendForBytes(call: RequestOptions): Promise<Buffer> {
    const deadline = performance.now() + (call.retryTimeoutMs ?? 0);
    for (let delayMs = 50; ; delayMs = Math.min(2 * delayMs, 1000)) {
      const exchange = await this.#exchange(call);
      let error: WaybillError, canRetry: boolean;
      if ("cause" in exchange) {
        // A server that has responded before may be restarting; otherwise the URL is probably wrong.
        canRetry = exchange.sent ? call.repeatable : this.#hasResponded;
        const { cause } = exchange;
        if (exchange.isCertificateError) {
          throw new CertificateError(`cannot verify the certificate of ${this.#url.origin}: ${cause.message}; set WAYBILL_CA to a PEM file to trust`, { cause });
        }
        const suffix = exchange.sent && call.method !== "GET" ? "; the server may have executed the request" : "";
        error = new Unreachable(`no response from ${this.#url.origin}: ${cause.message || cause.name}${suffix}`, { cause });
      } else {
        this.#hasResponded = true;
        if (exchange.status < 300) return exchange.body;
        const refused = (error = parseErrorResponse(exchange.status, exchange.body.toString()));
        const notStored = refused.status === 429 || refused.code === "no_owner" || refused.code === "starting";
        canRetry = notStored || (call.repeatable && isRetryable(refused));
        delayMs = Math.max(delayMs, exchange.retryAfterMs);
      }
      if (!canRetry || performance.now() + delayMs > deadline) throw error;
      await sleep(delayMs);
    }
  }

  #exchange({ method, path, body, contentType = "application/json", query, timeoutMs = 30_000 }: RequestOptions): Promise<HttpResponse | ConnectionFailure> {
    const parameters = query ? String(new URLSearchParams({ ...this.#query, ...query })) : this.#defaultParameters;
    path = this.#basePath + path + (parameters && `?${parameters}`);
    const headers = { authorization: this.#authorization, "content-type": contentType, ...getTraceHeaders() };
    return this.#pool.sendRequest({ method: method.toUpperCase(), path, headers, body, timeoutMs });
  }
}
