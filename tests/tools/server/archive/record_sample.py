"""Records an archive, its journal and a bundle, which every later version must verify.

    PYTHONPATH=tools/benchmarks tools/python tests/tools/server/archive/record_sample.py DIRECTORY

Record a new sample for each new archive or bundle format, and never change an old one.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import shutil
import sys
from pathlib import Path

from installation import Installation

if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    server = Installation(is_kafka=False)
    with server:
        # The server itself acts as a partner that rejects every delivery.
        partner = {"url": f"{server.url}/refused", "headers": {"X-Key": "sesame"}, "retry": {"limit": 0}}
        server.call("PUT", "partners/acme", partner)
        server.deliver("acme", {"id": "invoice-1", "content_type": "text/csv", "content": "1,2\n"}, "FAILED")
        server.run_job("kept")
        server.run_job("erased")
        server.clean_up()
        server.erase({"attribute.customer": "erased"})
        shutil.copytree(server.export(), output_directory / "bundle")
        shutil.copytree(server.archive, output_directory / "archive")
        server.read_tool_output("backup", "backup")
        shutil.copy(server.directory / "backup/journal.db", output_directory)
