"""The workflows of workflows_test.py: workflows_program.py CONCURRENCY|simulate"""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import asyncio
import json
import os
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path

import waybill


def record(line):
    with open("calls", "a") as calls:
        calls.write(f"{line}\n")
    return line


def wait_for_gate(name):
    record(name)
    while not Path(name).exists():
        time.sleep(0.01)
    return name


async def describe_error(operation):
    try:
        return await operation
    except (waybill.WaybillError, TimeoutError, TypeError) as error:
        return f"{type(error).__name__}: {error}"


@waybill.workflow
async def loop(context, names):
    record("function")
    results = []
    for index, name in enumerate(names):
        results.append(await context.run_step(name, record, index))
        await context.wait_for_signal("next")
    return results


@waybill.workflow
async def values(context, _):
    value = await context.run_step("value", lambda: {1: (datetime(2027, 1, 1, tzinfo=UTC), None, 0.1, "é")})
    assert await context.run_step("date", lambda: date(2027, 1, 2)) == "2027-01-02"
    record(repr([value, await context.run_step("nothing", lambda: None)]))
    value.clear()
    await context.wait_for_signal("next")


@waybill.workflow
async def invalid(context, _):
    deep = []
    for _ in range(200):
        deep = [deep]
    results = [{1}, object(), float("nan"), "x" * ((1 << 20) - 1), deep, "\ud800"]
    return [
        *[await describe_error(context.run_step("invalid", lambda value: value, each)) for each in results],
        await describe_error(context.run_step("outer", lambda: context.sleep("inner", 1))),
        len(await context.run_step("largest", lambda: "x" * ((1 << 20) - 2))),
    ]


@waybill.workflow
async def oversized(context, _):
    await context.run_step("last", record, "last")
    return "x" * (17 << 20)


@waybill.workflow
async def parallel(context, _):
    async def sleep_then_step():
        await context.sleep("pause", 0.05)
        return await context.run_step("after pause", record, "after pause")

    steps = [context.run_step("branch", wait_for_gate, name) for name in ("left", "right")]
    return await asyncio.gather(*steps, sleep_then_step(), context.wait_for_signal("next"))


@waybill.workflow
async def race(context, _):
    async def run_nested(depth):
        if depth:
            return (await asyncio.gather(run_nested(depth - 1)))[0]
        await context.run_step("fast", record, "fast")
        return await context.run_step("fast", record, "fast")

    branches = [
        asyncio.create_task(each) for each in (context.run_step("slow", wait_for_gate, "slow"), run_nested(6))
    ]
    done, _ = await asyncio.wait(branches, return_when=asyncio.FIRST_COMPLETED)
    record(f"winner {' '.join(task.result() for task in done)}")
    await context.wait_for_signal("next")


@waybill.workflow
async def first(context, _):
    branches = {"signal": context.wait_for_signal("vote"), "timer": context.sleep("deadline", 0.05)}
    winner, _ = await context.wait_for_first(branches)
    await context.wait_for_signal("next")
    branches = {"signal": context.wait_for_signal("vote"), "timer": context.sleep("deadline", 3600)}
    return [winner, *await context.wait_for_first(branches)]


@waybill.workflow
async def signals(context, timeouts):
    return [await describe_error(context.wait_for_signal("vote", timeout)) for timeout in timeouts]


@waybill.workflow
async def payment(context, _):
    async def charge():
        step = waybill.current_step()
        record(f"charge {step.key} {step.number}")
        if not Path("funds").exists():
            raise ValueError("no funds")
        return "charged"

    await context.run_step("reserve", record, "reserve")
    retry = {"limit": 2, "wait_ms": 20, "factor": 2}
    return await asyncio.gather(
        context.run_step("charge", charge, retry=retry), context.run_step("audit", wait_for_gate, "audit")
    )


@waybill.workflow
async def children(context, _):
    calls = [
        context.call_task("call", "echo", [1]),
        context.call_task("call", "reject"),
        context.deliver_document("send", "unknown", "text"),
        context.call_task("call", "signals", []),
    ]
    return await asyncio.gather(*map(describe_error, calls))


@waybill.workflow
async def compensating(context, _):
    try:
        await asyncio.gather(context.call_task("child", "unstaffed"), context.wait_for_signal("never"))
    except BaseException as error:
        await context.run_step("catch", record, f"catch {type(error).__name__}")
        await context.wait_for_signal("next")
        await context.call_task("refund", "echo")
        raise
    finally:
        await context.run_step("finally", record, "finally")


@waybill.workflow
async def busy(context, interruptible):
    def work():
        record("work")
        while not Path("work").exists():
            waybill.current_step().sleep(0.01)

    await context.run_step("work", work, interruptible=interruptible)
    await context.run_step("later", record, "later")


@waybill.workflow
async def wide(context, count):
    async def get_index(index):
        return index

    steps = await asyncio.gather(*(context.run_step("step", get_index, index) for index in range(count)))
    outputs = await asyncio.gather(*(context.call_task("call", "echo", index) for index in range(count)))
    await context.wait_for_signal("next")
    return steps == outputs == list(range(count))


@waybill.workflow
async def versioned(context, _):
    for name in os.environ["STEPS"].split():
        await context.run_step(name, record, name)
    await context.wait_for_signal("next")


@waybill.workflow
async def reminder(context, order):
    await context.sleep("pause", 86400)
    votes = [await describe_error(context.wait_for_signal("vote", 3600)) for _ in range(2)]
    await context.deliver_document("notify", "acme", order)
    return [
        *votes,
        await context.call_task("call", "echo", 1),
        await describe_error(context.call_task("call", "reject")),
    ]


def record_key():
    step = waybill.current_step()
    record(step.key.removeprefix(f"{step.task}/"))


def require_funds():
    record_key()
    if not Path("funds").exists():
        raise waybill.PermanentFailure("no funds")


@waybill.workflow
async def subscription(context, _):
    try:
        for _ in range(3):
            await context.run_step("charge", record_key)
            await context.wait_for_signal("next")
    except waybill.Interrupted:
        await context.run_step("refund", record_key, interruptible=False)
        await context.call_task("notify", "echo")
        raise


@waybill.workflow
async def cleanup(context, _):
    async def run_branch():
        await context.wait_for_signal("branch")
        await context.run_step("concurrent", record_key)

    await describe_error(context.wait_for_signal("never", 0))
    await context.run_step("unlock", record_key)
    branch = asyncio.create_task(run_branch())
    try:
        await context.run_step("work", require_funds)
    finally:
        await context.run_step("lock", record_key)
        await context.wait_for_signal("next")
        await branch


@waybill.workflow
async def joined(context, _):
    async def run_branch():
        await context.wait_for_signal("next")
        await context.run_step("concurrent", record_key)

    error, _ = await asyncio.gather(
        context.run_step("work", require_funds), run_branch(), return_exceptions=True
    )
    if error:
        await context.run_step("refund", record_key, interruptible=False)
        raise error


@waybill.workflow
async def purchase(context, _):
    return await context.call_task("pay", "pay")


@waybill.workflow
async def timers(context, case):
    async def time_out():
        async with asyncio.timeout(0.01):
            await asyncio.sleep(3600)

    match case:
        case "step":
            async with asyncio.timeout(3600):
                await context.run_step("card", record, "card")
        case "signal":
            await asyncio.wait_for(context.wait_for_signal("next"), 3600)
        case "later":
            wait = asyncio.create_task(context.wait_for_signal("next"))
            await context.run_step("first", lambda: None)
            await asyncio.wait([wait], timeout=3600)
    async with asyncio.timeout(3600):
        await asyncio.sleep(0.001)
    return await describe_error(context.run_step("card", time_out, retry={"limit": 0}))


@waybill.workflow
async def mistakes(context, case):
    match case:
        case "step":
            context.run_step("lost", record, "lost")
        case "sleep":
            context.sleep("lost", 3600)
            await context.run_step("later", lambda: None)
        case "child":
            context.call_task("lost", "echo")
        case "first":
            context.wait_for_first({"lost": context.sleep("lost", 3600)})
        case "retry":
            await context.run_step("step", record, retry=3)
        case "service":
            await context.call_task("call", "missing")
        case "option":
            await context.call_task("call", "echo", retries=3)
        case "retry option":
            await context.call_task("call", "echo", retry={"limits": 3})


async def undecorated(context, _):
    await context.sleep("pause", 1)


def pay(_):
    if not Path("funds").exists():
        raise waybill.PermanentFailure("no funds")
    return record("paid")


def reject(_):
    raise waybill.PermanentFailure("no such account")


async def simulate():
    result = await waybill.simulate_workflow(
        reminder, "order 7", signals=[("vote", "yes")], services=HANDLERS
    )
    deliveries = [[partner, content.decode()] for partner, content in result.deliveries]
    errors = [
        await describe_error(waybill.simulate_workflow(signals, [None])),
        await describe_error(waybill.simulate_workflow(payment)),
    ]
    for case in ("service", "option", "retry option", "step"):
        errors.append(await describe_error(waybill.simulate_workflow(mistakes, case, services=HANDLERS)))
    errors.append(await describe_error(waybill.simulate_workflow(undecorated)))
    print(json.dumps([result.output, result.steps, deliveries, round(result.skipped_seconds / 3600), errors]))


WORKFLOWS = {name: value for name, value in globals().items() if isinstance(value, waybill.Workflow)}
HANDLERS = {"echo": lambda value: value, "reject": reject, "gated": wait_for_gate, "pay": pay}

if sys.argv[1] == "simulate":
    asyncio.run(simulate())
elif "UNDECORATED" in os.environ:
    waybill.Worker({"undecorated": undecorated}).run()  # type: ignore[dict-item]
else:
    concurrency, lease = int(sys.argv[1]), float(os.environ.get("LEASE_SECONDS", 30))
    waybill.Worker({**WORKFLOWS, **HANDLERS}, concurrency=concurrency, lease=lease).run()
