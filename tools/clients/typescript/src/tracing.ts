// Continues OpenTelemetry traces through tasks. Does nothing unless @opentelemetry/api is installed.
import { createRequire } from "node:module";

import type { Attempt, Outcome } from "./attempt.js";

type TraceHeaders = { traceparent?: string; tracestate?: string };

interface Span {
  setStatus(status: { code: number; message?: string }): void;
  end(): void;
}

/** The parts of @opentelemetry/api that are used. Its own types would make it a required dependency. */
interface OpenTelemetry {
  ROOT_CONTEXT: unknown;
  SpanKind: { CONSUMER: number };
  SpanStatusCode: { ERROR: number };
  context: { active(): unknown };
  propagation: { inject(context: unknown, carrier: TraceHeaders): void; extract(context: unknown, carrier: TraceHeaders): unknown };
  trace: { getTracer(name: string): { startActiveSpan<Result>(name: string, options: object, parent: unknown, run: (span: Span) => Result): Result } };
}

function loadOpenTelemetry(): OpenTelemetry | undefined {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api");
  } catch {
    return undefined;
  }
}

const api = loadOpenTelemetry();

/** Returns `traceparent` and `tracestate` for the active span, if there is one. */
export function getTraceHeaders(): TraceHeaders {
  const carrier: TraceHeaders = {};
  api?.propagation.inject(api.context.active(), carrier);
  // The propagator may also add baggage, which the server does not store.
  const { traceparent, tracestate } = carrier;
  return { ...(traceparent && { traceparent }), ...(tracestate && { tracestate }) };
}

/** Calls `run` in a span whose parent is the span that submitted the task. */
export function traceAttempt<Result extends Outcome | void>(attempt: Attempt, run: () => Promise<Result>): Promise<Result> {
  if (!api) return run();
  const parent = api.propagation.extract(api.ROOT_CONTEXT, { traceparent: attempt.traceparent, tracestate: attempt.tracestate });
  const attributes = { "messaging.system": "waybill", "messaging.destination.name": attempt.service, "messaging.message.id": attempt.task, "waybill.attempt": attempt.number };
  return api.trace.getTracer("waybill").startActiveSpan(`process ${attempt.service}`, { kind: api.SpanKind.CONSUMER, attributes }, parent, async (span) => {
    try {
      const outcome = await run();
      if (outcome?.[0] === "fail") span.setStatus({ code: api.SpanStatusCode.ERROR, message: (outcome[1] as { message: string }).message });
      return outcome;
    } finally {
      span.end();
    }
  });
}
