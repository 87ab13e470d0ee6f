// Bundles the dashboard, and writes the C++ that files.hpp declares: node embed.mjs OUTPUT.cpp
// Resolves packages from the working directory, so that a build does not modify the source tree.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const esbuild = createRequire(resolve("package.json"))("esbuild");
const source = (name) => fileURLToPath(new URL(`src/${name}`, import.meta.url));

function bundle(entry) {
  const options = { bundle: true, minify: true, write: false, nodePaths: [resolve("node_modules")] };
  return esbuild.buildSync({ ...options, entryPoints: [source(entry)] }).outputFiles[0].contents;
}

const files = [
  ["/", "text/html; charset=utf-8", readFileSync(source("index.html"))],
  ["/icon.svg", "image/svg+xml", readFileSync(source("icon.svg"))],
  ["/dashboard.js", "text/javascript; charset=utf-8", bundle("main.tsx")],
  ["/dashboard.css", "text/css; charset=utf-8", bundle("styles/main.css")],
];

const literal = (bytes) => Buffer.from(bytes).toString("hex").replace(/../g, "\\x$&");
const rows = files.map(([path, type, bytes]) => `{"${path}", "${type}", {"${literal(bytes)}", ${bytes.length}}},`);

writeFileSync(
  process.argv[2],
  `#include "tools/dashboard/files.hpp"

std::span<const waybill::DashboardFile> waybill::dashboard_files() {
  static constexpr DashboardFile files[] = {
${rows.join("\n")}
  };
  return files;
}
`,
);
