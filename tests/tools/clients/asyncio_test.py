"""Tests AsyncClient and the Python worker's async handlers against a real server."""

import asyncio
import signal
import unittest
from typing import Any

import httpx
import waybill
from local_server import LocalServer

TIMEOUT = 120


class AsyncioTest(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        self.server = self.enterContext(LocalServer())
        self.client = await self.enterAsyncContext(waybill.AsyncClient(self.server.url, self.server.token))
        self.started, self.released = asyncio.Event(), asyncio.Event()

    def start_worker(self, services: dict[str, Any], **options: Any) -> asyncio.Task[None]:
        task = asyncio.create_task(waybill.Worker(services, self.client, **options).run_async())
        self.addAsyncCleanup(asyncio.wait, [task])
        self.addCleanup(task.cancel)
        return task

    async def wait_for_release(self, _: None) -> str:
        self.started.set()
        await asyncio.wait_for(self.released.wait(), TIMEOUT)
        return "released"

    async def start_blocked_task(self) -> tuple[asyncio.Task[None], str]:
        """Returns once the worker is stopping after one cancellation, with the task still running."""
        worker = self.start_worker({"blocked": self.wait_for_release}, prefetch=1)
        running, queued = await self.client.submit_batch([{"service": "blocked"}] * 2)
        await asyncio.wait_for(self.started.wait(), TIMEOUT)
        async with asyncio.timeout(TIMEOUT):
            while (await self.client.task(queued))["status"] != "RUNNING":
                await asyncio.sleep(0.02)
            worker.cancel()
            while (await self.client.events(queued))[-1]["type"] != "Returned":
                await asyncio.sleep(0.02)
        self.assertFalse(worker.done())
        return worker, running

    async def test_handlers_share_one_http_client_under_run(self) -> None:
        http_client = httpx.AsyncClient(trust_env=False)
        barrier = asyncio.Barrier(4)
        running: set[str] = set()

        async def fetch_health(_: None) -> list[object]:
            running.add(waybill.current_attempt().task)
            await asyncio.wait_for(barrier.wait(), TIMEOUT)
            running_count = len(running)
            response = await http_client.get(f"{self.server.url}/healthz", timeout=TIMEOUT)
            running.remove(waybill.current_attempt().task)
            return [response.status_code, running_count <= 4, waybill.current_attempt().task]

        async def close_client(_: None) -> None:
            await http_client.aclose()

        worker = waybill.Worker(
            {"fetch": fetch_health, "close": close_client}, self.client, concurrency=4, prefetch=8
        )
        self.addAsyncCleanup(asyncio.wait_for, asyncio.create_task(asyncio.to_thread(worker.run)), TIMEOUT)
        self.addCleanup(worker.stop)
        ids = await self.client.submit_batch([{"service": "fetch", "retry": {"limit": 0}}] * 20)
        for task_id in ids:
            self.assertEqual(await self.client.result(task_id, TIMEOUT), [200, True, task_id])
        self.assertEqual([task["id"] async for task in self.client.tasks(status="DONE")], ids[::-1])
        await self.client.result((await self.client.submit("close"))["id"], TIMEOUT)

    async def test_handler_uses_the_callers_loop_and_submits_a_child(self) -> None:
        loop = asyncio.get_running_loop()

        async def run_parent(value: int) -> Any:
            self.assertIs(asyncio.get_running_loop(), loop)
            child = await self.client.submit("double", value, parent=waybill.current_attempt().task)
            return await self.client.result(child["id"], TIMEOUT)

        self.start_worker({"parent": run_parent, "double": lambda value: 2 * value}, concurrency=2)
        self.assertEqual(
            await self.client.result((await self.client.submit("parent", 21))["id"], TIMEOUT), 42
        )

    async def test_interrupt_ends_sleep_async(self) -> None:
        async def sleep_until_interrupted(_: None) -> None:
            self.started.set()
            await waybill.current_attempt().sleep_async(2 * TIMEOUT)

        self.start_worker({"sleep": sleep_until_interrupted})
        task_id = (await self.client.submit("sleep"))["id"]
        await asyncio.wait_for(self.started.wait(), TIMEOUT)
        await self.client.interrupt(task_id)
        self.assertEqual((await self.client.wait(task_id, TIMEOUT))["status"], "STOPPED")

    async def test_interrupt_inside_task_group_stops_the_task(self) -> None:
        async def sleep_in_group(_: None) -> None:
            async with asyncio.TaskGroup() as group:
                for _index in range(2):
                    group.create_task(waybill.current_attempt().sleep_async(2 * TIMEOUT))
                self.started.set()

        self.start_worker({"sleep": sleep_in_group})
        task_id = (await self.client.submit("sleep"))["id"]
        await asyncio.wait_for(self.started.wait(), TIMEOUT)
        await self.client.interrupt(task_id)
        self.assertEqual((await self.client.wait(task_id, TIMEOUT))["status"], "STOPPED")

    async def test_nested_exception_groups_are_classified_by_their_leaves(self) -> None:
        cases: list[tuple[list[BaseException], int, str]] = [
            ([waybill.PermanentFailure("bad")], 0, "waybill.attempt.PermanentFailure: bad"),
            ([ValueError("a"), OSError("b")], 1, "ValueError: a; OSError: b"),
            (
                [ValueError("a"), waybill.PermanentFailure("bad")],
                0,
                "ValueError: a; waybill.attempt.PermanentFailure: bad",
            ),
            ([waybill.Interrupted(), ValueError("a")], 1, "ValueError: a"),
        ]

        async def raise_error(error: BaseException) -> None:
            raise error

        async def raise_in_group(errors: list[BaseException]) -> None:
            async with asyncio.TaskGroup() as group:
                for error in errors:
                    group.create_task(raise_error(error))

        async def raise_in_nested_group(case_index: int) -> None:
            async with asyncio.TaskGroup() as group:
                group.create_task(raise_in_group(cases[case_index][0]))

        self.start_worker({"group": raise_in_nested_group})
        for case_index, (errors, expected_retries, expected_message) in enumerate(cases):
            with self.subTest(errors=errors), self.assertLogs("waybill"):
                task = await self.client.submit("group", case_index, retry={"limit": 1, "wait_ms": 1})
                task = await self.client.wait(task["id"], TIMEOUT)
                self.assertEqual(
                    (task["status"], task["retries"], task["transport_message"]),
                    ("FAILED", expected_retries, expected_message),
                )
                self.assertIn("in raise_error", await self.client.log(task["id"]))

    async def test_cancellation_completes_running_attempts_and_returns_queued_ones(self) -> None:
        worker, task_id = await self.start_blocked_task()
        self.released.set()
        with self.assertRaises(asyncio.CancelledError):
            await worker
        self.assertEqual((await self.client.task(task_id))["status"], "DONE")

    async def test_second_cancellation_cancels_handlers(self) -> None:
        worker, task_id = await self.start_blocked_task()
        with self.assertLogs("waybill"):
            worker.cancel()
            async with asyncio.timeout(TIMEOUT):
                while not (message := (await self.client.task(task_id))["transport_message"]):
                    await asyncio.sleep(0.02)
        self.assertIn("CancelledError", message)
        self.assertTrue(worker.cancelled())

    async def test_sigterm_stops_every_worker_and_application_handlers_are_kept(self) -> None:
        sigint_handler = signal.getsignal(signal.SIGINT)
        workers = [self.start_worker({name: str}) for name in ("first", "second")]
        await asyncio.sleep(0)
        self.assertIs(signal.getsignal(signal.SIGINT), sigint_handler)
        signal.raise_signal(signal.SIGTERM)
        await asyncio.wait_for(asyncio.gather(*workers), TIMEOUT)
        self.assertEqual(signal.getsignal(signal.SIGTERM), signal.SIG_DFL)

    async def test_client_retry_does_not_block_the_loop(self) -> None:
        await self.client.counts()
        self.server.kill()
        submission = asyncio.create_task(self.client.submit("echo"))
        await asyncio.sleep(0)
        await asyncio.to_thread(self.server.start)
        self.assertEqual((await submission)["service"], "echo")

    async def test_erase(self) -> None:
        task_id = (await self.client.submit("idle", "private"))["id"]
        await self.client.interrupt(task_id)
        self.assertEqual((await self.client.erase({"id": task_id}))["erased"], 1)
        self.assertIsNone((await self.client.task(task_id))["input"])

    def test_both_clients_have_the_same_methods(self) -> None:
        async_names, sync_names = (
            [name for name in dir(client) if not name.startswith("_")]
            for client in (waybill.AsyncClient, waybill.Client)
        )
        self.assertEqual(async_names, sync_names)


unittest.main(verbosity=2)
