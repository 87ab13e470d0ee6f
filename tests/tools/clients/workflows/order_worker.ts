// The worker of order_flow_test.py, which puts the manual's example beside it.
import { Worker } from "waybill-client";

import { fulfilOrder } from "./order_flow.js";
import { printLabel } from "./shop.js";

await new Worker({ fulfil: fulfilOrder, label: printLabel }, { concurrency: 10, lease_ms: 1000 }).run();
