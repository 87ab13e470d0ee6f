"""Chooses which of a run's pending operations completes next.

Results are released one at a time in history order, so a replay takes the same branches as the first
execution.
"""

import heapq
import itertools
import math
from typing import NamedTuple

from .history import Entry, History
from .operations import ChildCall, Operation, SignalWait


class Slot(NamedTuple):
    #: A result's order, or a due time.
    key: float
    operation_index: int
    #: Identifies the operation, which is not orderable.
    name: str


class Scheduler:
    def __init__(self, history: History) -> None:
        #: The operations that the function awaits, by step name.
        self.pending: dict[str, Operation] = {}
        self.signal_waits: dict[str, SignalWait] = {}
        #: By the child's id.
        self.child_calls: dict[str, ChildCall] = {}
        self._history = history
        self._completed: list[Slot] = []
        self._due: list[Slot] = []
        self._unstarted: list[Operation] = []
        self._indexes = itertools.count()
        self._uninterruptible_names: set[str] = set()
        #: The last released step that is not `done`.
        self._last_failure: str | None = None
        #: The function reacts to one result at a time. This is that step if it is not `done`, or its cause.
        self._current_cause: str | None = None

    @property
    def is_interrupt_due(self) -> bool:
        """Whether an interrupt request is waiting to be raised in the function."""
        is_requested = self._history.interrupt_time is not None
        return is_requested and not self._history.has_interrupted_step and not self._uninterruptible_names

    def add(self, operation: Operation) -> None:
        operation.index = next(self._indexes)
        # An uninterruptible step is compensation even if it follows the result of a concurrent operation.
        operation.cause = self._current_cause if operation.is_interruptible else self._last_failure
        self.pending[operation.name] = operation
        if not operation.is_interruptible:
            self._uninterruptible_names.add(operation.name)
        if operation.name in self._history.results:
            self.notify_result(operation.name)
        else:
            self._unstarted.append(operation)

    def remove(self, name: str) -> None:
        self.pending.pop(name, None)
        self.signal_waits.pop(name, None)
        self._uninterruptible_names.discard(name)

    def is_unresolved(self, name: str) -> bool:
        """Whether the step is still awaited and has no result."""
        return name in self.pending and name not in self._history.results

    def schedule(self, operation: Operation) -> None:
        if (due_time := operation.get_due_time()) < math.inf:
            heapq.heappush(self._due, Slot(due_time, operation.index, operation.name))

    def notify_result(self, name: str) -> None:
        if operation := self.pending.get(name):
            heapq.heappush(self._completed, Slot(self._history.results[name][0], operation.index, name))

    def add_entries(self, entries: list[Entry]) -> None:
        new_entries = [entry for entry in entries if self._history.add_entry(entry)]
        for entry in new_entries:
            if entry["type"] == "checkpoint" and entry["status"] != "waiting":
                self.notify_result(entry["name"])
            elif entry["type"] == "child" and entry["task"] in self.child_calls:
                self.schedule(self.child_calls[entry["task"]])
        signal_names = {entry["name"] for entry in new_entries if entry["type"] == "signal"}
        for wait in self.signal_waits.values():
            if wait.signal_name in signal_names:
                self.schedule(wait)

    def find_next_due_time(self) -> float:
        """Returns the earliest due time or infinity, after discarding the outdated slots before it."""
        while self._due:
            due_time, _, name = self._due[0]
            is_unresolved = self.is_unresolved(name)
            if is_unresolved and self.pending[name].get_due_time() == due_time:
                return due_time
            heapq.heappop(self._due)
            if is_unresolved:
                # Another wait has consumed the signal, or another worker has stored a later timer.
                self.schedule(self.pending[name])
        return math.inf

    def release_next_result(self) -> bool:
        """Settles the next operation that can complete. Returns False if there is none."""
        while self._completed or self._advance_operations():
            if self._completed and (operation := self.pending.get(heapq.heappop(self._completed).name)):
                _, checkpoint = self._history.results[operation.name]
                self.remove(operation.name)
                if checkpoint["status"] == "done":
                    self._current_cause = checkpoint.get("cause")
                else:
                    self._current_cause = self._last_failure = operation.name
                operation.settle(checkpoint)
                # Each name is read once, and a suspended run stays in memory.
                checkpoint.pop("value", None)
                return True
        return False

    def _advance_operations(self) -> bool:
        """Begins the new operations, and lets the earliest due one proceed. Returns False if none is due."""
        for operation in self._unstarted:
            if self.is_unresolved(operation.name):
                operation.begin()
        self._unstarted.clear()
        time_limit = self._history.now
        if self.is_interrupt_due and self._history.interrupt_time:
            # What happened before an interrupt request still counts; the children that it stopped do not.
            time_limit = self._history.interrupt_time - 1
        if self.find_next_due_time() > time_limit:
            return False
        self.pending[heapq.heappop(self._due).name].proceed()
        return True
