"""A finding as a model submits it, where it can be anchored, and how it is shown."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from repocrew.agents.review_options import Severity
from repocrew.context.arguments import Prose, Upper
from repocrew.text.line_breaks import with_line_breaks
from repocrew.text.outgoing import code_span, fenced
from repocrew.workspace.pull_diff import Anchor, PullDiff

MAX_SEARCHED_CHARACTERS = 10_000
_SUGGESTION_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+suggestion\b", re.IGNORECASE)
_SUGGESTION_BLOCK = re.compile(
    r"^(`{3,}+|~{3,}+)[ \t]*+suggestion[ \t\r]*+\n(.*?)^\1",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# A lower rank is more severe. A finding without a severity counts as an ordinary defect.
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
        ends = sorted({self.start_line or self.line, self.line} - {0})
        line_range = "-".join(map(str, ends))
        return code_span(":".join(filter(None, [self.path[:300], line_range])))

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
        """Unless it stands on exactly its lines, it names them and suggests only plain code."""
        label = f"**{self.severity.capitalize()}**" if self.severity else ""
        if not exact:
            heading = " ".join(filter(None, [label, self.place]))
            return f"{heading}:\n\n{self.with_plain_code().body}"
        suggestion = fenced(self.suggestion, "suggestion") if self.suggestion else ""
        return "\n\n".join(filter(None, [label, self.body, suggestion]))
