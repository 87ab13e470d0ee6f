"""A worker's copy of a run's history, indexed for replay."""

import math
import time
from collections import Counter, OrderedDict, defaultdict
from typing import Any, cast

from ..types import Checkpoint

#: A checkpoint, a signal, a child's end, an interrupt request or a discarded step, as the server sends it.
type Entry = dict[str, Any]


class History:
    def __init__(self) -> None:
        #: The `seq` up to which every entry has been added.
        self.cursor = 0
        #: The server's time in milliseconds, up to which every entry has been added.
        self.now = 0
        self.interrupt_time: int | None = None
        self.has_interrupted_step = False
        #: By step name: the position among the results, and the checkpoint.
        self.results: dict[str, tuple[int, Checkpoint]] = {}
        #: The latest `waiting` checkpoint, by step name.
        self.timers: dict[str, Checkpoint] = {}
        self.children: dict[str, Entry] = {}
        #: By step name: how many restarts have discarded the step together with its cause.
        self.discard_counts: Counter[str] = Counter()
        self._unconsumed_signals: defaultdict[str, OrderedDict[int, Entry]] = defaultdict(OrderedDict)
        self._signal_names: dict[int, str] = {}
        self._clock_offset_ms = 0.0

    def set_time(self, now: int, received_at: float) -> None:
        """`received_at` is the `time.monotonic()` at which `now` arrived."""
        self.now = max(self.now, now)
        self._clock_offset_ms = now - 1000 * received_at

    def estimate_server_time(self) -> int:
        return math.ceil(1000 * time.monotonic() + self._clock_offset_ms)

    def get_oldest_signal(self, name: str) -> Entry | None:
        return next(iter(self._unconsumed_signals[name].values()), None)

    def get_wait_count(self, name: str) -> int:
        return self.timers[name].get("wait", 1) if name in self.timers else 0

    def add_checkpoint(self, checkpoint: Checkpoint) -> bool:
        """Returns False if the server would drop `checkpoint` as a duplicate."""
        name, status = checkpoint["name"], checkpoint["status"]
        if name in self.results:
            return False
        if status == "waiting":
            if is_new := checkpoint.get("wait", 1) > self.get_wait_count(name):
                self.timers[name] = checkpoint
            return is_new
        self.results[name] = (len(self.results), checkpoint)
        self.has_interrupted_step |= status == "interrupted"
        if signal_name := self._signal_names.pop(checkpoint.get("signal", 0), None):
            del self._unconsumed_signals[signal_name][checkpoint["signal"]]
        return True

    def add_entry(self, entry: Entry) -> bool:
        """Returns False if `entry` is already known."""
        if entry["seq"] <= self.cursor:
            return False
        match entry["type"]:
            case "checkpoint":
                return self.add_checkpoint(cast(Checkpoint, entry))
            case "interrupt" if self.interrupt_time is None:
                self.interrupt_time = entry["at"]
            case "child":
                self.children.setdefault(entry["task"], entry)
            case "discarded":
                self.discard_counts[entry["name"]] += 1
            case "signal":
                self._signal_names[entry["seq"]] = entry["name"]
                self._unconsumed_signals[entry["name"]][entry["seq"]] = entry
        return True
