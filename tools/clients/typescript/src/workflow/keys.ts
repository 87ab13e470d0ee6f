// The idempotency keys of steps and children.
import { createHash } from "node:crypto";

import { nameBytesMax } from "./limits.js";

const hashText = (text: string) => createHash("sha256").update(text).digest("hex");

export function buildStepKey(task: string, generation: number, name: string, discardCount = 0): string {
  const prefix = discardCount ? `${task}/${generation}.${discardCount}/` : `${task}/${generation}/`;
  return prefix + (Buffer.byteLength(prefix + name) > nameBytesMax ? hashText(name) : name);
}

/** A child's key is published on the task topic, and a step's name may be customer data. */
export const buildChildKey = (stepKey: string) => hashText(stepKey);
