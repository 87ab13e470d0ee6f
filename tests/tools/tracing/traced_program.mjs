// Submits and runs tasks under the OpenTelemetry SDK, and prints the finished spans as JSON.
import { trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

import { Client, PermanentFailure, Worker, workflow } from "../../../tools/clients/typescript/src/index.ts";

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();

const client = new Client();
const worker = new Worker({
  order: workflow((context) => context.callTask("invoice", "invoice")),
  invoice: async (_input, attempt) => {
    await client.wait((await client.deliver("acme", attempt.attributes.region)).id);
  },
  broken: () => {
    throw new PermanentFailure("no stock");
  },
}, { concurrency: 4, warn: () => {} });
const completion = worker.run();

const ids = await trace.getTracer("test").startActiveSpan("checkout", async (span) => {
  const submitted = await client.submitBatch([{ service: "order", attributes: { region: "eu" } }, { service: "broken" }]);
  span.end();
  return submitted;
});
for (const id of ids) await client.wait(id);
worker.stop();
await completion;
await provider.forceFlush();
console.log(JSON.stringify(exporter.getFinishedSpans().map((span) => ({
  name: span.name, trace: span.spanContext().traceId, id: span.spanContext().spanId, parent: span.parentSpanContext?.spanId ?? null, error: span.status.message ?? null,
}))));
