"""A repository's template for pull requests, found where GitHub looks for it."""

import re

from repocrew.workspace.edits import FOLDER
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace

MAX_TEMPLATE_CHARACTERS = 6_000

_FOLDERS = (".github/", "", "docs/")
_NAME = re.compile(r"pull_request_template(?:\.md|\.markdown|\.txt)?", re.IGNORECASE)
_HEADING = re.compile(r"^#{1,6}[ \t]+(\S.*)", re.MULTILINE)
_CODE_BLOCK = re.compile(r"^(```|~~~).*?^\1", re.MULTILINE | re.DOTALL)
_ASKS_FOR_A_SUMMARY = re.compile(r"summary|descri|overview|what|^(?:proposed )?changes", re.I)
# A template's example, such as "Fixes #123", would close that issue.
_CLOSING_LINE = re.compile(
    r"^.*\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +\S*(?:#|/issues/)\d.*\n?", re.I | re.M
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


async def pull_template(workspace: Workspace) -> str | None:
    """The template's text. An unreadable one gives None, so the pull request still opens."""
    try:
        content = await _find(workspace)
    except WorkspaceError:
        return None
    text = (content or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text.strip()[:MAX_TEMPLATE_CHARACTERS] or None


async def _find(workspace: Workspace) -> bytes | None:
    """A folder of several templates has no default, but a folder's only file counts."""
    async with workspace.tree() as tree:
        entries = {each.path: each for each in await tree.entries(".", ".github/", "docs/")}
        named = [
            entry
            for folder in _FOLDERS
            for path, entry in entries.items()
            if path.startswith(folder) and _NAME.fullmatch(path.removeprefix(folder))
        ]
        files = [each for each in named if each.mode != FOLDER]
        if named and not files:
            inside = await tree.entries(f"{named[0].path}/")
            files = inside if len(inside) == 1 else []
    return await workspace.read_bytes(files[0].path) if files else None


def missing_sections(template: str, body: str) -> list[str]:
    """The template's headings that the body does not have."""
    titles = (_title(each) for each in _headings(_COMMENT.sub("", template)))
    return [each for each in titles if each.casefold() not in body.casefold()]


def filled_in(template: str, summary: str) -> str:
    """The template with the summary in its place. The rest is left blank, and nothing is ticked."""
    form = _CLOSING_LINE.sub("", _COMMENT.sub("", template))
    headings = _headings(form)
    written = {_title(each).casefold() for each in _headings(summary)}
    blank = [each for each in headings if _title(each).casefold() not in written]
    if len(blank) < len(headings):
        # The summary follows the template already, so it needs only the sections that it lacks.
        ends = [*(each.start() for each in headings[1:]), len(form)]
        sections = {
            each: form[each.start() : end] for each, end in zip(headings, ends, strict=True)
        }
        parts = [summary, *(sections[each] for each in blank)]
    else:
        place = next((each.end() for each in headings if _ASKS_FOR_A_SUMMARY.search(each[1])), 0)
        parts = [form[:place], summary, form[place:]]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _headings(markdown: str) -> list[re.Match[str]]:
    # Code is overwritten and not removed, so that the positions stay right.
    return list(_HEADING.finditer(_CODE_BLOCK.sub(lambda code: " " * len(code[0]), markdown)))


def _title(heading: re.Match[str]) -> str:
    return heading[1].strip("# \t")
