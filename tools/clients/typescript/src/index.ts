export { type Attempt, PermanentFailure } from "./attempt.js";
export { Client, type ClientOptions, type DeliveryOptions, TaskErased, TaskFailed, type WaitOptions, WaitTimedOut } from "./client.js";
export { Refused, Unreachable, WaybillError } from "./transport.js";
export type * from "./types.js";
export { type Handler, Worker, type WorkerOptions } from "./worker.js";
export { type ChildOptions, type FirstResult, type StepOptions, type Workflow, workflow, type WorkflowContext } from "./workflow/context.js";
export { Interrupted, StepFailed } from "./workflow/errors.js";
export type { Step } from "./workflow/step.js";
export { simulateWorkflow, type SimulationOptions, type SimulationResult } from "./workflow/testing.js";
