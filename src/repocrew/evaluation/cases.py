"""The cases file: one change on each line, with the findings that a review of it should make."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
)

from repocrew.evaluation import EvaluationError

MAX_FILE_BYTES = 50 * 2**20

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
OptionalText = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]
LineNumber = Annotated[int, Field(ge=1)]


def _comparable(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").lstrip("/")


class ScoredFinding(BaseModel, frozen=True):
    """A finding as it is scored: one that a case expects, or one that a review posted."""

    path: Annotated[Name, AfterValidator(_comparable)]
    # A review may post a finding without a line, which is 0 here and matches nothing.
    line: int
    start_line: int | None = None
    body: str

    @property
    def span(self) -> tuple[int, int]:
        first, last = sorted((self.start_line or self.line, self.line))
        return first, last

    @property
    def place(self) -> str:
        first, last = self.span
        if not last:
            return self.path
        return f"{self.path}:{last}" if first == last else f"{self.path}:{first}-{last}"


class ExpectedFinding(ScoredFinding, frozen=True):
    line: LineNumber
    start_line: LineNumber | None = None


class Case(BaseModel, frozen=True):
    repo: Name
    base: Name
    head: Name
    title: OptionalText = ""
    body: OptionalText = ""
    findings: tuple[ExpectedFinding, ...]
    # Where the findings come from: `mined` for those of `cases --from-history`.
    labels: OptionalText = ""

    @property
    def id(self) -> str:
        """Leaves out `repo`, so that results from two clones of one repository can be compared."""
        identity = self.model_dump_json(include={"base", "head", "title", "body", "findings"})
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    def as_line(self) -> str:
        return self.model_dump_json(exclude_defaults=True, ensure_ascii=True)


def read_cases(file: Path) -> list[Case]:
    """Refuses the whole file for one bad line, before anything has been spent on the others."""
    cases = list(_parse(file))
    if not cases:
        raise EvaluationError(f"{file} holds no case.")
    return cases


def _parse(file: Path) -> Iterator[Case]:
    text = read_text(file)
    if text.lstrip().startswith("["):
        raise EvaluationError(
            f"{file} is a JSON array, but a cases file has one JSON object on each line. "
            "`repocrew cases --from-aacr FILE` converts AACR-Bench's data set."
        )
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip():
            try:
                yield Case.model_validate_json(line)
            except ValidationError as error:
                problem = first_problem(error).replace("at line 1 column", "at column")
                raise EvaluationError(f"{file}:{number}: {problem}") from None


def read_text(file: Path) -> str:
    with file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise EvaluationError(f"{file} is larger than {MAX_FILE_BYTES // 2**20} MiB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise EvaluationError(f"{file} is not saved as UTF-8.") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    return f"`{field}`: {problem['msg']}." if field else f"{problem['msg']}."
