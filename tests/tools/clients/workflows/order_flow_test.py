"""Runs the order flow of docs/workflows.md in both languages, and kills workers and server at each step."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import waybill
from installation import TIMEOUT_SECONDS, Installation, wait_until
from installed_clients import install_client_program
from local_server import ROOT
from manual import Page

#: The second order's last label fails, which causes the compensation.
ORDERS = [{"parcels": ["p1", "p2"]}, {"parcels": ["p3", "invalid"]}]


def install_worker(suffix, project):
    """Takes the example from the manual, and replaces its `shop` module."""
    project.mkdir()
    example_name = f"order_flow{suffix}"
    [example] = [
        each for each in Page(ROOT / "docs/workflows.md").blocks if f"file={example_name}" in each.tags
    ]
    (project / example_name).write_text(example.text)
    shutil.copy(Path(__file__).with_name(f"shop{suffix}"), project)
    return install_client_program(Path(__file__).with_name(f"order_worker{suffix}"), project)


class Partner(BaseHTTPRequestHandler):
    """Records and blocks as the functions of `shop` do. The path is the directory of the calls."""

    def do_POST(self):
        directory = Path(self.path)
        notice = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with (directory / "calls").open("a") as calls:
            calls.write(json.dumps([f"notify {notice}", self.headers["webhook-id"]]) + "\n")
        wait_until((directory / "notify").exists)
        self.send_response(204)
        self.end_headers()


class Shop:
    """One language's worker and orders, in a domain of its own."""

    def __init__(self, server, suffix, directory, partner_port):
        self.directory = directory
        self.command = install_worker(suffix, directory)
        domain = suffix.removeprefix(".")
        self.environment = server.environment | {"WAYBILL_DOMAIN": domain}
        self.client = waybill.Client(server.url, server.token, domain=domain, patience=TIMEOUT_SECONDS)
        server.call("PUT", f"domains/{domain}", {})
        self.client.request(
            "PUT", "/v1/partners/acme", {"url": f"http://127.0.0.1:{partner_port}{directory}"}
        )
        self.tasks = [self.client.submit("fulfil", order)["id"] for order in ORDERS]
        self.open_gates("calls")
        self.start_worker()

    def start_worker(self):
        self.worker = subprocess.Popen(self.command, cwd=self.directory, env=self.environment)

    def kill_worker(self):
        self.worker.kill()
        self.worker.wait()

    def open_gates(self, *names):
        for name in names:
            (self.directory / name).touch()

    def get_calls(self):
        """Returns pairs of a call and its idempotency key."""
        return [tuple(json.loads(line)) for line in (self.directory / "calls").read_text().splitlines()]

    def count_calls(self):
        return Counter(call for call, _ in self.get_calls())

    def wait_for_calls(self, *calls):
        wait_until(lambda: set(calls) <= self.count_calls().keys())

    def wait_for_checkpoints(self, name, status):
        def has_checkpoint(task):
            return any(
                (each["name"], each["status"]) == (name, status) for each in self.client.checkpoints(task)
            )

        wait_until(lambda: all(map(has_checkpoint, self.tasks)))


def test_no_finished_step_repeats_after_a_kill_at_each_step(tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(Installation())
        partner = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Partner))
        threading.Thread(target=partner.serve_forever, daemon=True).start()
        stack.callback(partner.shutdown)
        shops = []
        for suffix in (".ts", ".py"):
            shops.append(Shop(server, suffix, tmp_path / suffix[1:], partner.server_port))
            stack.callback(shops[-1].kill_worker)
        final_counts = {}

        def crash_and_recover(*gates, finished_calls=()):
            for shop in shops:
                shop.kill_worker()
            server.kill()
            for shop in shops:
                final_counts.update({(shop, call): shop.count_calls()[call] for call in finished_calls})
                shop.open_gates(*gates)
            server.start()
            for shop in shops:
                shop.start_worker()

        for shop in shops:
            shop.wait_for_calls("reserve p1", "reserve p3")
        crash_and_recover("reserve")

        for shop in shops:
            shop.wait_for_checkpoints("approval", "waiting")
        crash_and_recover("p1", "p3", finished_calls=["reserve p1", "reserve p3"])

        for shop in shops:
            for task in shop.tasks:
                shop.client.send_signal(task, "approval", {"by": "ann"})
        for shop in shops:
            shop.wait_for_calls("label p2", "label invalid")
            shop.wait_for_checkpoints("label", "done")
        crash_and_recover("p2", "invalid", finished_calls=["label p1", "label p3"])

        for shop in shops:
            shop.wait_for_calls("notify label-p1 label-p2", "release p3")
        crash_and_recover("notify", "release", finished_calls=["label p2", "label invalid"])

        for shop in shops:
            fulfilled, released = (shop.client.wait(task, TIMEOUT_SECONDS) for task in shop.tasks)
            assert fulfilled["output"] == {"approved_by": "ann", "labels": ["label-p1", "label-p2"]}
            assert released["status"] == "FAILED"
            assert "no such parcel" in released["transport_message"]
            assert "Aborted" in [event["type"] for event in shop.client.events(fulfilled["id"])]
            counts = shop.count_calls()
            # The calls that a kill cut short were repeated, with the same key.
            killed_calls = ["reserve p1", "label p2", "notify label-p1 label-p2", "release p3"]
            assert all(counts[call] >= 2 for call in killed_calls), counts
            assert len(set(shop.get_calls())) == len(counts) == 8
            assert len(list(shop.client.tasks())) == 7
        assert {(shop, call): shop.count_calls()[call] for shop, call in final_counts} == final_counts
