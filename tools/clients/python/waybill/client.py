"""The API client: submits, queries and controls tasks."""

import base64
import functools
import json
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Concatenate, Self, Unpack, cast
from urllib.parse import quote

from .runtime import AsyncioRuntime, BlockingRuntime, Runtime, run_blocking
from .transport import Request, Transport, WaybillError, encode_json, format_time
from .types import (
    AttemptRecord,
    CheckpointEntry,
    Document,
    ErasureResult,
    Event,
    FailureGroup,
    Filter,
    MessageOptions,
    PublishedMessage,
    ReceivedDocument,
    Service,
    ServicePolicy,
    Source,
    Status,
    Submission,
    Subscription,
    Task,
    TaskOptions,
)

FINAL_STATUSES = ("DONE", "FAILED", "STOPPED", "ABORTED")


class TaskFailed(WaybillError):
    """A task reached a final status other than DONE."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task

    def __str__(self) -> str:
        message = self.task["transport_message"]
        return f"task {self.task['id']} is {self.task['status']}" + (f": {message}" if message else "")


class TaskErased(WaybillError):
    """A task is DONE, but its output was erased."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task

    def __str__(self) -> str:
        return f"the output of task {self.task['id']} was erased at {self.task['erased_at']}"


def _add_idempotency_key(task: Mapping[str, Any]) -> dict[str, Any]:
    """Adds a random `idempotency_key` if there is none, so that a retry creates no duplicate."""
    if task.get("idempotency_key") is not None:
        return dict(task)
    return {**task, "idempotency_key": secrets.token_hex(16)}


def build_job(service: str, input: Any) -> dict[str, Any]:
    return {"service": service} | ({} if input is None else {"input": input})


def _build_document(content: bytes | str, content_type: str | None, document_id: str | None) -> Document:
    data = content.encode() if isinstance(content, str) else content
    document: Document = {"content_base64": base64.b64encode(data).decode()}
    if content_type is not None:
        document["content_type"] = content_type
    if document_id is not None:
        document["id"] = document_id
    return document


def build_delivery(
    partner: str, content: bytes | str, content_type: str | None, document_id: str | None
) -> dict[str, Any]:
    return {"partner": partner, "document": _build_document(content, content_type, document_id)}


def _build_task_path(task_id: str, suffix: str = "") -> str:
    return f"/v1/tasks/{quote(task_id, safe='')}{suffix}"


def _build_service_path(name: str) -> str:
    return f"/v1/services/{quote(name, safe='')}"


def _format_parameter(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(value)
    if isinstance(value, bool):
        return json.dumps(value)
    return format_time(value) if isinstance(value, datetime) else str(value)


def _flatten_filter(filters: Mapping[str, Any]) -> dict[str, object]:
    """Returns the fields of `filters` under the API's names."""
    fields = {name: value for name, value in filters.items() if name != "attributes"}
    return fields | {f"attribute.{name}": value for name, value in (filters.get("attributes") or {}).items()}


def _build_query(filters: Filter) -> dict[str, str]:
    fields = _flatten_filter({name: value for name, value in filters.items() if value is not None})
    return {name: _format_parameter(value) for name, value in fields.items()}


class BaseClient:
    """`url`, `token` and `domain` default to WAYBILL_URL, WAYBILL_TOKEN and WAYBILL_DOMAIN.

    `patience` is the retry timeout in seconds while the server is overloaded or unreachable. Thread-safe.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        domain: str | None = None,
        patience: float = 30,
    ) -> None:
        self.transport = Transport(url, token, domain)
        self.patience = patience


class AsyncClient(BaseClient):
    """The methods of Client as coroutines, which never block the event loop."""

    _runtime: Runtime = AsyncioRuntime()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.transport.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        *,
        repeatable: bool | None = None,
    ) -> Any:
        """Calls any route. `repeatable` (default for GET and PUT) allows a retry after a lost response."""
        request = Request(
            method,
            path,
            None if body is None else encode_json(body),
            query,
            idempotent=method in ("GET", "PUT") if repeatable is None else repeatable,
            retry_timeout=self.patience,
        )
        response_body = await self.transport.send_async(request, self._runtime)
        return json.loads(response_body) if response_body else None

    async def _create_task(self, task: Mapping[str, Any]) -> Task:
        return cast(
            Task, await self.request("POST", "/v1/tasks", _add_idempotency_key(task), repeatable=True)
        )

    async def submit(self, service: str, input: Any = None, **options: Unpack[TaskOptions]) -> Task:
        """Returns once the job is stored."""
        return await self._create_task(build_job(service, input) | options)

    async def deliver(
        self,
        partner: str,
        content: bytes | str,
        *,
        content_type: str | None = None,
        document_id: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Task:
        """Returns once the delivery is stored. Text is delivered as UTF-8."""
        return await self._create_task(build_delivery(partner, content, content_type, document_id) | options)

    async def publish_message(
        self,
        message_type: str,
        content: Any,
        *,
        content_type: str | None = None,
        document_id: str | None = None,
        **options: Unpack[MessageOptions],
    ) -> PublishedMessage:
        """Returns once each subscriber's task is stored.

        Bytes, and text with a `content_type`, are sent as they are. Any other `content` is encoded as JSON.
        """
        if not (isinstance(content, bytes) or (isinstance(content, str) and content_type is not None)):
            content, content_type = encode_json(content), content_type or "application/json"
        document = _build_document(content, content_type, document_id)
        message = _add_idempotency_key({"type": message_type, "document": document, **options})
        return cast(PublishedMessage, await self.request("POST", "/v1/messages", message, repeatable=True))

    async def receive_document(
        self,
        partner: str,
        content: bytes | str,
        *,
        content_type: str = "application/octet-stream",
        file_name: str | None = None,
        attributes: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> ReceivedDocument:
        """Stores a document from `partner`, and publishes `waybill.document.received`. Text is UTF-8."""
        query = _add_idempotency_key({"idempotency_key": idempotency_key})
        if file_name is not None:
            query["file_name"] = file_name
        if attributes:
            query["attributes"] = json.dumps(dict(attributes))
        request = Request(
            "POST",
            f"/v1/partners/{quote(partner, safe='')}/inbound",
            content.encode() if isinstance(content, str) else content,
            query,
            idempotent=True,
            retry_timeout=self.patience,
            content_type=content_type,
        )
        return cast(ReceivedDocument, json.loads(await self.transport.send_async(request, self._runtime)))

    async def download_document(self, document_id: str) -> bytes:
        path = f"/v1/documents/{quote(document_id, safe='')}/content"
        request = Request("GET", path, idempotent=True, retry_timeout=self.patience)
        return await self.transport.send_async(request, self._runtime)

    async def submit_batch(self, tasks: Iterable[Submission]) -> list[str]:
        """Stores up to 10,000 tasks atomically. Returns their ids in order."""
        batch = {"tasks": [_add_idempotency_key(task) for task in tasks]}
        return cast(list[str], (await self.request("POST", "/v1/tasks/batch", batch, repeatable=True))["ids"])

    async def task(self, task_id: str) -> Task:
        return cast(Task, await self.request("GET", _build_task_path(task_id)))

    async def wait(self, task_id: str, timeout: float | None = None) -> Task:
        """Polls until the task, or its resubmitted successor, is final. Raises TimeoutError."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        delay = 0.002
        while True:
            task = await self.task(task_id)
            if task["resubmitted_as"]:
                task_id = task["resubmitted_as"]
                continue
            if task["status"] in FINAL_STATUSES:
                return task
            if (remaining := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"task {task_id} is still {task['status']} after {timeout} s")
            await self._runtime.sleep(min(delay, remaining))
            delay = min(1.5 * delay, 0.25)

    async def result(self, task_id: str, timeout: float | None = None) -> Any:
        """Waits, and returns the output. Raises TaskFailed unless the task is DONE, or TaskErased."""
        task = await self.wait(task_id, timeout)
        if task["status"] != "DONE":
            raise TaskFailed(task)
        if task["erased_at"]:
            raise TaskErased(task)
        return task["output"]

    async def events(self, task_id: str) -> list[Event]:
        """Returns every event, oldest first."""
        return [event async for event in self._iterate_pages(_build_task_path(task_id, "/events"), "events")]

    async def attempts(self, task_id: str) -> list[AttemptRecord]:
        """Returns every attempt, oldest first, with what a delivery sent and received."""
        path = _build_task_path(task_id, "/attempts")
        return [attempt async for attempt in self._iterate_pages(path, "attempts")]

    async def checkpoints(self, task_id: str) -> list[CheckpointEntry]:
        """Returns a workflow's checkpoints, oldest first."""
        path = _build_task_path(task_id, "/checkpoints")
        return [entry async for entry in self._iterate_pages(path, "checkpoints", cursor_parameter="after")]

    async def log(self, task_id: str) -> str:
        request = Request(
            "GET", _build_task_path(task_id, "/log"), idempotent=True, retry_timeout=self.patience
        )
        return (await self.transport.send_async(request, self._runtime)).decode(errors="replace")

    async def tasks(self, **filters: Unpack[Filter]) -> AsyncIterator[Task]:
        """Yields every matching task, newest first. Fetches pages on demand."""
        async for task in self._iterate_pages("/v1/tasks", "tasks", _build_query(filters)):
            yield task

    async def _iterate_pages(
        self, path: str, member: str, query: Mapping[str, str] | None = None, cursor_parameter: str = "cursor"
    ) -> AsyncIterator[Any]:
        query = dict(query or {})
        while True:
            page = await self.request("GET", path, query=query)
            for item in page[member]:
                yield item
            if not page["next"]:
                return
            query[cursor_parameter] = str(page["next"])

    async def counts(self, **filters: Unpack[Filter]) -> dict[Status, int]:
        return cast(
            dict[Status, int], (await self.request("GET", "/v1/stats", query=_build_query(filters)))["status"]
        )

    async def list_failure_groups(self, limit: int = 100, **filters: Unpack[Filter]) -> list[FailureGroup]:
        """Returns the largest groups first. Without `status`, it covers FAILED and ABORTED tasks."""
        query = _build_query(filters) | {"limit": str(limit)}
        return cast(list[FailureGroup], (await self.request("GET", "/v1/failures", query=query))["groups"])

    async def send_signal(
        self, task_id: str, name: str, payload: Any = None, *, idempotency_key: str | None = None
    ) -> None:
        """Returns once the signal is stored. The workflow receives signals with the same key once."""
        signal = _add_idempotency_key({"name": name, "payload": payload, "idempotency_key": idempotency_key})
        await self.request("POST", _build_task_path(task_id, "/signals"), signal, repeatable=True)

    async def interrupt(self, task_id: str, *, force: bool = False) -> Task:
        """With `force`, a waiting workflow stops without its compensation."""
        body = {"force": True} if force else {}
        return cast(Task, await self.request("POST", _build_task_path(task_id, "/interrupt"), body))

    async def resubmit(self, task_id: str) -> Task:
        return cast(Task, await self.request("POST", _build_task_path(task_id, "/resubmit"), {}))

    async def restart(self, task_id: str, *, force: bool = False, from_step: str | None = None) -> Task:
        """A workflow continues from its failed step, or from `from_step`."""
        body = {"force": force} | ({} if from_step is None else {"from_step": from_step})
        return cast(Task, await self.request("POST", _build_task_path(task_id, "/restart"), body))

    async def retry(self, task_id: str) -> Task:
        """Ends the task's retry wait now."""
        return cast(Task, await self.request("POST", _build_task_path(task_id, "/retry"), {}))

    async def erase(self, filter: Filter, dry_run: bool = False) -> ErasureResult:
        """Irreversibly erases the data of the finished tasks that match. Check `unfinished` in the result."""
        fields = _flatten_filter(filter)
        for name, value in {**filter, **fields}.items():
            # Omitting such a field would select more tasks.
            if value is None:
                raise TypeError(f"filter.{name} is None; give it a value or omit it")
        body = {"filter": fields, "dry_run": dry_run}
        return cast(ErasureResult, await self.request("POST", "/v1/tasks/erase", body, repeatable=dry_run))

    async def put_service(
        self,
        name: str,
        *,
        partitions: int = 1,
        subscriptions: Iterable[Subscription] = (),
        **policy: Unpack[ServicePolicy],
    ) -> Service:
        """Replaces the settings of service `name`. Its jobs are spread over `partitions` shards."""
        settings = {"partitions": partitions, "subscriptions": list(subscriptions), **policy}
        return cast(Service, await self.request("PUT", _build_service_path(name), settings))

    async def patch_service(self, name: str, **policy: Unpack[ServicePolicy]) -> Service:
        """Changes only the given settings, so no concurrent change is lost. None resets one."""
        return cast(Service, await self.request("PATCH", _build_service_path(name), policy, repeatable=True))

    async def hold_service(
        self, name: str, *, reason: str | None = None, until: str | datetime | None = None
    ) -> Service:
        """No attempt of its jobs starts before `release_service`, or `until`."""
        path, body = _build_service_path(name) + "/hold", {"reason": reason, "until": until}
        return cast(Service, await self.request("POST", path, body, repeatable=True))

    async def release_service(self, name: str) -> Service:
        return cast(
            Service, await self.request("POST", _build_service_path(name) + "/release", {}, repeatable=True)
        )

    async def get_service(self, name: str) -> Service:
        return cast(Service, await self.request("GET", _build_service_path(name)))

    async def delete_service(self, name: str) -> None:
        await self.request("DELETE", _build_service_path(name))

    async def list_services(self) -> list[Service]:
        """Returns every service that has settings, tasks or workers."""
        # The server scans the counts of all services for each page.
        return [
            service async for service in self._iterate_pages("/v1/services", "services", {"limit": "1000"})
        ]

    async def list_sources(self) -> list[Source]:
        """Returns the Kafka sources, with their state and lag."""
        return cast(list[Source], (await self.request("GET", "/v1/sources"))["sources"])


def _make_blocking[**Parameters, Result](
    method: Callable[Concatenate[AsyncClient, Parameters], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate[Client, Parameters], Result]:
    @functools.wraps(method)
    def call_method(client: Client, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return run_blocking(method(_BlockingAdapter(client), *args, **kwargs))

    return call_method


class _BlockingAdapter(AsyncClient):
    """Runs the methods of AsyncClient with blocking I/O, on the transport of `client`."""

    _runtime = BlockingRuntime()

    def __init__(self, client: Client) -> None:
        self.transport, self.patience = client.transport, client.patience


class Client(BaseClient):
    """Each method blocks the calling thread until the server responds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    request = _make_blocking(AsyncClient.request)
    submit = _make_blocking(AsyncClient.submit)
    deliver = _make_blocking(AsyncClient.deliver)
    publish_message = _make_blocking(AsyncClient.publish_message)
    receive_document = _make_blocking(AsyncClient.receive_document)
    download_document = _make_blocking(AsyncClient.download_document)
    submit_batch = _make_blocking(AsyncClient.submit_batch)
    task = _make_blocking(AsyncClient.task)
    wait = _make_blocking(AsyncClient.wait)
    result = _make_blocking(AsyncClient.result)
    events = _make_blocking(AsyncClient.events)
    attempts = _make_blocking(AsyncClient.attempts)
    checkpoints = _make_blocking(AsyncClient.checkpoints)
    send_signal = _make_blocking(AsyncClient.send_signal)
    log = _make_blocking(AsyncClient.log)
    counts = _make_blocking(AsyncClient.counts)
    list_failure_groups = _make_blocking(AsyncClient.list_failure_groups)
    interrupt = _make_blocking(AsyncClient.interrupt)
    resubmit = _make_blocking(AsyncClient.resubmit)
    restart = _make_blocking(AsyncClient.restart)
    retry = _make_blocking(AsyncClient.retry)
    erase = _make_blocking(AsyncClient.erase)
    put_service = _make_blocking(AsyncClient.put_service)
    patch_service = _make_blocking(AsyncClient.patch_service)
    hold_service = _make_blocking(AsyncClient.hold_service)
    release_service = _make_blocking(AsyncClient.release_service)
    get_service = _make_blocking(AsyncClient.get_service)
    delete_service = _make_blocking(AsyncClient.delete_service)
    list_services = _make_blocking(AsyncClient.list_services)
    list_sources = _make_blocking(AsyncClient.list_sources)

    def tasks(self, **filters: Unpack[Filter]) -> Iterator[Task]:
        """Yields every matching task, newest first. Fetches pages on demand."""
        iterator = _BlockingAdapter(self).tasks(**filters)

        async def get_next_task() -> Task | None:
            return await anext(iterator, None)

        while task := run_blocking(get_next_task()):
            yield task
