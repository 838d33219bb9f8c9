"""A pull request's diff: pages for a model to read, and the lines that GitHub takes comments on."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from repocrew.text.incoming import visible_code
from repocrew.text.lists import short_list
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.patches import ChangedFile, Line, Side, parse, reading_rank
from repocrew.workspace.paths import within

LEGEND = "Lines carry their new number; deleted ones their old number, in brackets (side LEFT).\n"
MIN_PAGE_BYTES = 500


@dataclass(frozen=True)
class Anchor:
    path: str
    line: int
    side: Side
    start_line: int | None
    """Set only for a range of several lines, which starts on the same side."""
    exact: bool
    """Whether it covers just the lines asked for, and GitHub takes any suggestion there."""


@dataclass(frozen=True)
class DiffPage:
    text: str
    number: int
    pages: int
    shown: tuple[str, ...]
    """Files whose whole patch is on this page."""
    ended: tuple[str, ...]
    """Files that began on an earlier page and end on this one."""
    remaining: tuple[str, ...]
    """Files that go on or begin after this page."""


@dataclass
class _PageDraft:
    room: int
    parts: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    files_done: int = 0

    def add(self, text: str) -> None:
        self.parts.append(text)
        self.room -= _size(text)


class PullDiff:
    def __init__(self, files: Iterable[ChangedFile], merge_base: str | None = None) -> None:
        self.merge_base = merge_base
        self.files = sorted(files, key=lambda file: (reading_rank(file.path), file.path))
        self._by_path = {file.previous_path: file for file in self.files if file.previous_path}
        self._by_path |= {file.path: file for file in self.files}

    def file(self, path: str) -> ChangedFile | None:
        """The changed file that a model means, also by its old name or with git's `b/` prefix."""
        bare = path.strip().removeprefix("./").lstrip("/")
        spellings = (path, bare, bare.removeprefix("b/"), bare.removeprefix("a/"))
        return next((self._by_path[name] for name in spellings if name in self._by_path), None)

    def path_of(self, written: str) -> str:
        """The path that a model means, whether or not the pull request changes it."""
        file = self.file(written)
        return file.path if file else written.strip().removeprefix("./").strip("/")

    def page(self, max_bytes: int, page: int = 1, path: str | None = None) -> DiffPage:
        """One page of the whole diff, or of the file or folder at `path`."""
        files = self._select(path) if path else self.files
        pages = _paginate(files, max(max_bytes, MIN_PAGE_BYTES) - _size(LEGEND))
        if not 1 <= page <= len(pages):
            raise WorkspaceError(f"There is no page {page}: the pages are 1 to {len(pages)}.")
        current = pages[page - 1]
        done = sum(earlier.files_done for earlier in pages[:page])
        return DiffPage(
            text=LEGEND + "".join(current.parts) if files else "No file is changed.",
            number=page,
            pages=len(pages),
            shown=tuple(current.shown),
            ended=tuple(current.ended),
            remaining=tuple(file.path for file in files[done:]),
        )

    def anchor(
        self,
        path: str,
        line: int,
        start_line: int | None = None,
        side: Side = "RIGHT",
        has_suggestion: bool = False,
    ) -> Anchor | None:
        """The range nearest to these lines that GitHub accepts, or None if no line is in a hunk."""
        file = self.file(path)
        if file is None or file.local:
            return None
        first, last = sorted((start_line or line, line))
        asked = [
            each
            for each in parse(file.patch or "")
            if (number := each.number(side)) is not None and first <= number <= last
        ]
        if not asked:
            return None
        covered = [each for each in asked if each.hunk == asked[-1].hunk]
        # GitHub addresses only deleted lines on the left, and unchanged ones on the right.
        deleted = [each.old for each in covered if each.new is None and each.old]
        numbers = deleted or [each.new for each in covered if each.new]
        start, end = numbers[0], numbers[-1]
        exact = end - start == last - first == len(covered) - 1
        return Anchor(
            path=file.path,
            line=end,
            side="LEFT" if deleted else "RIGHT",
            start_line=start if start < end else None,
            exact=exact and not (has_suggestion and deleted),
        )

    def _select(self, path: str) -> list[ChangedFile]:
        if file := self.file(path):
            return [file]
        folder = path.removeprefix("./").strip("/")
        if inside := [file for file in self.files if folder == "." or within(file.path, folder)]:
            return inside
        changed = short_list(file.path for file in self.files)
        raise WorkspaceError(f"The pull request does not change {path}. It changes: {changed}.")


def shown_size(file: ChangedFile) -> int:
    """The bytes that a file takes on a page that holds it whole."""
    return _size(f"\n=== {_title(file)}\n") + sum(map(_size, _rows(file, sys.maxsize)))


def _paginate(files: list[ChangedFile], room: int) -> list[_PageDraft]:
    """Splits only a file that no page could hold whole."""
    pages = [_PageDraft(room)]
    for file in files:
        title = _title(file)[: room // 8]
        heading, continued = f"\n=== {title}\n", f"\n=== {title}, continued\n"
        rows = list(_rows(file, room - _size(continued)))
        size = _size(heading) + sum(map(_size, rows))
        fits_one_page = size <= room
        needed = size if fits_one_page else _size(heading) + _size(rows[0] if rows else "")
        if needed > pages[-1].room:
            pages.append(_PageDraft(room))
        pages[-1].add(heading)
        for row in rows:
            if _size(row) > pages[-1].room:
                pages.append(_PageDraft(room))
                pages[-1].add(continued)
            pages[-1].add(row)
        pages[-1].files_done += 1
        if file.patch is not None:
            (pages[-1].shown if fits_one_page else pages[-1].ended).append(file.path)
    return pages


def _title(file: ChangedFile) -> str:
    origin = f" from {file.previous_path}" if file.previous_path else ""
    return visible_code(f"{file.path} ({file.status}{origin})").replace("\n", "\\n")


def _rows(file: ChangedFile, widest: int) -> Iterator[str]:
    if file.patch is None:
        yield "[No patch: the file is binary or very large, or its content did not change.]\n"
    for line in parse(file.patch or ""):
        row = numbered_row(line)
        if _size(row) <= widest:
            yield row
        else:
            step = widest // 4  # A character has four bytes at most.
            yield from (row[start : start + step] for start in range(0, len(row), step))


def numbered_row(line: Line) -> str:
    return _label(line) + visible_code(line.text.removesuffix("\r")) + "\n"


def _label(line: Line) -> str:
    if line.new is not None:
        return f"{line.new} "
    return "" if line.old is None else f"[{line.old}] "


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
