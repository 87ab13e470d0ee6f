"""Runs a Kafka broker, and nodes of one cluster, on loopback."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from secrets import token_hex

from local_server import ROOT, LocalServer
from task_load import Connection


@contextmanager
def run_local_broker() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, controller_port = first.getsockname()[1], second.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="waybill-") as state:
        environment = os.environ | {
            "WAYBILL_KAFKA_STATE": state,
            "WAYBILL_KAFKA_PORT": str(port),
            "WAYBILL_KAFKA_CONTROLLER_PORT": str(controller_port),
        }
        try:
            subprocess.check_output([ROOT / "tools/kafka", "start"], env=environment)
            yield f"127.0.0.1:{port}"
        finally:
            subprocess.check_output([ROOT / "tools/kafka", "stop"], env=environment)


def wait_until_balanced(entry_node: LocalServer, node_count: int) -> None:
    """Waits until every node has its share of the shards, and none is still copying one."""
    api = Connection(entry_node)
    while True:
        nodes = api.call("GET", "nodes")["nodes"]
        owned = [len(node["shards"]) for node in nodes]
        kept = [len(node["shards"]) + len(node["standby_shards"]) for node in nodes]
        is_even = max(owned) - min(owned) <= 1 and max(kept) - min(kept) <= 1
        is_complete = sum(kept) == sum(owned) * min(2, node_count)
        is_copying = any(node["catching_up_shards"] for node in nodes)
        if len(nodes) == node_count and is_even and is_complete and not is_copying:
            return
        time.sleep(0.05)


def wait_until_caught_up(entry_node: LocalServer) -> None:
    """Waits until no node's views lag."""
    api = Connection(entry_node)
    while any(node["lag"] != 0 for node in api.call("GET", "nodes")["nodes"]):
        time.sleep(0.1)


@contextmanager
def run_local_cluster(broker: str, node_count: int, topic_prefix: str = "") -> Iterator[list[LocalServer]]:
    prefix, token = topic_prefix or "benchmark-" + token_hex(4), token_hex(24)
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(
                LocalServer("--kafka", broker, "--topic-prefix", prefix, "--node", f"n{index}", token=token)
            )
            for index in range(node_count)
        ]
        wait_until_balanced(nodes[0], node_count)
        yield nodes
