"""Converts `positive_samples.json` of AACR-Bench (github.com/alibaba/aacr-bench) into cases."""

from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from repocrew.evaluation import EvaluationError
from repocrew.evaluation.cases import (
    Case,
    ExpectedFinding,
    LineNumber,
    Name,
    first_problem,
    read_text,
)


class _AacrComment(BaseModel):
    path: Name
    from_line: LineNumber
    to_line: LineNumber
    note: str

    def as_finding(self) -> ExpectedFinding:
        # The data set has ranges that are written backwards.
        first, last = sorted((self.from_line, self.to_line))
        start_line = first if first < last else None
        return ExpectedFinding(path=self.path, line=last, start_line=start_line, body=self.note)


class _AacrSample(BaseModel):
    url: str = Field(alias="githubPrUrl", pattern=r"^https?://.+/pull/\d+")
    source_commit: Name
    target_commit: Name
    comments: list[_AacrComment]

    def as_case(self) -> Case:
        return Case(
            repo=self.url.rpartition("/pull/")[0],
            base=self.source_commit,
            head=self.target_commit,
            findings=tuple(comment.as_finding() for comment in self.comments),
            labels="AACR-Bench",
        )


def convert(file: Path) -> list[Case]:
    try:
        samples = TypeAdapter(list[_AacrSample]).validate_json(read_text(file))
    except ValidationError as error:
        raise EvaluationError(
            f"{file} is not AACR-Bench's positive_samples.json. {first_problem(error)}"
        ) from None
    return [sample.as_case() for sample in samples]
