"""Runs each page's examples in an empty directory, against a dedicated server.

Tags after a code block's language select its role:

    run        Is executed. A page's `run` blocks execute in order, in one shell.
    file=NAME  Is written to that file first. waybill.toml is the server's configuration.
    output     Its lines appear in order in the output of the previous block. … matches anything.

http://127.0.0.1:7420 is replaced by the server's URL, and http://127.0.0.1:9000 by that of a partner that
accepts every request.
The Python client can be imported, as if it were installed.
"""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from local_server import PROGRAM, ROOT, LocalServer
from manual import PAGES, Block, Page

PAGE_TIMEOUT_SECONDS = 80


class Partner(BaseHTTPRequestHandler):
    def handle_request(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    do_GET = do_HEAD = do_OPTIONS = do_POST = handle_request


@pytest.fixture(scope="module")
def partner_url() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Partner) as partner:
        threading.Thread(target=partner.serve_forever).start()
        yield f"http://127.0.0.1:{partner.server_port}"
        partner.shutdown()


def find_missing_line(expected: str, output: str) -> str | None:
    remaining = (" ".join(line.split()) for line in output.splitlines())
    for line in filter(str.strip, expected.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        if not any(re.fullmatch(pattern, candidate) for candidate in remaining):
            return line
    return None


def run_in_one_shell(blocks: list[Block], server: LocalServer, outputs: Path) -> int:
    """Writes each block's output to `outputs / block.location`."""
    script = "".join(f"exec &>'{outputs / block.location}'\n{block.text}" for block in blocks)
    paths = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "PYTHONPATH": f"{ROOT}/tools/clients/python"}
    shell = subprocess.Popen(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=server.directory,
        env=server.environment | paths,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    with contextlib.suppress(subprocess.TimeoutExpired):
        shell.wait(PAGE_TIMEOUT_SECONDS)
    # This also kills the page's background processes.
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    return shell.wait()


def run_examples(blocks: list[Block], partner_url: str, outputs: Path) -> None:
    files = {tag[5:]: block for block in blocks for tag in block.tags if tag.startswith("file=")}
    configuration = ["--config", "waybill.toml"] if "waybill.toml" in files else []
    server = LocalServer("--allow-network", "127.0.0.0/8", *configuration)
    for block in blocks:
        block.text = block.text.replace("http://127.0.0.1:7420", server.url)
        block.text = block.text.replace("http://127.0.0.1:9000", partner_url)
    for name, block in files.items():
        path = server.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.text)
        path.chmod(0o700 if block.text.startswith("#!") else 0o600)

    with server:
        status = run_in_one_shell([block for block in blocks if "run" in block.tags], server, outputs)
    output_paths = [outputs / block.location for block in blocks if (outputs / block.location).exists()]
    assert status == 0, f"{output_paths[-1].name} ended with {status}:\n{output_paths[-1].read_text()}"

    for block in blocks:
        if "run" in block.tags:
            output = (outputs / block.location).read_text(errors="replace")
        elif "output" in block.tags:
            missing = find_missing_line(block.text, output)
            assert missing is None, f"{block.location}: no line is {missing!r} in:\n{output}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any("run" in b.tags for b in page.blocks)], ids=str
)
def test_examples_produce_documented_output(page: Page, partner_url: str, tmp_path: Path) -> None:
    run_examples(Page(page.path).blocks, partner_url, tmp_path)


@pytest.mark.parametrize(
    ("command", "expected_error"), [("false | cat", "ended with 1"), ("echo b; echo a", "no line")]
)
def test_failing_example_is_detected(
    command: str, expected_error: str, partner_url: str, tmp_path: Path
) -> None:
    blocks = [Block(["run"], command, "wrong:1"), Block(["output"], "a\nb", "wrong:2")]
    with pytest.raises(AssertionError, match=expected_error):
        run_examples(blocks, partner_url, tmp_path)
