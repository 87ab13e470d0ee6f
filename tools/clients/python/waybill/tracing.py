"""Continues OpenTelemetry traces through tasks. Does nothing unless the program imports OpenTelemetry."""

import sys
from contextlib import AbstractContextManager, nullcontext

lazy from opentelemetry import trace
lazy from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from .attempt import Attempt


def _is_opentelemetry_imported() -> bool:
    return "opentelemetry.trace" in sys.modules


def get_trace_headers() -> dict[str, str]:
    """Returns `traceparent` and `tracestate` for the current span, if there is one."""
    headers: dict[str, str] = {}
    if _is_opentelemetry_imported():
        TraceContextTextMapPropagator().inject(headers)
    return headers


class AttemptSpan:
    """The span of one attempt. Its parent is the span that submitted the task."""

    def __init__(self, attempt: Attempt) -> None:
        self._span: trace.Span | None = None
        if not _is_opentelemetry_imported():
            return
        headers = {"traceparent": attempt.traceparent or "", "tracestate": attempt.tracestate or ""}
        self._span = trace.get_tracer("waybill").start_span(
            f"process {attempt.service}",
            TraceContextTextMapPropagator().extract(headers),
            trace.SpanKind.CONSUMER,
            {
                "messaging.system": "waybill",
                "messaging.destination.name": attempt.service,
                "messaging.message.id": attempt.task,
                "waybill.attempt": attempt.number,
            },
        )

    def activate(self) -> AbstractContextManager[object]:
        if self._span is None:
            return nullcontext()
        return trace.use_span(self._span, record_exception=False, set_status_on_exception=False)

    def end(self, error_message: str | None) -> None:
        if self._span is None:
            return
        if error_message is not None:
            self._span.set_status(trace.StatusCode.ERROR, error_message)
        self._span.end()
