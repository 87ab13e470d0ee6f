"""Runs a program on one installed client against a real server: clients_test.py python|typescript [CASE]"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack
from unittest import mock

import waybill
from installed_clients import install_client_program
from local_server import LocalServer
from lossy_proxy import LossyProxy
from waybill.transport import Request

TIMEOUT = 120
PROGRAM = next(Path(__file__).resolve().parent.glob(f"{sys.argv.pop(1)}_program.*"))


class ClientTest(unittest.TestCase):
    command: list[str]

    @classmethod
    def setUpClass(cls) -> None:
        cls.command = install_client_program(
            PROGRAM, Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        )

    def setUp(self) -> None:
        self.server = self.enterContext(LocalServer("--allow-network", "127.0.0.0/8"))
        self.proxy = self.enterContext(LossyProxy(self.server.port))
        self.api = self.enterContext(waybill.Client(self.server.url, self.server.token, patience=TIMEOUT))
        self.gate = self.server.directory / "gate"
        self.errors = self.server.directory / "errors"

    def launch_program(self, *arguments: object, **environment: str) -> subprocess.Popen[bytes]:
        with self.errors.open("a") as errors:
            process = subprocess.Popen(
                [*self.command, *map(str, arguments)],
                env=self.server.environment | {"WAYBILL_URL": self.proxy.url} | environment,
                stderr=errors,
            )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, self.errors.read_text())
            time.sleep(0.03)

    def assert_exit(self, process: subprocess.Popen[bytes], code: int) -> None:
        self.assertEqual(process.wait(TIMEOUT), code, self.errors.read_text())

    def get_event_types(self, task: str) -> str:
        self.api.wait(task, TIMEOUT)
        return " ".join(event["type"] for event in self.api.events(task))

    def get_next_claims(self) -> list[Any]:
        return [body["claim"] for body in self.proxy.get_posted_bodies("/v1/reports") if "claim" in body]

    def start_gated_task(self, **options: Unpack[waybill.TaskOptions]) -> str:
        task = self.api.submit("gated", str(self.gate), **options)["id"]
        self.wait_until(lambda: self.api.task(task)["progress"] == {"done": 1, "total": 2})
        return task

    @unittest.skipUnless(PROGRAM.suffix == ".ts", "tests a TypeScript module")
    def test_connection_pool(self) -> None:
        package = Path(self.command[-1]).parent / "node_modules/waybill-client"
        script = Path(__file__).with_name("connection_pool_test.mts")
        subprocess.run(["node", script, package], check=True, timeout=TIMEOUT)

    @unittest.skipUnless(PROGRAM.suffix == ".ts", "applies only to npm")
    def test_later_npm_install_keeps_a_copy_of_the_client(self) -> None:
        project = Path(self.command[-1]).parent
        subprocess.run(["npm", "install", "--offline", "--silent"], cwd=project, check=True)
        self.assertTrue((project / "node_modules/waybill-client").is_dir(follow_symlinks=False))

    def test_lost_responses_create_no_duplicate_tasks(self) -> None:
        self.api.request("PUT", "/v1/partners/acme", {"url": self.server.url})
        self.api.request("POST", "/v1/partners/acme/hold", {})
        self.proxy.lossy_paths = ("/v1/tasks", "/v1/tasks/batch", "/interrupt")
        self.launch_program("work", 1, 0)
        self.assert_exit(self.launch_program("produce"), 0)
        self.assertEqual(
            {path for path, _ in self.proxy.dropped if path.count("/") < 4}, {"/v1/tasks", "/v1/tasks/batch"}
        )
        self.assertEqual(sum(self.api.counts().values()), 127)
        self.assertEqual(self.api.transport.send(Request("GET", "/v1/documents/logo/content")), b"\x00\xff")

    def test_message_is_published_once_despite_lost_responses(self) -> None:
        self.proxy.lossy_paths = ("/v1/messages",)
        self.launch_program("work", 1, 0)
        self.assert_exit(self.launch_program("publish"), 0)
        self.assertIn("/v1/messages", {path for path, _ in self.proxy.dropped})
        self.assertEqual(sum(self.api.counts().values()), 4)
        self.assertEqual(self.api.transport.send(Request("GET", "/v1/documents/logo/content")), b"\x00\xff")

    def test_service_is_limited_held_and_released(self) -> None:
        self.assert_exit(self.launch_program("services"), 0)
        [task] = self.api.tasks()
        self.assertEqual((task["fairness_key"], task["status"]), ("acme", "PENDING"))

    def test_received_document_is_stored_once_and_downloaded(self) -> None:
        self.api.request("PUT", "/v1/partners/acme", {})
        self.assert_exit(self.launch_program("receive"), 0)
        [task] = self.api.tasks(inbound=True)
        self.assertEqual(
            task["attributes"], {"a": "ü", "file_name": "a b", "partner": "acme", "transport": "http"}
        )
        self.assertEqual(task["document"] and task["document"]["content_type"], "image/png")

    def test_erasure_affects_only_matching_finished_tasks(self) -> None:
        self.launch_program("work", 1, 0)
        self.assert_exit(self.launch_program("erase"), 0)
        self.assertEqual([bool(task["erased_at"]) for task in self.api.tasks()], [True, False, True])

    def test_worker_runs_each_task_once_in_batches_despite_lost_responses(self) -> None:
        ids = self.api.submit_batch({"service": "echo", "input": [n]} for n in range(300))
        self.proxy.lossy_paths = ("/v1/claims", "/v1/reports")
        self.launch_program("work", 2, 98)
        self.wait_until(lambda: self.api.counts().get("DONE") == len(ids))
        self.assertEqual(
            [(task["output"], task["retries"]) for task in self.api.tasks()][::-1],
            [([n], 0) for n in range(300)],
        )
        self.assertEqual(self.proxy.get_posted_bodies("/v1/claims")[0]["max"], 100)
        self.assertLess(len(self.proxy.get_posted_bodies("/v1/reports")), 100)

    def test_default_worker_sends_one_request_per_task(self) -> None:
        ids = self.api.submit_batch([{"service": "echo"}] * 20)
        self.launch_program("work", 1, 0)
        self.wait_until(lambda: len(self.get_next_claims()) == len(ids))
        self.assertEqual({claim["max"] for claim in self.get_next_claims()}, {1})
        # Only the first task needs a claim of its own, and then the idle worker waits.
        self.assertNotIn("/v1/claims", [path for path, _ in self.proxy.posts[1 : len(ids) + 1]])
        self.assertEqual(self.api.result(self.api.submit("echo", 1)["id"], TIMEOUT), 1)

    def test_claims_never_exceed_the_concurrency_and_are_repeated_after_an_error(self) -> None:
        self.proxy.claim_error_count = 1
        self.launch_program("work", 3, 0)
        self.start_gated_task()
        ids = self.api.submit_batch([{"service": "echo"}] * 40)
        self.assertEqual({self.get_event_types(task) for task in ids}, {"Created Attempted Succeeded"})
        self.assertEqual(self.proxy.claim_error_count, 0)
        times = [
            (event["at"], 1 if event["type"] == "Attempted" else -1)
            for task in ids
            for event in self.api.events(task)[1:]
        ]
        self.assertLessEqual(max(itertools.accumulate(change for _, change in sorted(times))), 2)

    def test_sigterm_completes_running_attempts_returns_prefetched_ones_and_claims_nothing(self) -> None:
        worker = self.launch_program("work", 1, 1)
        running = self.start_gated_task()
        prefetched, waiting = self.api.submit_batch([{"service": "echo"}] * 2)
        self.wait_until(lambda: self.api.task(prefetched)["status"] == "RUNNING")
        worker.terminate()
        self.wait_until(lambda: self.api.events(prefetched)[-1]["type"] == "Returned")
        self.gate.touch()
        self.assert_exit(worker, 0)
        self.assertEqual(self.get_event_types(running), "Created Attempted Progressed Progressed Succeeded")
        self.assertEqual([len(self.api.events(task)) for task in (prefetched, waiting)], [3, 1])

    def test_failures_are_reported_and_do_not_affect_other_tasks(self) -> None:
        inputs = {
            "flaky": None,
            "permanent_failure": None,
            "unserializable": None,
            "huge": 17 << 20,
            "echo": False,
        }
        ids = self.api.submit_batch({"service": name, "input": inputs[name]} for name in inputs)
        self.launch_program("work", 1, 10)
        flaky, *failed, echo = (self.api.wait(task, TIMEOUT) for task in ids)
        self.assertEqual((flaky["output"], echo["output"]), (2, False))
        self.assertRegex(self.api.events(flaky["id"])[2]["message"], "Error: disk .* full")
        for task, cause in zip(
            failed, ["no such account", "is not JSON-serializable", "rejected.*output"], strict=True
        ):
            self.assertEqual((task["status"], task["retries"]), ("FAILED", 0))
            self.assertRegex(task["transport_message"] or "", cause)

    def test_lease_is_renewed_until_an_interrupt_stops_the_handler(self) -> None:
        self.launch_program("work", 1, 0)
        task = self.start_gated_task()
        self.wait_until(lambda: len(self.proxy.get_posted_bodies("/v1/reports")) > 1)
        self.assertEqual(self.api.log(task), "began\n")
        self.api.interrupt(task)
        self.assertEqual(
            self.get_event_types(task), "Created Attempted Progressed InterruptRequested Interrupted"
        )

    def test_timeout_interrupts_the_handler(self) -> None:
        self.launch_program("work", 1, 0)
        task = self.api.submit("gated", str(self.gate), timeout_ms=500, retry={"limit": 0})["id"]
        self.wait_until(self.gate.with_suffix(".ended").exists)
        self.assertEqual(self.api.wait(task, TIMEOUT)["status"], "FAILED")

    def test_second_signal_terminates_the_process(self) -> None:
        worker = self.launch_program("work", 1, 0)
        self.start_gated_task()

        def has_exited() -> bool:
            worker.terminate()
            return worker.poll() is not None

        self.wait_until(has_exited)
        self.assert_exit(worker, -signal.SIGTERM)

    def test_worker_recovers_from_a_server_crash(self) -> None:
        self.launch_program("work", 2, 0, WAYBILL_URL=self.server.url)
        task = self.start_gated_task()
        self.server.kill()
        self.gate.touch()
        self.wait_until(self.gate.with_suffix(".ended").exists)
        self.server.start()
        self.assertEqual(self.api.result(task, TIMEOUT), "released")
        self.assertEqual(self.api.result(self.api.submit("echo", 1)["id"], TIMEOUT), 1)

    def test_invalid_token_and_unreachable_server_are_reported(self) -> None:
        self.assert_exit(self.launch_program("work", 1, 0, WAYBILL_TOKEN="wrong"), 1)
        self.assertIn("401 unauthorized", self.errors.read_text())
        self.server.kill()
        self.assert_exit(self.launch_program("produce", WAYBILL_URL=self.server.url), 1)
        self.assertIn(f"no response from {self.server.url}", self.errors.read_text())

    def test_waybill_ca_is_trusted_and_an_invalid_one_is_reported(self) -> None:
        directory = self.server.directory
        for name in ("server", "other"):
            options = f"-x509 -newkey ed25519 -noenc -subj /CN={name} -keyout {name}.key -out {name}.pem"
            subprocess.run(
                ["openssl", "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
                cwd=directory,
                check=True,
                capture_output=True,
            )
        config = directory / "tls.toml"
        config.write_text(f'[tls]\ncertificate = "{directory}/server.pem"\nkey = "{directory}/server.key"\n')
        server = self.enterContext(LocalServer("--config", str(config)))
        url = server.url.replace("http:", "https:")

        def launch_worker(ca_file: str) -> subprocess.Popen[bytes]:
            self.errors.write_text("")
            ca_path = ca_file and str(directory / ca_file)
            return self.launch_program(
                "work", 1, 0, WAYBILL_URL=url, WAYBILL_TOKEN=server.token, WAYBILL_CA=ca_path
            )

        for ca_file, expected in {
            "": "cannot verify the certificate .* set WAYBILL_CA",
            "other.pem": "cannot verify the certificate",
            "missing.pem": r"cannot load certificates from WAYBILL_CA=.*/missing\.pem",
            "tls.toml": r"cannot load certificates from WAYBILL_CA=.*/tls\.toml",
        }.items():
            self.assert_exit(launch_worker(ca_file), 1)
            self.assertRegex(self.errors.read_text(), expected)

        launch_worker("server.pem")
        with mock.patch.dict(os.environ, WAYBILL_CA=str(directory / "server.pem")):
            client = self.enterContext(waybill.Client(url, server.token))
        self.assertEqual(client.result(client.submit("echo", 1)["id"], TIMEOUT), 1)


unittest.main(verbosity=2)
