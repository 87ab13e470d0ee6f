"""The step functions of the manual's order flow. Each records its call, and blocks until its gate exists."""

import json
import time
from pathlib import Path
from typing import Any

import waybill


def record_and_wait(call: str, key: str, gate: str) -> None:
    with open("calls", "a") as calls:
        calls.write(json.dumps([call, key]) + "\n")
    while not Path(gate).exists():
        time.sleep(0.01)


def reserve_stock(order: Any) -> None:
    record_and_wait(f"reserve {order['parcels'][0]}", waybill.current_step().key, "reserve")


def release_stock(order: Any) -> None:
    record_and_wait(f"release {order['parcels'][0]}", waybill.current_step().key, "release")


def print_label(parcel: str) -> str:
    record_and_wait(f"label {parcel}", waybill.current_attempt().task, parcel)
    if parcel == "invalid":
        raise waybill.PermanentFailure("no such parcel")
    return f"label-{parcel}"
