"""The Python worker of workflow_length.py."""

import asyncio

import waybill


async def get_index(index: int) -> int:
    return index


@waybill.workflow
async def run_in_sequence(context: waybill.WorkflowContext, step_count: int) -> None:
    for index in range(step_count):
        await context.run_step("step", get_index, index)


@waybill.workflow
async def run_in_parallel(context: waybill.WorkflowContext, step_count: int) -> None:
    await asyncio.gather(*(context.run_step("step", get_index, index) for index in range(step_count)))


@waybill.workflow
async def sleep_repeatedly(context: waybill.WorkflowContext, step_count: int) -> None:
    for _ in range(step_count):
        await context.sleep("sleep", 0.001)


waybill.Worker({"sequence": run_in_sequence, "gather": run_in_parallel, "sleep": sleep_repeatedly}).run()
