"""The manual's pages, and the code in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass(frozen=True)
class Snippet:
    page: Path
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def snippets(*languages):
    found = [
        Snippet(page, text.count("\n", 0, block.start()) + 2, block[1], block[2])
        for page in PAGES
        for text in [page.read_text()]
        for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    ]
    return [snippet for snippet in found if not languages or snippet.language in languages]
