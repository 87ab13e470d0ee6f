"""The manual's pages, as fenced blocks, code spans, links and anchors."""

import re
from dataclasses import dataclass
from pathlib import Path

from local_server import ROOT
from markdown_it import MarkdownIt


@dataclass
class Block:
    #: The info string of the opening fence, such as ["sh", "run"].
    tags: list[str]
    text: str
    location: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        tokens = MarkdownIt().enable("table").parse(path.read_text())
        self.blocks = [
            Block(token.info.split(), token.content, f"{path.name}:{token.map[0] + 1}")
            for token in tokens
            if token.type == "fence" and token.map
        ]
        inline = [child for token in tokens for child in token.children or []]
        self.links = [
            str(child.attrs[key]) for child in inline for key in ("href", "src") if key in child.attrs
        ]
        #: The text of each inline code span.
        self.spans = [child.content for child in inline if child.type == "code_inline"]
        #: Heading anchors, by GitHub's rules.
        self.anchors = {
            re.sub(r"[^\w -]", "", tokens[index + 1].content.lower()).replace(" ", "-")
            for index, token in enumerate(tokens)
            if token.type == "heading_open"
        }

    def __str__(self) -> str:
        return self.path.name


PAGES = [Page(path) for path in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]]
