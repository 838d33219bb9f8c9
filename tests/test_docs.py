"""The docs keep up with the product."""

import re
from pathlib import Path

import pytest

from repocrew.settings import Policy, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in prose(PAGES[0])] == []


def test_every_setting_is_listed_with_its_default():
    text = (ROOT / "docs" / "settings.md").read_text()
    for name, field in Settings.model_fields.items():
        spelling = field.validation_alias or f"REPOCREW_{name.upper()}"
        assert f"`{name if name in Policy.model_fields else spelling}`" in text
    for name, value in Policy():
        if isinstance(value, int | float):
            shown = str(value).lower() if isinstance(value, bool) else f"{value:,}"
            assert f"| `{name}` | {shown} |" in text


def test_docs_and_starters_teach_the_slash_before_a_mention():
    """`@helper` may notify the stranger who has that login."""
    for page in [*PAGES, *ROOT.glob("src/**/starters/**/*.md")]:
        calls = re.findall(r"`([@/])(?:helper|coder|triage|reviewer|handle)\b", page.read_text())
        assert calls[:1] != ["@"], page
