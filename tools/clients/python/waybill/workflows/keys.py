"""The idempotency keys of steps and children."""

import hashlib

from .limits import NAME_BYTES_MAX


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def build_step_key(task: str, generation: int, name: str, discard_count: int) -> str:
    prefix = f"{task}/{generation}.{discard_count}/" if discard_count else f"{task}/{generation}/"
    return prefix + (_hash_text(name) if len((prefix + name).encode()) > NAME_BYTES_MAX else name)


def build_child_key(step_key: str) -> str:
    """A child's key is published on the task topic, and a step's name may be customer data."""
    return _hash_text(step_key)
