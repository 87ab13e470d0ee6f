// The scenarios run in this order, against one server.
import { after } from "node:test";
import { browser } from "./browser";
import { stopServers } from "./server";

import "./navigation";
import "./tasks";
import "./entities";
import "./diagnostics";
import "./workflows";
import "./access";
import "./domains";
import "./erasure";
import "./portal";
import "./forms";
import "./outages";
import "./usability";
import "./services";
import "./failure-groups";
import "./b2b";
import "./acknowledgements";
import "./server-modes";

after(async () => {
  await browser.close();
  stopServers();
});
