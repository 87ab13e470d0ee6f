"""Checks names and values against the server's limits, so that a violation fails only its own step."""

import json
from typing import Any

from ..transport import encode_json

NAME_BYTES_MAX = 1024
VALUE_BYTES_MAX = 1 << 20
#: The server's limit of 128 includes the levels of the request around the value.
VALUE_DEPTH_MAX = 100
DURATION_SECONDS_MAX = 100 * 365 * 86400


def validate_name(name: str) -> None:
    if not isinstance(name, str) or not 1 <= len(name.encode()) <= NAME_BYTES_MAX:
        raise ValueError(f"a step name must be a string of 1 to {NAME_BYTES_MAX} bytes, not {name!r:.50}")


def validate_duration(parameter: str, seconds: float) -> None:
    if not isinstance(seconds, int | float) or not 0 <= seconds <= DURATION_SECONDS_MAX:
        raise ValueError(f"{parameter} must be a number of seconds from 0 to 100 years, not {seconds!r}")


def _is_nested_deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_nested_deeper_than(member, depth - 1) for member in members)


def round_trip_value(value: Any) -> Any:
    """Returns `value` as a replay will see it. Raises an exception if it cannot be stored."""
    text = encode_json(value)
    if len(text) > VALUE_BYTES_MAX:
        raise ValueError(f"its JSON has {len(text)} bytes, and the limit is {VALUE_BYTES_MAX}")
    copy = json.loads(text)
    if _is_nested_deeper_than(copy, VALUE_DEPTH_MAX):
        raise ValueError(f"it is nested more than {VALUE_DEPTH_MAX} levels deep")
    return copy
