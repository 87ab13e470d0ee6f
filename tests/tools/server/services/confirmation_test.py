"""In a cluster, a change of a service or a user is acknowledged only when it is in effect on every node."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from installation import IS_KAFKA, wait_until
from local_cluster import wait_until_balanced
from service_fixtures import Domain, make_server, raises_error
from task_load import Connection

pytestmark = pytest.mark.skipif(not IS_KAFKA, reason="needs a cluster")


def list_node_names(server):
    return [node["name"] for node in server.call("GET", "nodes")["nodes"]]


def post_until_confirmed(server, path):
    """On an overloaded machine, a node's departure may take longer than one request waits."""
    while True:
        try:
            return Connection(server).call("POST", path)
        except RuntimeError as error:
            assert "not_confirmed" in str(error)


def test_change_fails_and_names_a_live_node_that_cannot_confirm_it():
    with socket.socket() as unused_port, make_server() as first:
        unused_port.bind(("127.0.0.1", 0))
        unreachable_url = f"http://127.0.0.1:{unused_port.getsockname()[1]}"
        with first.make_second_node("--advertise", unreachable_url), ThreadPoolExecutor() as threads:
            wait_until(lambda: "second" in list_node_names(first))
            # A new user needs no confirmation.
            assert first.call("PUT", "users/ann", {"roles": {"default": "viewer"}})["token"]
            paths = ["services/report/hold", "users/ann/revoke"]
            for response in [threads.submit(first.call, "POST", path) for path in paths]:
                with raises_error("not_confirmed") as error:
                    response.result()
                assert "node second" in str(error.value)


def test_change_waits_for_a_frozen_node_to_leave_and_is_in_effect_when_it_resumes():
    with make_server() as first, first.make_second_node() as second, ThreadPoolExecutor() as threads:
        wait_until_balanced(first, 2)
        owners = {
            shard: node["name"] for node in first.call("GET", "nodes")["nodes"] for shard in node["shards"]
        }
        # A change is stored in shard 0, so its owner must keep running.
        running, frozen = (first, second) if owners[0] == "first" else (second, first)
        domain = Domain(running, "default")
        domain.call("PUT", "services/report", {"partitions": 2})
        tasks = [{"service": "report", "idempotency_key": str(key)} for key in range(20)]
        domain.call("POST", "tasks/batch", {"tasks": tasks})
        token = first.call("PUT", "users/ann", {"roles": {"default": "admin"}})["token"]
        revoked, worker = Connection(frozen), Connection(frozen)
        revoked.headers["Authorization"] = f"Bearer {token}"
        revoked.call("GET", "me")

        frozen.process.send_signal(signal.SIGSTOP)
        revocation = threads.submit(post_until_confirmed, running, "users/ann/revoke")
        assert post_until_confirmed(running, "services/report/hold")["held"]
        revocation.result()
        assert len(Connection(running).call("GET", "nodes")["nodes"]) == 1

        # The requests are in the sockets when the node resumes, so it reads them before it reads Kafka.
        revoked.http.request("GET", "/v1/me", headers=revoked.headers | {"Cache-Control": "max-stale"})
        claim = b'{"worker": "w", "services": ["report"]}'
        worker.http.request("POST", "/v1/claims", claim, worker.headers)
        frozen.process.send_signal(signal.SIGCONT)
        assert revoked.http.getresponse().status in (401, 503)
        worker.http.getresponse().read()
        assert domain.call("GET", "tasks?status=RUNNING")["tasks"] == []
