"""Records format_1_leftovers.db. WAYBILL_BIN must be a build of commit 1fd2bbd.

Its first cleanup relocates two tasks. The second removes one of them, and leaves that task's copy on disk.
"""

import shutil
import time
from pathlib import Path

from record import Recorder, make_recording_server, run_tool

JOURNAL = Path(__file__).parent / "format_1_leftovers.db"


def main() -> None:
    with make_recording_server() as server:
        recorder = Recorder(server)
        recorder.submit(service="later", input="still-needed")
        attempt = recorder.start("job", input="reported-as-removed")
        time.sleep(2)
        recorder.report(attempt, "success")
        time.sleep(2)
        assert recorder.call("POST", "cleanup", {"older_than_ms": 3000})["trimmed"]
        assert recorder.call("POST", "cleanup", {"older_than_ms": 1000})["changed"] == 1
        run_tool(server, "backup", "copy")
        shutil.copy(server.directory / "copy/journal.db", JOURNAL)


if __name__ == "__main__":
    main()
