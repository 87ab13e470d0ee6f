"""Sends a worker's reports in batches, and renews the leases of its attempts.

A request that has outcomes also claims attempts for their slots.
"""

import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from .attempt import Attempt
from .outcomes import logger
from .transport import Refused, Request, Transport, Unreachable, WaybillError, encode_json, is_retryable

BATCH_REPORTS_MAX = 10_000
BATCH_BYTES_TARGET = 1 << 20
CLAIM_MAX = 1000
RETRY_SECONDS = 0.25

type ReportResult = Mapping[str, Any]

#: The result of a report that the reporter cannot send.
LEASE_LOST: ReportResult = {"ok": False, "code": "stale_attempt"}


class Report(NamedTuple):
    attempt: Attempt
    status: str
    text: bytes
    #: If set, the sender handles the result.
    future: Future[ReportResult] | None = None
    #: Whether it reserves the slot of its attempt while it is in the outbox.
    reserves_slot: bool = False

    def set_result(self, result: ReportResult) -> None:
        if self.future and not self.future.done():
            self.future.set_result(result)


class Claim(NamedTuple):
    text: bytes
    slot_count: int


def encode_report(attempt: Attempt, status: str, fields: dict[str, Any]) -> Report:
    """If the output in `fields` is not JSON-serializable, returns a `fail` report with the cause."""
    report = attempt._build_report(status)
    try:
        return Report(attempt, status, encode_json(report | fields))
    except Exception as error:
        message = f"the output is not JSON-serializable: {error}"
        logger.error("task %s: %s", attempt.task, message)
        return Report(
            attempt, "fail", encode_json(report | {"status": "fail", "retry": False, "message": message})
        )


class Reporter:
    def __init__(
        self,
        transport: Transport,
        lease: float,
        capacity: int,
        is_stopping: Callable[[], bool],
        build_claim: Callable[[int], dict[str, Any]],
        start_attempts: Callable[[list[Attempt]], None],
    ) -> None:
        #: The error that stopped the reporter, if any.
        self.failure: Exception | None = None
        self._transport = transport
        self._lease = lease
        self._capacity = capacity
        self._is_stopping = is_stopping
        self._build_claim = build_claim
        self._start_attempts = start_attempts
        self._lock = threading.RLock()
        self._request_due = threading.Condition(self._lock)
        self._slot_freed = threading.Condition(self._lock)
        self._leased_attempts: set[Attempt] = set()
        self._outbox: deque[Report] = deque()
        self._current_batch: list[Report] = []
        #: Every request carries it until it has a result.
        self._claim: Claim | None = None
        #: The slots of `_claim`, and of the outcomes in `_outbox`.
        self._reserved_slot_count = 0
        #: One request is in flight at a time. Its thread owns `_claim`. Stays set after a failure.
        self._is_sending = False
        self._renew_at = 0.0
        self._deadline = math.inf
        self._thread = threading.Thread(target=self._send_until_stopped, name="waybill reporter", daemon=True)
        self._thread.start()

    def accept_attempts(self, claimed_attempts: list[dict[str, Any]], reserved_slot_count: int = 0) -> None:
        """Leases and starts the attempts of a claim that had reserved `reserved_slot_count` slots."""
        attempts = [Attempt(claimed) for claimed in claimed_attempts]
        with self._lock:
            self._leased_attempts.update(attempts)
            self._release_slots(reserved_slot_count)
        if attempts:
            self._start_attempts(attempts)

    def wait_for_free_slots(self, timeout: float) -> int:
        """Returns their number, waiting up to `timeout` seconds for it to be positive."""
        with self._lock:
            return self._slot_freed.wait_for(self._count_free_slots, timeout)

    def _count_free_slots(self) -> int:
        return self._capacity - len(self._leased_attempts) - self._reserved_slot_count

    def _release_slots(self, reserved_slot_count: int) -> None:
        self._reserved_slot_count -= reserved_slot_count
        if self._count_free_slots():
            self._slot_freed.notify()

    def remove_attempt(self, attempt: Attempt) -> None:
        with self._lock:
            self._leased_attempts.discard(attempt)
            self._slot_freed.notify()

    def report_outcome(self, attempt: Attempt, status: str, may_block: bool = False, **fields: Any) -> None:
        """With `may_block`, this thread sends the request if none is in flight, saving two switches."""
        report = encode_report(attempt, status, fields)
        with self._lock:
            is_leased = attempt in self._leased_attempts
            if is_leased:
                self._leased_attempts.remove(attempt)
                self._reserved_slot_count += 1
            if not may_block or self._is_sending or self._outbox or self._claim:
                self._outbox.append(Report(attempt, report.status, report.text, None, is_leased))
                self._request_due.notify()
                return
            self._is_sending = True
            self._prepare_claim(int(is_leased))
        self._try_sending(report)

    def _try_sending(self, report: Report) -> None:
        try:
            is_last_try = self._is_stopping()
            self._handle_response([report], self._claim, self._post_once([report], self._claim), is_last_try)
        except Exception:
            # The reporter's thread repeats the request, and handles the error.
            with self._lock:
                self._outbox.appendleft(report)
        with self._lock:
            self._is_sending = False
            if self._outbox or self._deadline < math.inf or time.monotonic() >= self._renew_at:
                self._request_due.notify()

    def send_report(self, report: Report) -> Future[ReportResult]:
        """Sends `report` in the next batch, and continues to renew the lease of its attempt."""
        future: Future[ReportResult] = Future()
        # A running future cannot be cancelled, so setting its result cannot fail.
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.failure:
                future.set_result(LEASE_LOST)
            else:
                self._outbox.append(report._replace(future=future))
                self._request_due.notify()
        return future

    def flush_and_stop(self) -> None:
        """Sends the remaining reports. Retries for one lease duration, after which they would be rejected."""
        with self._lock:
            self._deadline = time.monotonic() + self._lease
            self._request_due.notify()
        self._thread.join()
        if self.failure:
            raise self.failure

    def _send_until_stopped(self) -> None:
        try:
            while (batch := self._wait_for_batch()) is not None:
                self._current_batch = batch
                if batch or self._claim:
                    self._send_batch(batch, self._claim)
                self._is_sending = False
        except Exception as error:
            with self._lock:
                self.failure = error
                self._abandon_awaited_reports()
                for attempt in self._leased_attempts:
                    attempt._interrupt()

    def _abandon_awaited_reports(self) -> None:
        with self._lock:
            for report in (*self._current_batch, *self._outbox):
                report.set_result(LEASE_LOST)

    def _wait_for_batch(self) -> list[Report] | None:
        with self._lock:
            self._request_due.wait_for(
                lambda: self._outbox or self._deadline < math.inf, self._renew_at - time.monotonic()
            )
            self._request_due.wait_for(lambda: not self._is_sending)
            self._is_sending = True
            if not self._outbox and not self._claim and self._deadline < math.inf:
                return None
            if time.monotonic() >= self._renew_at:
                # Renewal responses also deliver interrupts, so renew more often than the lease requires.
                self._renew_at = time.monotonic() + min(self._lease / 3, 1)
                self._outbox.extend(
                    Report(attempt, "progress", encode_json(attempt._build_report("progress")))
                    for attempt in self._leased_attempts
                )
            batch: list[Report] = []
            size = 0
            while self._outbox and size < BATCH_BYTES_TARGET and len(batch) < BATCH_REPORTS_MAX:
                batch.append(self._outbox.popleft())
                size += len(batch[-1].text)
            self._prepare_claim(sum(report.reserves_slot for report in batch))
            return batch

    def _prepare_claim(self, slot_count: int) -> None:
        """Passes `slot_count` reserved slots to a new claim, or releases them."""
        if slot_count and not self._claim and not self._is_stopping():
            claim_max = min(slot_count, CLAIM_MAX)
            self._claim = Claim(encode_json(self._build_claim(claim_max)), claim_max)
            slot_count -= claim_max
        self._release_slots(slot_count)

    def _handle_claim_result(self, claim: Claim, response: Mapping[str, Any], is_last_try: bool) -> None:
        # Such a claim may have started attempts, which only a repeat can get.
        if "claim_error" in response and response["claim_error"]["status"] >= 500 and not is_last_try:
            return
        self._claim = None
        self.accept_attempts(response.get("attempts", []), claim.slot_count)

    def _send_batch(self, batch: list[Report], claim: Claim | None = None) -> None:
        is_last_try = self._is_stopping()
        try:
            response = self._post_until_answered(batch, claim)
        except Refused as error:
            if error.status not in (400, 413):
                raise
            if not claim:
                return self._isolate_rejected_report(batch, error)
            if batch:
                self._send_batch(batch)
                return self._send_batch([], claim)
            response = {"results": []}
        self._handle_response(batch, claim, response, is_last_try)

    def _handle_response(
        self, batch: list[Report], claim: Claim | None, response: Mapping[str, Any], is_last_try: bool
    ) -> None:
        for report, result in zip(batch, response["results"], strict=True):
            if report.future:
                report.set_result(result)
                continue
            # A workflow finds an interrupt request in its history.
            if not result["ok"] or (result["interrupt"] and not report.attempt._workflow):
                report.attempt._interrupt()
            if not result["ok"] and report.status != "progress":
                logger.warning(
                    "report for task %s rejected: the attempt has already ended", report.attempt.task
                )
        if claim:
            self._handle_claim_result(claim, response, is_last_try)

    def _isolate_rejected_report(self, batch: list[Report], error: Refused) -> None:
        """Bisects `batch`, so that an invalid report, such as an oversized output, fails only its task."""
        if half := len(batch) // 2:
            self._send_batch(batch[:half])
            return self._send_batch(batch[half:])
        if batch[0].future:
            return batch[0].set_result({"ok": False, "code": error.code, "detail": error.detail})
        message = f"the server rejected the report: {error.detail}"
        logger.error("task %s: %s", batch[0].attempt.task, message)
        if batch[0].status == "success":
            self.report_outcome(batch[0].attempt, "fail", retry=False, message=message)

    def _post_once(self, batch: list[Report], claim: Claim | None) -> Any:
        reports = b",".join([report.text for report in batch])
        body = b'{"reports":[%b]%b}' % (reports, b',"claim":' + claim.text if claim else b"")
        timeout = max(self._lease / 3, 5)
        request = Request("POST", "/v1/reports", body, idempotent=True, socket_timeout=timeout)
        return json.loads(self._transport.send(request).decode())

    def _post_until_answered(self, batch: list[Report], claim: Claim | None) -> Any:
        lease_expiry = time.monotonic() + self._lease
        while True:
            try:
                return self._post_once(batch, claim)
            except WaybillError as error:
                if not is_retryable(error):
                    raise
                if self._is_stopping() and time.monotonic() > lease_expiry:
                    # Otherwise a workflow that awaits its report would keep the worker from stopping.
                    self._abandon_awaited_reports()
                if time.monotonic() > self._deadline:
                    raise Unreachable(f"worker stopped with unsent reports: {error}") from None
                time.sleep(RETRY_SECONDS)
