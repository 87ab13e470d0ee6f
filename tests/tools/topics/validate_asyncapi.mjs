// Validates an AsyncAPI file with the specification's own parser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import { DiagnosticSeverity, Parser } from "@asyncapi/parser";

const source = resolve(process.argv[2]);
const text = readFileSync(source, "utf8");

async function listProblems(document) {
  const diagnostics = await new Parser().validate(document, { source });
  return diagnostics.filter(({ severity }) => severity <= DiagnosticSeverity.Warning).map(({ path, message }) => `${path.join(".")}: ${message}`);
}

assert.deepEqual(await listProblems(text), []);
assert.notDeepEqual(await listProblems(text.replace("schemas/Event\"", "schemas/Missing\"")), []);
