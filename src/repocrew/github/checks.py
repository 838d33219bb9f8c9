"""Check runs."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import AliasPath, Field

from repocrew.github.client import PAGE_SIZE, without_none
from repocrew.github.markers import Intent
from repocrew.github.models import ApiModel, Text
from repocrew.github.resource import Resource
from repocrew.github.urls import segment

ANNOTATIONS_PER_REQUEST = 50
TEXT_BYTES = 65_535
TITLE_BYTES = 255

Conclusion = Literal[
    "success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required"
]


def _clip(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")


class Annotation(ApiModel):
    path: str
    line: int
    message: str
    level: Literal["notice", "warning", "failure"] = "failure"

    def fields(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "start_line": self.line,
            "end_line": self.line,
            "annotation_level": self.level,
            "message": _clip(self.message, TEXT_BYTES),
        }


class Button(ApiModel):
    """GitHub shows a button only once the run has completed."""

    identifier: str = Field(max_length=20)
    label: str = Field(max_length=20)
    description: str = Field(max_length=40)


class CheckReport(ApiModel):
    """The content of a check run. Giving a conclusion completes the run."""

    title: str
    summary: str
    status: Literal["queued", "in_progress"] = "in_progress"
    conclusion: Conclusion | None = None
    annotations: tuple[Annotation, ...] = ()
    """Every annotation of the run. GitHub only appends, so earlier ones must come first."""
    actions: tuple[Button, ...] = Field((), max_length=3)
    details_url: str | None = None

    def fields(self) -> dict[str, Any]:
        return without_none(
            status="completed" if self.conclusion else self.status,
            conclusion=self.conclusion,
            output=self.output(),
            actions=[button.model_dump() for button in self.actions],
            details_url=self.details_url,
        )

    def output(self, annotations: Sequence[Annotation] = ()) -> dict[str, Any]:
        """Includes as many of `annotations` as one request may carry."""
        batch = [annotation.fields() for annotation in annotations[:ANNOTATIONS_PER_REQUEST]]
        title, summary = _clip(self.title, TITLE_BYTES), _clip(self.summary, TEXT_BYTES)
        return without_none(title=title, summary=summary, annotations=batch or None)


class CheckRun(ApiModel):
    id: int
    name: str
    head_sha: str
    status: str
    conclusion: str | None
    external_id: Text = ""
    html_url: Text = ""
    details_url: Text = ""
    app_id: int | None = Field(None, validation_alias=AliasPath("app", "id"))
    title: Text = Field("", validation_alias=AliasPath("output", "title"))
    summary: Text = Field("", validation_alias=AliasPath("output", "summary"))
    annotation_count: int = Field(0, validation_alias=AliasPath("output", "annotations_count"))


class ReportedAnnotation(ApiModel):
    path: str
    line: int = Field(validation_alias="start_line")
    level: Text = Field("", validation_alias="annotation_level")
    message: Text = ""


class StatusReport(ApiModel):
    """A commit status, which CI services outside GitHub Actions use instead of a check run."""

    context: str
    state: str
    description: Text = ""
    target_url: Text = ""


class Checks(Resource):
    async def annotations(self, run_id: int) -> list[ReportedAnnotation]:
        """Returns the first 100."""
        path = f"/check-runs/{run_id}/annotations"
        return await self._api.get(path, list[ReportedAnnotation], {"per_page": PAGE_SIZE})

    async def statuses(self, sha: str) -> list[StatusReport]:
        """Returns the latest status of each context."""
        path = f"/commits/{segment(sha)}/status"
        return await self._api.get_all(path, StatusReport, key="statuses")

    async def for_commit(self, sha: str) -> list[CheckRun]:
        """Returns the latest run of each name, from every App."""
        path = f"/commits/{segment(sha)}/check-runs"
        return await self._api.get_all(path, CheckRun, key="check_runs")

    async def own(self, sha: str) -> list[CheckRun]:
        """Returns the App's latest run of each name."""
        app_id = (await self._context.identity()).id
        return [run for run in await self.for_commit(sha) if run.app_id == app_id]

    async def create(self, name: str, sha: str, report: CheckReport, intent: Intent) -> CheckRun:
        """The intent's marker becomes the run's `external_id`."""

        async def find() -> CheckRun | None:
            wanted = ((await self._context.identity()).id, intent.marker)
            path = f"/commits/{segment(sha)}/check-runs"
            query = {"check_name": name, "filter": "all"}
            runs = await self._api.get_all(path, CheckRun, query, key="check_runs")
            return next((run for run in runs if (run.app_id, run.external_id) == wanted), None)

        fields = report.fields() | {
            "name": name,
            "head_sha": sha,
            "external_id": intent.marker,
            "output": report.output(report.annotations),
        }
        run = await self._api.write_once(
            "POST", "/check-runs", fields, CheckRun, find=find, intent=intent
        )
        return await self._annotate(run, report)

    async def update(self, run_id: int, report: CheckReport) -> CheckRun:
        """Safe to repeat: annotations that the run already has are not sent again."""
        response = await self._api.write("PATCH", f"/check-runs/{run_id}", report.fields())
        return await self._annotate(response.parse(CheckRun), report)

    async def _annotate(self, run: CheckRun, report: CheckReport) -> CheckRun:
        for start in range(run.annotation_count, len(report.annotations), ANNOTATIONS_PER_REQUEST):
            run = await self._add_batch(run.id, report, start)
        return run

    async def _add_batch(self, run_id: int, report: CheckReport, start: int) -> CheckRun:
        path = f"/check-runs/{run_id}"

        async def find() -> CheckRun | None:
            run = await self._api.get(path, CheckRun)
            return run if run.annotation_count > start else None

        fields = {"output": report.output(report.annotations[start:])}
        return await self._api.write_once("PATCH", path, fields, CheckRun, find=find)
