"""The `review` key of an agent: how hard it looks, and which findings people see."""

from typing import Annotated, Any, Literal

from pydantic import Field

from repocrew.agents.fields import ConfigModel, PathGlobs, any_spelling

ReviewEffort = Literal["quick", "standard", "thorough"]
# Worst first.
Severity = Literal["critical", "major", "minor", "nit"]

MAX_INLINE_FINDINGS = 30


class ReviewOptions(ConfigModel):
    """How an agent reviews a pull request."""

    effort: Annotated[ReviewEffort, any_spelling(ReviewEffort)] = "standard"
    """`quick` is one pass. `standard` splits large changes and checks the findings. `thorough` adds
    passes for correctness, security and tests."""
    min_severity: Annotated[Severity, any_spelling(Severity)] = "nit"
    """Milder findings are dropped."""
    max_findings: int = Field(default=MAX_INLINE_FINDINGS, ge=1, le=1000)
    """Findings past this number, and past 30 in any case, are folded into the review's body."""
    ignore: PathGlobs = ()
    """Gitignore-style patterns of files that are not reviewed."""
    learn: bool = True
    """Whether it keeps lessons from the findings that maintainers reject."""

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        return {"effort": written} if isinstance(written, str) else written
