"""Checks that every page, heading, file, route, command and option that the manual refers to exists."""

import functools
import re
import subprocess
from urllib.parse import unquote, urlsplit

import pytest
import yaml  # type: ignore[import-untyped]
from local_server import PROGRAM, ROOT
from manual import PAGES, Page


@functools.cache
def get_help(*command: str) -> str:
    return subprocess.check_output([PROGRAM, *command, "--help"], text=True)


def find_unknown_arguments(arguments: str) -> list[str]:
    tokens = arguments.partition(" -- ")[0].split()
    command: list[str] = []
    while (
        tokens
        and not tokens[0].startswith("-")
        and re.search(r"^Usage: .* COMMAND$", get_help(*command), re.M)
    ):
        if not re.search(rf"^  {re.escape(tokens[0])} ", get_help(*command), re.M):
            return [tokens[0]]
        command.append(tokens.pop(0))
    known = ["--help", "--version", *re.findall(r"^  (--[\w-]+)", get_help(*command), re.M)]
    return [token for token in tokens if token.startswith("--") and token.partition("=")[0] not in known]


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_commands_in_unexecuted_examples_exist(page: Page) -> None:
    for block in page.blocks:
        if block.tags == ["sh"]:
            unquoted_text = re.sub(r"""'[^']*'|"[^"]*"|\\\n|#.*""", " ", block.text)
            for arguments in re.findall(
                r"(?:^|[|(&;]|\bbuild/|=\S* |sudo (?:-u \w+ )?) *waybill +([^|&;)\n]*)", unquoted_text, re.M
            ):
                assert find_unknown_arguments(arguments) == [], f"{block.location}: waybill {arguments}"
    for span in page.spans:
        if span.startswith("waybill ") and "COMMAND --help" not in span:
            assert find_unknown_arguments(span.removeprefix("waybill ")) == [], span


def test_unknown_command_or_option_is_detected() -> None:
    assert find_unknown_arguments("partner hug acme") == ["hug"]
    assert find_unknown_arguments("work report --concurrency 2 --fast -- make --quiet") == ["--fast"]


@functools.cache
def load_openapi_paths() -> dict[str, dict[str, object]]:
    return dict(yaml.safe_load((ROOT / "schemas/openapi.yaml").read_text())["paths"])


def is_route(method: str, path: str) -> bool:
    return any(
        re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path) and method.lower() in operations
        for pattern, operations in load_openapi_paths().items()
    )


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_routes_exist(page: Page) -> None:
    references = re.findall(r"\b(GET|PUT|POST|DELETE) +(/v1/[\w/-]+)(?![\w/…-])", page.path.read_text())
    assert [route for route in references if not is_route(*route)] == []


def test_unknown_route_is_detected() -> None:
    assert is_route("POST", "/v1/tasks/ID/restart")
    assert not is_route("PUT", "/v1/tasks/ID/restart")
    assert not is_route("POST", "/v1/tasks/ID/hug")


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_referenced_files_exist(page: Page) -> None:
    commands = [block.text for block in page.blocks if "sh" in block.tags]
    directories = "actors|docs|events|projections|schemas|tests|tools"
    references = re.findall(rf"(?<![\w/.-])(?:{directories})/[\w/.-]*\w", " ".join(page.spans + commands))
    assert [path for path in references if not (ROOT / path).exists()] == []


def test_readme_links_to_every_page() -> None:
    linked = {urlsplit(link).path for link in Page(ROOT / "README.md").links}
    assert [str(page) for page in PAGES[1:] if f"docs/{page}" not in linked] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_link_targets_exist(page: Page) -> None:
    def is_broken(link: str) -> bool:
        _, _, path, _, anchor = urlsplit(link)
        target = page.path.parent / unquote(path) if path else page.path
        return not target.exists() or (bool(anchor) and unquote(anchor) not in Page(target).anchors)

    assert [link for link in page.links if not urlsplit(link).scheme and is_broken(link)] == []
