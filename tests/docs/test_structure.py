"""What the manual says about its own links and about the tree."""

import re

import pytest
from pages import PAGES, ROOT, snippets


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose_of(PAGES[0])
    ] == []


def test_every_snippet_is_in_a_language_that_is_tested():
    assert {s.language for s in snippets()} <= {"c", "cmake", "cpp", "python", "sh", "text"}


def test_dependencies_are_those_of_the_architecture_page():
    table = (ROOT / "docs/architecture.md").read_text().split("\n\n")[2].splitlines()[2:]
    internal = {folder.name for folder in (ROOT / "src").iterdir() if folder.is_dir()}
    above = set()
    for row in table:
        _, folders, _, uses, _ = row.split("|")
        allowed = set(re.findall(r"\w+", uses)) & internal
        assert allowed <= above, row
        for folder in re.findall(r"`(.*?)/`", folders):
            own = folder.removeprefix("src/")
            above.add(own)
            sources = (
                path for path in (ROOT / folder).rglob("*") if path.suffix[1:2] in ("c", "h")
            )
            for source in sources:
                included = set(re.findall(r'#include "(\w+)/', source.read_text())) & internal
                assert included <= allowed | {own}, source
    assert internal <= above
