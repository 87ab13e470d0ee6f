"""Builds X12 and EDIFACT interchanges, and exchanges them with one partner."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import itertools
import json

from installation import wait_until
from task_load import Connection

HOUR_MS = 3_600_000
interchange_numbers = itertools.count(1000)


def make_x12_set(set_type, number, *segments):
    return [f"ST*{set_type}*{number:04}", *segments, f"SE*{len(segments) + 2}*{number:04}"]


def make_x12_group(functional_id, number, *sets):
    parties = "MOCKEDI*ACME" if functional_id == "FA" else "ACME*MOCKEDI"
    header = f"GS*{functional_id}*{parties}*20270108*1200*{number}*X*004010"
    return [header, *itertools.chain(*sets), f"GE*{len(sets)}*{number}"]


def make_x12(*groups, number=None, ta1=None):
    number = number or next(interchange_numbers)
    is_answer = ta1 or groups[0][0].startswith("GS*FA*")
    sender, recipient = ("MOCKEDI", "ACME") if is_answer else ("ACME", "MOCKEDI")
    header = (
        f"ISA*00*{'':10}*00*{'':10}*ZZ*{sender:15}*ZZ*{recipient:15}*270108*1200*U*00401*{number:09}*0*T*>"
    )
    segments = [header, *([ta1] if ta1 else []), *itertools.chain(*groups), f"IEA*{len(groups)}*{number:09}"]
    return "~".join(segments) + "~"


def make_order_set(number=1, line_count=1):
    lines = [f"PO1*{index + 1}*10*EA*12.50**VP*WIDGET-001" for index in range(line_count)]
    return make_x12_set(850, number, f"BEG*00*SA*PO{next(interchange_numbers)}**20270108", *lines)


def make_order(group_number, **fields):
    return make_x12(make_x12_group("PO", group_number, make_order_set()), **fields)


def make_997(group_number, ak9="A*1*1*1", functional_id="PO", details=()):
    segments = [f"AK1*{functional_id}*{group_number}", *details, f"AK9*{ak9}"]
    return make_x12(make_x12_group("FA", 1, make_x12_set(997, 1, *segments)))


def make_edifact_order(reference, message_count=1):
    segments = [f"UNB+UNOC:3+EURODIS:14+MOCKEDI:ZZ+270108:1200+{reference}"]
    for number in range(1, message_count + 1):
        content = [
            f"BGM+220+PO{next(interchange_numbers)}+9",
            "DTM+137:20270108:102",
            "NAD+BY+EURODIS::92",
            "LIN+1++WIDGET-001:VP",
            "QTY+21:10:PCE",
            "UNS+S",
        ]
        segments += [f"UNH+{number}+ORDERS:D:96A:UN", *content, f"UNT+{len(content) + 2}+{number}"]
    return "UNA:+.? '" + "'".join([*segments, f"UNZ+{message_count}+{reference}"]) + "'"


class EdiPartner:
    def __init__(self, domain, name="acme", timeout_ms=HOUR_MS, generate=False, **settings):
        self.domain, self.name = domain, name
        acknowledgement = {"timeout_ms": timeout_ms, "generate": generate}
        settings = {"url": f"{domain.receiver.url}/{name}", "acknowledgement": acknowledgement, **settings}
        domain.call("PUT", f"partners/{name}", settings)

    def post(self, route, content, server=None):
        path = f"partners/{self.name}/{route}?domain={self.domain.name}"
        body = content.encode() if isinstance(content, str) else content
        return json.loads(Connection(server or self.domain.server).send("POST", path, body))

    def submit(self, content):
        return self.post("documents", content)["id"]

    def deliver(self, content):
        task = self.submit(content)
        wait_until(lambda: self.get_task(task)["status"] == "DONE")
        return task

    def receive(self, content):
        """Returns the inbound task's id."""
        return self.post("inbound", content)["id"]

    def get_task(self, task):
        return self.domain.call("GET", f"tasks/{task}")

    def get_acknowledgement(self, task):
        return self.get_task(task).get("acknowledgement", {})

    def get_status(self, task):
        return self.get_acknowledgement(task).get("status")

    def wait_for_status(self, task, status):
        wait_until(lambda: self.get_status(task) == status)

    def list_ids(self, statuses):
        return [task["id"] for task in self.domain.list_tasks(f"acknowledgement={statuses}")]

    def read_content(self, task):
        path = f"documents/{self.get_task(task)['document']['id']}/content?domain={self.domain.name}"
        return Connection(self.domain.server).send("GET", path).decode()

    def read_answers(self, inbound_task):
        return [self.read_content(task) for task in self.get_acknowledgement(inbound_task)["generated"]]
