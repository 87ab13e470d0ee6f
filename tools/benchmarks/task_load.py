"""Generates task load on a LocalServer, fast enough that the server is the bottleneck."""

import http.client
import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from local_server import LocalServer

BATCH_SIZE = 1000
ATTEMPT_PATTERN = re.compile(rb'"task":"\w+","token":"\w+"')


class Connection:
    """Not thread-safe."""

    def __init__(self, server: LocalServer) -> None:
        self.http = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        self.headers = {"Authorization": f"Bearer {server.token}"}

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """Retries while the status is 429."""
        while True:
            self.http.request(method, f"/v1/{path}", body, self.headers)
            reply = self.http.getresponse()
            text = reply.read()
            if reply.status < 300:
                return text
            if reply.status != 429:
                raise RuntimeError(f"{method} {path}: {text.decode()}")
            time.sleep(0.02)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(self.send(method, path, None if body is None else json.dumps(body).encode()))

    def complete_batch(
        self, claim: dict[str, Any], domain: str = "default", failure_messages: Sequence[bytes] = ()
    ) -> int:
        """Claims a batch, fails an attempt without retry for each message, and reports the rest as success.

        Returns the number of attempts.
        """
        claim_body = json.dumps({"worker": "benchmark", "max": BATCH_SIZE, **claim}).encode()
        attempts = ATTEMPT_PATTERN.findall(self.send("POST", f"claims?domain={domain}", claim_body))
        reports = [
            b'{%s,"status":"fail","retry":false,"message":"%s"}' % pair
            for pair in zip(attempts, failure_messages, strict=False)
        ]
        reports += [b'{%s,"status":"success"}' % attempt for attempt in attempts[len(failure_messages) :]]
        if reports:
            self.send("POST", f"reports?domain={domain}", b'{"reports":[%s]}' % b",".join(reports))
        return len(reports)


def run_concurrently[Item](
    server: LocalServer,
    items: Iterable[Item],
    send: Callable[[Connection, Item], object],
    connection_count: int,
) -> None:
    remaining_items = iter(items)

    def send_remaining(connection: Connection) -> None:
        for item in remaining_items:
            send(connection, item)

    with ThreadPoolExecutor(connection_count) as threads:
        list(threads.map(send_remaining, [Connection(server) for _ in range(connection_count)]))


def run_in_batches(server: LocalServer, tasks: int, run_batch: Callable[[Connection, int], None]) -> None:
    """Calls `run_batch` with the index of each batch, on three connections."""
    run_concurrently(server, range(tasks // BATCH_SIZE), run_batch, 3)
