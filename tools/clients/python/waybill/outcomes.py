"""Turns a handler's return value or exception into the fields of a report."""

import logging
import traceback
from typing import Any

from .attempt import Attempt, Interrupted, PermanentFailure, sanitize_text

MESSAGE_CHARACTERS_MAX = 4096

logger = logging.getLogger("waybill")

#: The status and the other fields of an attempt's final report.
type Outcome = tuple[str, dict[str, Any]]


def truncate_message(message: str) -> str:
    return sanitize_text(message[:MESSAGE_CHARACTERS_MAX])


def _flatten_exception(error: BaseException) -> list[BaseException]:
    """Returns the leaves of an exception group, such as a TaskGroup raises, or else `error` itself."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for member in error.exceptions for leaf in _flatten_exception(member)]
    return [error]


def is_permanent_failure(error: BaseException) -> bool:
    return any(isinstance(leaf, PermanentFailure) for leaf in _flatten_exception(error))


def log_failure(attempt: Attempt, source: str, error: BaseException) -> None:
    logger.warning("%s of task %s failed", source, attempt.task, exc_info=error)
    attempt.log("".join(traceback.format_exception(error)).rstrip())


def make_success(output: Any) -> Outcome:
    return "success", {} if output is None else {"output": output}


def make_failure(attempt: Attempt, error: BaseException) -> Outcome:
    failures = [leaf for leaf in _flatten_exception(error) if not isinstance(leaf, Interrupted)]
    if not failures:
        return "interrupted", {}
    log_failure(attempt, f"attempt {attempt.number}", error)
    message = "; ".join("".join(traceback.format_exception_only(failure)).strip() for failure in failures)
    return "fail", {"message": truncate_message(message), "retry": not is_permanent_failure(error)}
