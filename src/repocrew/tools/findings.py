"""A review's findings: where each can be anchored, and whether it has been made before."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from repocrew.text.outgoing import code_span, fenced
from repocrew.tools.arguments import Prose
from repocrew.tools.outbox import digest
from repocrew.workspace.pull_diff import Anchor, PullDiff

# Two remarks on the same line of code that share more than this are one finding, reworded.
SAME_WORDS = 0.5
REMEMBERED_CHARACTERS = 2_000
_SUGGESTION_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*suggestion\b", re.IGNORECASE)

Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


class Finding(BaseModel, frozen=True):
    path: str
    line: int = Field(0, description="As numbered in the diff")
    body: Prose
    start_line: int | None = None
    side: Annotated[Literal["RIGHT", "LEFT"], Upper] = "RIGHT"
    suggestion: str | None = Field(None, description="Code that replaces exactly these lines")

    @property
    def place(self) -> str:
        lines = sorted({self.start_line or self.line, self.line} - {0})
        return code_span(":".join(filter(None, [self.path[:300], "-".join(map(str, lines))])))

    def anchor_in(self, diff: PullDiff) -> Anchor | None:
        suggests = self.suggestion is not None or bool(_SUGGESTION_FENCE.search(self.body))
        return diff.anchor(self.path, self.line, self.start_line, self.side, suggests)

    def text(self, *, exact: bool) -> str:
        """Off its own lines a suggestion becomes plain code, which no one can apply by a click."""
        body = self.body if exact else _SUGGESTION_FENCE.sub(r"\1", self.body)
        if self.suggestion is not None:
            body += "\n\n" + fenced(self.suggestion, "suggestion" if exact else "")
        return body if exact else f"{self.place}:\n\n{body}"


class Remembered(BaseModel, frozen=True):
    """What is stored of a finding. It holds the line's text, since numbers shift."""

    path: str
    code: str
    body: str

    @classmethod
    def of(cls, finding: Finding, diff: PullDiff) -> "Remembered":
        file = diff.file(finding.path)
        code = diff.line_text(finding.path, finding.line, finding.side) or ""
        return cls(
            path=file.path if file else finding.path,
            code=" ".join(code.split())[:REMEMBERED_CHARACTERS],
            body=" ".join(finding.body.split())[:REMEMBERED_CHARACTERS],
        )

    @property
    def id(self) -> str:
        return "f" + digest(self.path, self.code, self.body)[:7]

    def repeats(self, earlier: "Remembered") -> bool:
        same_code = bool(self.code) and self.code == earlier.code
        if self.body.casefold() == earlier.body.casefold():
            return same_code or self.path == earlier.path
        if not (same_code and self.path == earlier.path):
            return False
        now, then = (re.findall(r"\w+", each.body.casefold()) for each in (self, earlier))
        return SequenceMatcher(None, now, then, autojunk=False).ratio() > SAME_WORDS


def new_findings(
    findings: Iterable[Finding], earlier: Sequence[Remembered], diff: PullDiff
) -> dict[Finding, Remembered]:
    described = {finding: Remembered.of(finding, diff) for finding in findings}
    return {
        finding: remembered
        for finding, remembered in described.items()
        if not any(remembered.repeats(each) for each in earlier)
    }
