// The TypeScript worker of workflow_length.py.
import { Worker, workflow } from "waybill-client";

await new Worker({
  sequence: workflow(async (context, stepCount: number) => {
    for (let index = 0; index < stepCount; index++) await context.runStep("step", () => index);
  }),
  gather: workflow(async (context, length: number) => {
    await Promise.all(Array.from({ length }, (_, index) => context.runStep("step", () => index)));
  }),
  sleep: workflow(async (context, stepCount: number) => {
    for (let index = 0; index < stepCount; index++) await context.sleep("sleep", 1);
  }),
}).run();
