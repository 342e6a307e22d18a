"""The manual against the source."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@cache
def messages():
    """Every string of the package but its docstrings, with … for what is filled in."""
    found = []
    for source in (ROOT / "smc_localization").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(text_of(source))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "…" for p in node.values)
                found.append("".join(parts))
            elif isinstance(node, ast.Constant) and node not in docstrings:
                found.append(re.sub(r"\{.*?\}", "…", str(node.value)))
    return found


def is_in_the_source(quote):
    pattern = re.compile(".*".join(re.escape(part.strip()) for part in quote.split("…")))
    return any(map(pattern.search, messages()))


def test_every_message_on_the_troubleshooting_page_is_in_the_source():
    cells = re.findall(r"^\| (`.*?) \|", text_of(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    quotes = [quote for cell in cells for quote in re.findall("`(.+?)`", cell)]
    assert len(quotes) > 50
    assert [quote for quote in quotes if not is_in_the_source(quote)] == []
    assert not is_in_the_source("no … has come on …")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []
