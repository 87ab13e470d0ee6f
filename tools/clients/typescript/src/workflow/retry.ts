// A step's retry policy, which has the fields and the defaults of a task's.
import type { Retry } from "../types.js";
import { validateDuration } from "./limits.js";

const defaultPolicy: Retry = { limit: 5, wait_ms: 300, factor: 1, max_wait_ms: 365 * 86_400_000, jitter: 0 };

export function resolveRetryPolicy(fields?: Partial<Retry>): Retry {
  if (fields === undefined) return defaultPolicy;
  if (typeof fields !== "object" || Object.keys(fields).some((name) => !(name in defaultPolicy))) {
    throw new TypeError(`retry must be an object with any of ${Object.keys(defaultPolicy).join(", ")}, not ${JSON.stringify(fields)}`);
  }
  const policy: Retry = { ...defaultPolicy, ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)) };
  validateDuration("retry.wait_ms", policy.wait_ms);
  validateDuration("retry.max_wait_ms", policy.max_wait_ms!);
  if (!(policy.limit >= 0 && policy.factor >= 1 && policy.jitter! >= 0 && policy.jitter! <= 1)) {
    throw new RangeError(`expected retry.limit >= 0, retry.factor >= 1, 0 <= retry.jitter <= 1: ${JSON.stringify(fields)}`);
  }
  return policy;
}

/** `retryNumber` starts at 1. */
export function computeRetryWaitMs({ wait_ms, factor, max_wait_ms, jitter }: Retry, retryNumber: number): number {
  const waitMs = wait_ms && Math.min(wait_ms * factor ** (retryNumber - 1), max_wait_ms!);
  return Math.ceil(waitMs * (1 - jitter! * Math.random()));
}
