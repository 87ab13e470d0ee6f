"""A step's retry policy, which has the fields and the defaults of a task's."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, fields

from ..types import Retry
from .limits import DURATION_SECONDS_MAX


@dataclass(frozen=True)
class RetryPolicy:
    limit: int = 5
    wait_ms: int = 300
    factor: float = 1
    max_wait_ms: int = 365 * 86_400_000
    jitter: float = 0

    def __post_init__(self) -> None:
        are_waits_valid = all(
            0 <= ms / 1000 <= DURATION_SECONDS_MAX for ms in (self.wait_ms, self.max_wait_ms)
        )
        if not (are_waits_valid and self.limit >= 0 and self.factor >= 1 and 0 <= self.jitter <= 1):
            raise ValueError(
                f"expected limit >= 0, waits up to 100 years, factor >= 1, 0 <= jitter <= 1: {self}"
            )

    def compute_wait_ms(self, retry_number: int) -> int:
        """`retry_number` starts at 1."""
        # The bound on the exponent prevents an OverflowError.
        growth = math.exp(min(math.log(self.factor) * (retry_number - 1), 100))
        return round(min(self.wait_ms * growth, self.max_wait_ms) * (1 - self.jitter * random.random()))


def resolve_retry_policy(retry: Retry | None) -> RetryPolicy:
    if retry is None:
        return RetryPolicy()
    names = [field.name for field in fields(RetryPolicy)]
    if not isinstance(retry, Mapping) or retry.keys() - names:
        raise TypeError(f"retry must be a dict with any of {', '.join(names)}, not {retry!r}")
    return RetryPolicy(**retry)
