"""`cases --from-history`: finds the commits that brought in the bugs which later commits fixed.

This is the SZZ method: blame the lines that a fix changed. Each filter here gives up some true
cases to keep out false ones, since a false label counts against a reviewer that was right.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from repocrew.evaluation.cases import Case, ExpectedFinding
from repocrew.evaluation.commit_subjects import fixes_a_bug, is_docs_or_lint, is_reformatting
from repocrew.playground import PlaygroundError
from repocrew.playground.git import users_git
from repocrew.workspace.patches import parse, reading_rank

# A larger fix changes much besides the bug. Tests and docs do not count towards these.
MAX_FIX_FILES, MAX_FIX_LINES = 3, 40
# A larger commit is an import or a rewrite, which nobody reviews as one change.
MAX_CASE_FILES, MAX_CASE_LINES = 30, 1_000
MAX_SKIPPED_REFORMATS = 3
MAX_MESSAGE_CHARACTERS = 1_500
# Blamed lines that are further apart than this are separate places.
MAX_GAP_LINES = 3

_NOT_CODE = re.compile(
    r"(^|/)(\.[^/]*/|examples?/)|(^|/)[^./]*$|\.(txt|cfg|ini|toml|json|ya?ml|csv|po|mod|sum)$",
    re.I,
)
_COMMENT_OR_IMPORT = re.compile(
    r"""\s*(#(\s|$)|//|/\*|\*(\s|/|$)|<!--|\"\"\"|'''|(import|from) )"""
)
_TRAILER = re.compile(r"^[\w-]+-(by|id): .*\n?", re.I | re.M)
_BLAME_ENTRY = re.compile(
    r"^([0-9a-f]{40,64}) (\d+) \d+.*?^committer-time (\d+)$.*?^filename ([^\n]*)\n\t([^\n]*)",
    re.M | re.S,
)


@dataclass(frozen=True)
class _LoggedCommit:
    sha: str
    parents: list[str]
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True)
class _BlamedLine:
    """A line, with its path and number in the commit that wrote it."""

    commit: str
    committed_at: int
    path: str
    number: int
    text: str

    def follows(self, other: "_BlamedLine") -> bool:
        same_file = (self.commit, self.path) == (other.commit, other.path)
        return same_file and self.number - other.number <= MAX_GAP_LINES


@dataclass
class _FileEdit:
    # Keyed by their line numbers before the commit.
    removed: dict[int, str] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)

    @property
    def only_reformats(self) -> bool:
        return _unformatted("".join(self.removed.values())) == _unformatted("".join(self.added))


class HistoryMiner:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._git = users_git(root, {"GIT_LITERAL_PATHSPECS": "1"})
        self._sizes = lru_cache(256)(self._read_sizes)

    @property
    def is_shallow(self) -> bool:
        return self._git.line("rev-parse", "--is-shallow-repository") == "true"

    def cases(self, limit: int) -> list[Case]:
        """Starts from the newest fix. A commit that brought in several bugs is one case."""
        found: dict[str, Case] = {}
        for fix in self._fixes():
            if len(found) == limit:
                break
            if case := self._case_for(fix):
                known = found.get(case.head)
                found[case.head] = _merged(known, case) if known else case
        return list(found.values())

    def _fixes(self) -> list[_LoggedCommit]:
        if self._git.line_or_none("rev-parse", "--verify", "HEAD") is None:
            return []
        likely = self._log("--no-merges", "-i", "-E", "--grep=fix|bug|crash|regression", "HEAD")
        return [commit for commit in likely if commit.parents and fixes_a_bug(commit.subject)]

    def _case_for(self, fix: _LoggedCommit) -> Case | None:
        """Blames the fixed lines, and looks past commits that only moved or formatted them."""
        if not (suspects := self._replaced_lines(fix)):
            return None
        reformats: list[str] = []
        while len(reformats) <= MAX_SKIPPED_REFORMATS:
            lines = _main_place(self._blame(fix, suspects, reformats))
            if not lines or lines[0].commit in reformats:
                return None
            [origin] = self._log("-1", lines[0].commit)
            if len(origin.parents) != 1:
                return None
            if not is_reformatting(origin.subject):
                # A commit about docs or lint has seldom written the bug in a line that it touches.
                if is_docs_or_lint(origin.subject) or not self._is_reviewable(origin):
                    return None
                if not self._only_moved(origin, lines):
                    return self._case(origin, lines, fix)
            reformats.append(origin.sha)
        return None

    def _replaced_lines(self, fix: _LoggedCommit) -> dict[str, list[int]]:
        """The lines of code that a fix changed or deleted, by path."""
        sizes = {path: size for path, size in self._sizes(fix.sha).items() if _is_code(path)}
        if len(sizes) > MAX_FIX_FILES or sum(sizes.values()) > MAX_FIX_LINES:
            return {}
        edits = {path: self._edit(fix.sha, path) for path in sizes}
        kept = {_unformatted(text) for edit in edits.values() for text in edit.added}
        replaced = {}
        for path, edit in edits.items():
            numbers = {n for n, text in edit.removed.items() if _may_hold_the_bug(text, kept)}
            if numbers and path.endswith(".py"):
                numbers -= _docstring_lines(self._git.run("cat-file", "blob", f"{fix.sha}^:{path}"))
            if numbers and not edit.only_reformats:
                replaced[path] = sorted(numbers)
        return replaced

    def _blame(
        self, fix: _LoggedCommit, suspects: dict[str, list[int]], ignored: Sequence[str]
    ) -> list[_BlamedLine]:
        options = ["--line-porcelain", "--no-textconv", "-w", "-M", "-C", "--ignore-revs-file="]
        options += [f"--ignore-rev={sha}" for sha in ignored]
        lines = []
        for path, numbers in suspects.items():
            ranges = (f"-L{number},{number}" for number in numbers)
            try:
                output = self._text("blame", *options, *ranges, fix.parents[0], "--", path)
            except PlaygroundError:  # The path is a submodule, or a partial clone lacks the file.
                continue
            for sha, number, time, name, text in _BLAME_ENTRY.findall(output):
                # Git quotes a name that holds a control character, a quote or a backslash.
                if _is_code(name) and not name.startswith('"'):
                    lines.append(_BlamedLine(sha, int(time), name, int(number), text))
        return lines

    def _is_reviewable(self, commit: _LoggedCommit) -> bool:
        sizes = self._sizes(commit.sha)
        return len(sizes) <= MAX_CASE_FILES and sum(sizes.values()) <= MAX_CASE_LINES

    def _only_moved(self, commit: _LoggedCommit, lines: Sequence[_BlamedLine]) -> bool:
        """Catches what blame misses: short moved lines, and new quotes or wrapping."""
        edits = {path: self._edit(commit.sha, path) for path in self._sizes(commit.sha)}
        removed = {_unformatted(text) for edit in edits.values() for text in edit.removed.values()}
        edit = edits.get(lines[0].path)
        were_moved = all(_unformatted(line.text) in removed for line in lines)
        return not edit or edit.only_reformats or were_moved

    def _case(self, origin: _LoggedCommit, lines: list[_BlamedLine], fix: _LoggedCommit) -> Case:
        first, last = lines[0], lines[-1]
        finding = ExpectedFinding(
            path=last.path,
            line=last.number,
            start_line=first.number if first.number < last.number else None,
            body=f"Fixed later by {fix.sha[:12]}: {_message_text(fix.message)}",
        )
        return Case(
            repo=str(self._root),
            base=origin.parents[0],
            head=origin.sha,
            title=origin.subject,
            body=_message_text(origin.message.partition("\n")[2]),
            findings=(finding,),
            labels="mined",
        )

    def _log(self, *selection: str) -> Iterator[_LoggedCommit]:
        layout = ("-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H %P%n%B")
        for record in self._text("log", *layout, *selection, "--").split("\0")[:-1]:
            shas, _, message = record.partition("\n")
            sha, *parents = shas.split()
            yield _LoggedCommit(sha, parents, message.strip())

    def _read_sizes(self, commit: str) -> dict[str, int]:
        """The number of lines that a commit added or removed in each file."""
        listing = self._text("diff-tree", "-r", "-z", "--numstat", "--no-commit-id", commit)
        rows = (row.split("\t", 2) for row in listing.split("\0")[:-1])
        return {path: 0 if new == "-" else int(new) + int(old) for new, old, path in rows}

    def _edit(self, commit: str, path: str) -> _FileEdit:
        edit = _FileEdit()
        for line in parse(self._text("diff-tree", "-U0", "--no-commit-id", commit, "--", path)):
            if line.old is not None:
                edit.removed[line.old] = line.text[1:]
            elif line.new is not None:
                edit.added.append(line.text[1:])
        return edit

    def _text(self, *args: str) -> str:
        return self._git.run("-c", "core.quotePath=false", *args).decode(errors="replace")


def _is_code(path: str) -> bool:
    return reading_rank(path) == 0 and not _NOT_CODE.search(path)


def _unformatted(text: str) -> str:
    """The text without what a formatter changes."""
    return re.sub(r"\s+|[,;]\s*(?=[)\]}]|$)", "", text).replace("'", '"')


def _may_hold_the_bug(text: str, kept: set[str]) -> bool:
    """False for blank lines, brackets, comments, imports, and lines that the fix only moved."""
    is_code = re.search(r"\w", text) and not _COMMENT_OR_IMPORT.match(text)
    return bool(is_code) and _unformatted(text) not in kept


def _docstring_lines(source: bytes) -> set[int]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return set()
    texts = (n for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
    return {line for text in texts for line in range(text.lineno, (text.end_lineno or 0) + 1)}


def _main_place(lines: list[_BlamedLine]) -> list[_BlamedLine]:
    """One bug is one finding: the longest run of lines from one commit, and the newest on a tie."""
    runs: list[list[_BlamedLine]] = []
    for line in sorted(lines, key=lambda line: (line.commit, line.path, line.number)):
        if runs and line.follows(runs[-1][-1]):
            runs[-1].append(line)
        else:
            runs.append([line])
    return max(runs, key=lambda run: (len(run), run[0].committed_at), default=[])


def _merged(known: Case, new: Case) -> Case:
    """A fix that was picked onto several branches blames the same place again."""
    places = {finding.place for finding in known.findings}
    added = tuple(finding for finding in new.findings if finding.place not in places)
    return known.model_copy(update={"findings": known.findings + added})


def _message_text(message: str) -> str:
    return _TRAILER.sub("", message).strip()[:MAX_MESSAGE_CHARACTERS]
