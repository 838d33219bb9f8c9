"""A review's findings: where each can be anchored, and whether it has been made before."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from repocrew.agents.review_options import Severity
from repocrew.context.arguments import Prose, Upper
from repocrew.text.digest import digest
from repocrew.text.line_breaks import with_line_breaks
from repocrew.text.outgoing import code_span, fenced
from repocrew.workspace.patches import Side, parse
from repocrew.workspace.pull_diff import Anchor, PullDiff

# Two remarks on the same line of code that share more than this are one finding, reworded.
SAME_WORDS = 0.5
REMEMBERED_CHARACTERS = 2_000
MAX_SEARCHED_CHARACTERS = 10_000
_SUGGESTION_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+suggestion\b", re.IGNORECASE)
_SUGGESTION_BLOCK = re.compile(
    r"^(`{3,}+|~{3,}+)[ \t]*+suggestion[ \t\r]*+\n(.*?)^\1",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# The worst is the lowest. A finding without a severity counts as an ordinary defect.
RANKS: dict[Severity | None, int] = {"critical": 0, "major": 1, None: 2, "minor": 3, "nit": 4}
_OTHER_SEVERITIES = {"blocker": "critical", "high": "major", "medium": "minor", "low": "minor"}


def _known_severity(written: object) -> str | None:
    """A word from another scale is no reason to refuse a whole review."""
    word = str(written).strip().lower()
    return word if word in RANKS else _OTHER_SEVERITIES.get(word)


# Models that fill in every field send "" for none, and GitHub would offer to delete the lines.
_NoneIfEmpty = BeforeValidator(lambda value: value or None)


class Finding(BaseModel):
    # Weak models leave out what is not required; a finding without a line is still taken.
    model_config = ConfigDict(frozen=True, json_schema_extra={"required": ["path", "line", "body"]})

    path: str
    line: int = Field(0, description="As numbered in the diff")
    body: Annotated[Prose, AfterValidator(with_line_breaks)]
    start_line: int | None = Field(None, description="Only for a range, which ends at `line`")
    side: Annotated[Literal["RIGHT", "LEFT"], Upper] = "RIGHT"
    suggestion: Annotated[str | None, _NoneIfEmpty] = Field(
        None, description="Code that replaces exactly these lines"
    )
    severity: Annotated[Severity | None, BeforeValidator(_known_severity)] = None
    code: Annotated[str | None, _NoneIfEmpty] = Field(
        None, description="The text of `line`, copied exactly"
    )

    @model_validator(mode="before")
    @classmethod
    def _with_end_line(cls, given: Any) -> Any:
        """Some models send `end_line`. Without it, a suggestion would replace only one line."""
        if isinstance(given, dict) and given.get("end_line"):
            start = given.get("start_line") or given.get("line")
            return given | {"start_line": start, "line": given["end_line"]}
        return given

    @property
    def lines(self) -> range:
        last = self.line or self.start_line or 0
        first, last = sorted((self.start_line or last, last))
        return range(first, last + 1)

    @property
    def rank(self) -> int:
        return RANKS[self.severity]

    @property
    def place(self) -> str:
        lines = sorted({self.start_line or self.line, self.line} - {0})
        return code_span(":".join(filter(None, [self.path[:300], "-".join(map(str, lines))])))

    @property
    def suggests(self) -> bool:
        return bool(self.suggestion or _SUGGESTION_FENCE.search(self.body))

    @property
    def replacement(self) -> str | None:
        """The suggested code, also if the model wrote it into the body."""
        block = _SUGGESTION_BLOCK.search(self.body[:MAX_SEARCHED_CHARACTERS])
        return self.suggestion or (block[2] if block else None)

    def with_plain_code(self) -> "Finding":
        """The same finding, with a suggestion that no one can apply by a click."""
        body = _SUGGESTION_FENCE.sub(r"\1", self.body)
        body += f"\n\n{fenced(self.suggestion)}" if self.suggestion else ""
        return self.model_copy(update={"body": body, "suggestion": None})

    def anchor_in(self, diff: PullDiff) -> Anchor | None:
        line = self.line or self.start_line or 0
        anchor = diff.anchor(self.path, line, self.start_line, self.side, self.suggests)
        # Without `line`, nothing says where a suggestion ends.
        return replace(anchor, exact=False) if anchor and not self.line else anchor

    def text(self, *, exact: bool) -> str:
        """Away from its own lines it names them, and its suggestion is plain code."""
        label = f"**{self.severity.capitalize()}**" if self.severity else ""
        if not exact:
            heading = " ".join(filter(None, [label, self.place]))
            return f"{heading}:\n\n{self.with_plain_code().body}"
        suggestion = fenced(self.suggestion, "suggestion") if self.suggestion else ""
        return "\n\n".join(filter(None, [label, self.body, suggestion]))


class Spot(NamedTuple):
    """Identifies a line by its text and the text above it, since line numbers shift."""

    above: str = ""
    code: str = ""


class Remembered(BaseModel, frozen=True):
    """What is stored of a finding."""

    path: str
    line: int
    spot: Spot
    body: str
    start_line: int | None = None
    side: Side = "RIGHT"

    @property
    def id(self) -> str:
        return "f" + digest(self.path, self.line, self.spot, self.body)[:7]


@dataclass(frozen=True)
class Sifted:
    new: dict[Remembered, Finding]
    repeated: dict[Remembered, Finding]


def sift(findings: Iterable[Finding], earlier: Sequence[Remembered], diff: PullDiff) -> Sifted:
    """Tells new findings from those of earlier reviews. One that is given twice counts once."""
    code, sifted = _Code(diff), Sifted({}, {})
    for finding in dict.fromkeys(findings):
        now = code.remember(finding)
        is_repeat = any(code.repeats(now, then) for then in earlier)
        (sifted.repeated if is_repeat else sifted.new).setdefault(now, finding)
    return sifted


class _Code:
    """The lines of the diff, read only for the files that findings name."""

    def __init__(self, diff: PullDiff) -> None:
        self._diff = diff
        self._files: dict[tuple[str, Side], dict[int, Spot]] = {}

    def remember(self, finding: Finding) -> Remembered:
        path = self._path(finding.path) or finding.path
        spot = self._spots(path, finding.side).get(finding.line, Spot())
        return Remembered(
            path=path,
            line=finding.line,
            spot=spot,
            body=_plain(finding.body),
            start_line=finding.start_line,
            side=finding.side,
        )

    def repeats(self, now: Remembered, then: Remembered) -> bool:
        same_code = bool(now.spot.code) and now.spot.code == then.spot.code
        # A file that has left the diff may have been renamed, so the same code counts as a match.
        then_path = self._path(then.path)
        if now.path not in (then.path, then_path) and (then_path or not same_code):
            return False
        if now.body.casefold() != then.body.casefold() and not (same_code and _alike(now, then)):
            return False
        # The same mistake on another line is a finding of its own, if the first line still stands.
        is_elsewhere = now.line != then.line and now.spot != then.spot
        stands = bool(then.spot.code) and then.spot in self._spots(now.path, "RIGHT").values()
        return not (is_elsewhere and stands)

    def _path(self, given: str) -> str | None:
        file = self._diff.file(given)
        return file.path if file else None

    def _spots(self, path: str, side: Side) -> dict[int, Spot]:
        if (path, side) not in self._files:
            file = self._diff.file(path)
            lines = parse(file.patch or "") if file else ()
            code = {n: _plain(line.text[1:]) for line in lines if (n := line.number(side))}
            self._files[path, side] = {n: Spot(code.get(n - 1, ""), code[n]) for n in code}
        return self._files[path, side]


def _plain(text: str) -> str:
    return " ".join(text.split())[:REMEMBERED_CHARACTERS]


def _alike(first: Remembered, second: Remembered) -> bool:
    these, those = (re.findall(r"\w+", each.body.casefold()) for each in (first, second))
    return SequenceMatcher(None, these, those).ratio() > SAME_WORDS
