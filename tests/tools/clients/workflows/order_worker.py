"""The worker of order_flow_test.py, which puts the manual's example in the working directory."""

import importlib
import sys

import waybill

sys.path.append(".")
example, shop = map(importlib.import_module, ("order_flow", "shop"))
waybill.Worker({"fulfil": example.fulfil_order, "label": shop.print_label}, concurrency=10, lease=1).run()
