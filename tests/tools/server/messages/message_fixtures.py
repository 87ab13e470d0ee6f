"""The server, a receiver and a domain for each test."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import secrets
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from installation import TIMEOUT_SECONDS, Installation, wait_until
from local_server import PROGRAM


class Receiver(ThreadingHTTPServer):
    """Records each request. It rejects those whose path begins with /reject."""

    def __init__(self):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                requests.append((self.path, self.headers, body))
                self.send_response(400 if self.path.startswith("/reject") else 200)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.requests) >= count)
        return sorted(self.requests, key=lambda request: request[0])


class Domain:
    def __init__(self, server, receiver):
        self.server, self.receiver, self.name = server, receiver, secrets.token_hex(4)
        server.call("PUT", f"domains/{self.name}", {})

    def call(self, method, path, body=None):
        return self.server.call(method, f"{path}{'&' if '?' in path else '?'}domain={self.name}", body)

    def put_partner(self, name, *subscriptions, **settings):
        settings |= {"url": f"{self.receiver.url}/{name}", "subscriptions": make_subscriptions(subscriptions)}
        return self.call("PUT", f"partners/{name}", settings)

    def put_service(self, name, *subscriptions, **settings):
        return self.call(
            "PUT", f"services/{name}", {"subscriptions": make_subscriptions(subscriptions), **settings}
        )

    def publish(self, message_type, content="{}", content_type="application/json", **fields):
        document = {"content": content, "content_type": content_type}
        return self.call("POST", "messages", {"type": message_type, "document": document, **fields})

    def list_recipients(self, published):
        tasks = [self.call("GET", f"tasks/{task}") for task in published["ids"]]
        return [task["partner"] or task["service"] for task in tasks]

    def list_tasks(self, query=""):
        return self.call("GET", f"tasks?limit=1000&{query}")["tasks"][::-1]

    def claim(self, service, **fields):
        claim = {"worker": "w", "services": [service], "max": 1000, "wait_ms": 60_000, **fields}
        return self.call("POST", "claims", claim)["attempts"]

    def report(self, attempts, status="fail", **fields):
        outcome = {"status": status, "retry": False, **fields}
        reports = [{"task": each["task"], "token": each["token"], **outcome} for each in attempts]
        self.call("POST", "reports", {"reports": reports})

    def fail_job(self, service, **fields):
        task = self.call("POST", "tasks", {"service": service, **fields})["id"]
        self.report(self.claim(service), message="private message")
        return task


def make_subscriptions(subscriptions):
    return [{"type": each} if isinstance(each, str) else each for each in subscriptions]


@pytest.fixture(scope="module")
def server():
    with Installation(kafka_shard_count=2) as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture
def domain(server, receiver):
    return Domain(server, receiver)


@pytest.fixture
def environment(domain):
    return domain.server.environment | {"WAYBILL_DOMAIN": domain.name}


@pytest.fixture
def run_command(environment, tmp_path):
    def run(*arguments, stdin="", exit_code=0):
        result = subprocess.run(
            [PROGRAM, *arguments],
            cwd=tmp_path,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert result.returncode == exit_code, result.stderr
        return result.stdout + result.stderr

    return run
