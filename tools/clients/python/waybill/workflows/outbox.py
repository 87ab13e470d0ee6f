"""The checkpoints of a run that the server has not acknowledged."""

from ..transport import encode_json
from ..types import Checkpoint

REPORT_CHECKPOINTS_MAX = 1000
REPORT_BYTES_TARGET = 1 << 20


class Outbox:
    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def __len__(self) -> int:
        return len(self._texts)

    def add(self, checkpoint: Checkpoint) -> None:
        """Serializes now, because the function may mutate the value afterwards."""
        self._texts.append(encode_json(checkpoint))

    def get_batch_length(self) -> int:
        """Returns how many of the oldest checkpoints fit in one report."""
        count = size = 0
        while count < min(len(self._texts), REPORT_CHECKPOINTS_MAX) and size < REPORT_BYTES_TARGET:
            size += len(self._texts[count])
            count += 1
        return count

    def append_to_report(self, report_text: bytes, count: int) -> bytes:
        """Adds the oldest `count` checkpoints to `report_text`, a JSON object."""
        return b'%b,"checkpoints":[%b]}' % (report_text[:-1], b",".join(self._texts[:count]))

    def remove(self, count: int) -> None:
        del self._texts[:count]
