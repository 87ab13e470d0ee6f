"""Stops the workers of the main thread on SIGTERM or SIGINT."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_stop_callbacks: list[Callable[[], None]] = []
_previous_handlers: dict[signal.Signals, Any] = {}


def _handle_signal(*_: object) -> None:
    for stop in _stop_callbacks:
        stop()
    # A second signal terminates the process.
    for number in _previous_handlers:
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def stop_on_signals(stop: Callable[[], None], *, replace_handlers: bool) -> Iterator[None]:
    """Calls `stop` on a signal. Unless `replace_handlers`, skips signals that the application handles."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _stop_callbacks.append(stop)
    for number in {signal.SIGTERM, signal.SIGINT} - _previous_handlers.keys():
        if replace_handlers or signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            _previous_handlers[number] = signal.signal(number, _handle_signal)
    try:
        yield
    finally:
        _stop_callbacks.remove(stop)
        while _previous_handlers and not _stop_callbacks:
            number, handler = _previous_handlers.popitem()
            # Keeps a handler that the application installed in the meantime.
            if signal.getsignal(number) in (_handle_signal, signal.SIG_DFL):
                signal.signal(number, handler)
