"""Each record makes one task, in order for its key, through crashes and shard moves."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import json
import threading
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import groupby

import pytest
from installation import IS_KAFKA, wait_until
from local_server import LocalServer
from source_fixtures import SourceServer, create_topics, list_tasks, run_receiver
from task_load import Connection

KEY_COUNT = 12
PARTNER = {"retry": {"limit": 1000, "wait_ms": 1}, "breaker": {"failures": 1000}}


@contextmanager
def produce_continuously(topic):
    """Yields a list that has the index of each record. Some records need several commits."""
    indexes, is_stopping = [], threading.Event()

    def produce():
        while not is_stopping.wait(0.01):
            index = len(indexes)
            padding = "x" * (1_200_000 if index % 200 == 50 else 0)
            topic.enqueue(json.dumps([index, padding]), key=f"key-{index % KEY_COUNT}")
            indexes.append(index)
        topic.send()

    thread = threading.Thread(target=produce)
    thread.start()
    try:
        yield indexes
    finally:
        is_stopping.set()
        thread.join()


def wait_for_progress(receiver):
    """Returns once more distinct tasks have arrived than can be repeats of earlier ones."""
    expected_count = len(receiver.accepted) + 3 * KEY_COUNT
    wait_until(lambda: len(receiver.accepted) >= expected_count)


def count_stored_records(server):
    return sum(each["offset"] for each in server.get_source("orders")["partitions"])


def check_deliveries(server, receiver, indexes):
    api = Connection(server)
    wait_until(lambda: api.call("GET", "stats")["status"]["DONE"] >= len(indexes))
    wait_until(lambda: api.call("GET", "sources")["sources"][0]["lag"] == 0)
    tasks = list_tasks(server)
    assert len({task["origin"]["name"] for task in tasks}) == len(tasks) == len(indexes)
    assert any(task["retries"] for task in tasks)

    received_by_key, task_ids = defaultdict(list), defaultdict(set)
    for headers, body in receiver.accepted:
        index = json.loads(body)[0]
        received_by_key[index % KEY_COUNT].append(index)
        task_ids[index].add(headers["webhook-id"])
    assert all(len(ids) == 1 for ids in task_ids.values())
    for key in range(KEY_COUNT):
        # An attempt whose outcome a crash has lost is repeated.
        assert [index for index, _ in groupby(received_by_key[key])] == indexes[key::KEY_COUNT]


@pytest.mark.skipif(IS_KAFKA, reason="the cluster's test kills a node")
def test_flaky_receiver_gets_each_record_in_order_through_crashes():
    with (
        create_topics(3) as [topic],
        run_receiver(failure_period=4) as receiver,
        SourceServer(topic.format_source("orders", partner="shop", ordered=True)) as server,
    ):
        server.call("PUT", "partners/shop", {"url": receiver.url, **PARTNER})
        with produce_continuously(topic) as indexes:
            for _ in range(4):
                wait_for_progress(receiver)
                server.kill()
                server.start()
        check_deliveries(server, receiver, indexes)


@pytest.mark.skipif(IS_KAFKA, reason="a restart waits for the dead node's session to expire")
@pytest.mark.parametrize("target", ["service", "message_type"])
def test_crash_within_a_batch_that_spans_commits_doubles_no_task(target):
    record_count, services = 3000, ["first", "second"] if target == "message_type" else ["first"]
    with create_topics(2) as [topic], SourceServer() as server:
        for service in services:
            server.call("PUT", f"services/{service}", {"subscriptions": [{"type": "first"}]})
        topic.send(*[json.dumps([index, "x" * 4000]) for index in range(record_count)])
        server.set_sources(topic.format_source("orders", **{target: "first"}))
        for threshold in [300, 1000, 2000, record_count]:
            server.kill()
            server.start()
            wait_until(lambda threshold=threshold: count_stored_records(server) >= threshold, 0.001)
        for service in services:
            origins = [task["origin"]["name"] for task in server.list_tasks(f"service={service}")]
            assert len(set(origins)) == len(origins) == record_count


@pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")
def test_flaky_receiver_gets_each_record_in_order_through_shard_moves():
    with ExitStack() as stack:
        [topic] = stack.enter_context(create_topics(3))
        receiver = stack.enter_context(run_receiver(failure_period=4))
        first = stack.enter_context(SourceServer(topic.format_source("orders", partner="shop", ordered=True)))
        configuration = str(first.directory / "waybill.toml")
        arguments = ["--config", configuration, "--node", "second", "--allow-network", "127.0.0.0/8"]
        second = stack.enter_context(LocalServer(*arguments, token=first.token))
        first.call("PUT", "partners/shop", {"url": receiver.url, **PARTNER})

        def wait_for_standby():
            wait_until(lambda: any(each["standby_shards"] for each in first.call("GET", "nodes")["nodes"]))

        def get_consumer_node(server):
            return Connection(server).call("GET", "sources")["sources"][0]["node"]

        with produce_continuously(topic) as indexes:
            wait_for_standby()
            wait_for_progress(receiver)
            assert get_consumer_node(second) == "first"
            with first.process:
                first.process.terminate()
            wait_for_progress(receiver)
            first.start()
            wait_for_standby()
            assert get_consumer_node(first) == "second"
            second.kill()
            wait_until(lambda: len(first.call("GET", "nodes")["nodes"]) == 1)
            assert get_consumer_node(first) == "first"
            # Its restart aborts its attempts, which otherwise hold their keys until their leases expire.
            second.start()
            wait_for_progress(receiver)
        check_deliveries(first, receiver, indexes)
