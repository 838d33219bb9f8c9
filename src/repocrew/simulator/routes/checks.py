"""Check runs."""

from typing import Annotated, Literal, Self

from aiohttp import web
from pydantic import AwareDatetime, Field, model_validator

from repocrew.simulator.errors import ApiError, Json, invalid, not_found
from repocrew.simulator.git import timestamp
from repocrew.simulator.hub import APP_ID, Hub
from repocrew.simulator.routes.commits import commit_named
from repocrew.simulator.routing import ApiCall, Form, NonBlank, Routes, reply
from repocrew.simulator.serializers import accounts, checks, repos
from repocrew.simulator.state import Role, SimCheckRun, SimRepo, now

route = Routes()
RUN = "~/check-runs/{check_run_id}"
READ, WRITE = "checks:read", "checks:write"
MAX_TEXT_BYTES = 65_535

Conclusion = Literal[
    "action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out"
]


class NewAnnotation(Form):
    path: str
    start_line: int
    end_line: int
    annotation_level: Literal["notice", "warning", "failure"]
    message: NonBlank
    start_column: int = 0
    end_column: int = 0
    title: Annotated[str, Field(max_length=255)] = ""
    raw_details: str = ""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.end_line < self.start_line:
            raise ValueError("end_line must not precede start_line")
        if self.given("start_column", "end_column") and self.start_line != self.end_line:
            raise ValueError("columns are only for an annotation of one line")
        return self


class Output(Form):
    title: str
    summary: str
    text: str = ""
    annotations: Annotated[list[NewAnnotation], Field(max_length=50)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if max(len(self.summary.encode()), len(self.text.encode())) > MAX_TEXT_BYTES:
            raise ValueError(f"summary and text have a maximum bytesize of {MAX_TEXT_BYTES}")
        return self


class NewButton(Form):
    label: Annotated[str, Field(max_length=20)]
    identifier: Annotated[str, Field(max_length=20)]
    description: Annotated[str, Field(max_length=40)]


class RunEdit(Form):
    name: NonBlank = ""
    details_url: str = ""
    external_id: str = ""
    status: Literal["queued", "in_progress", "completed"] = "queued"
    conclusion: Conclusion = "success"
    started_at: AwareDatetime | None = None
    completed_at: AwareDatetime | None = None
    output: Output | None = None
    actions: Annotated[list[NewButton], Field(max_length=3)] = Field(default_factory=list)


class NewRun(RunEdit):
    name: NonBlank
    head_sha: str


def new_run(hub: Hub, repo: SimRepo, app: Json, name: str, head_sha: str) -> SimCheckRun:
    siblings = (run for run in repo.check_runs.get(head_sha, []) if run.app["id"] == app["id"])
    return SimCheckRun(
        id=hub.next_id(),
        repo=repo,
        app=app,
        suite_id=next((run.suite_id for run in siblings), hub.next_id()),
        name=name,
        head_sha=head_sha,
        pulls=repo.open_pulls_at(head_sha),
    )


def publish(hub: Hub, run: SimCheckRun) -> None:
    run.repo.check_runs.setdefault(run.head_sha, []).append(hub.add(run))


def _apply(call: ApiCall, run: SimCheckRun, form: RunEdit) -> None:
    if not call.caller.token:
        raise ApiError(403, "You must authenticate via a GitHub App.")
    if run.app["id"] != APP_ID:
        raise ApiError(403, "Invalid app_id: a check run can only be modified by its own App.")
    concluded = bool(form.given("conclusion"))
    if (form.status == "completed" or form.completed_at) and not (concluded or run.conclusion):
        raise invalid("CheckRun", "conclusion", "conclusion is required once a run is completed")
    vars(run).update(form.given("name", "details_url", "external_id", "conclusion"))
    if form.started_at:
        run.started_at = timestamp(form.started_at.timestamp())
    if concluded:
        run.status = "completed"
        run.completed_at = timestamp(form.completed_at.timestamp()) if form.completed_at else now()
    elif form.given("status") and run.status != "completed":
        # A completed run cannot be reopened: GitHub accepts the request and keeps the status.
        run.status = form.status
    if form.output:
        run.output |= form.output.given("title", "summary", "text")
        run.annotations += [each.model_dump(exclude_unset=True) for each in form.output.annotations]
    if form.given("actions"):
        run.actions = [button.model_dump() for button in form.actions]


@route("checks/create", "POST ~/check-runs", WRITE)
async def create_run(call: ApiCall) -> web.Response:
    form = call.form(NewRun)
    if await call.repo.git.find(form.head_sha, "commit") != form.head_sha:
        raise ApiError(422, f"No commit found for SHA: {form.head_sha}")
    run = new_run(call.hub, call.repo, accounts.app(call.hub), form.name, form.head_sha)
    _apply(call, run, form)
    publish(call.hub, run)
    call.events.check_run("created", run)
    if run.conclusion:
        call.events.check_run("completed", run)
    return reply(checks.check_run(run), 201)


@route("checks/update", f"PATCH {RUN}", WRITE)
async def update_run(call: ApiCall) -> web.Response:
    run, form = call.record(SimCheckRun, "check_run_id"), call.form(RunEdit)
    _apply(call, run, form)
    if form.given("conclusion"):
        call.events.check_run("completed", run)
    return reply(checks.check_run(run))


@route("checks/get", f"GET {RUN}", READ)
async def get_run(call: ApiCall) -> web.Response:
    return reply(checks.check_run(call.record(SimCheckRun, "check_run_id")))


@route("checks/list-annotations", f"GET {RUN}/annotations", READ)
async def list_annotations(call: ApiCall) -> web.Response:
    run = call.record(SimCheckRun, "check_run_id")
    return call.page(run.annotations, lambda given: checks.annotation(run, given))


@route("checks/rerequest-run", f"POST {RUN}/rerequest", WRITE, Role.WRITE)
async def rerequest_run(call: ApiCall) -> web.Response:
    run = call.record(SimCheckRun, "check_run_id")
    if run.status != "completed" or run.app["id"] != APP_ID:
        raise ApiError(422, "This check run is not rerequestable")
    call.events.check_run("rerequested", run)
    return reply({}, 201)


@route(
    "checks/rerequest-suite", "POST ~/check-suites/{check_suite_id}/rerequest", WRITE, Role.WRITE
)
async def rerequest_suite(call: ApiCall) -> web.Response:
    repo, suite_id = call.repo, int(call.params["check_suite_id"])
    runs = (run for runs in repo.check_runs.values() for run in runs if run.suite_id == suite_id)
    if (run := next(runs, None)) is None:
        raise not_found()
    if run.app["id"] == APP_ID:
        suite = checks.check_suite(run, repos.simple_commit(await repo.git.commit(run.head_sha)))
        call.events.send("check_suite", repo, action="rerequested", check_suite=suite)
    return reply({}, 201)


@route("checks/list-for-ref", "GET ~/commits/{ref}/check-runs", READ)
async def list_runs(call: ApiCall) -> web.Response:
    query = call.query
    runs = call.repo.check_runs.get(await commit_named(call.repo, call.params["ref"]), [])
    if query.get("filter") != "all":
        runs = list({(run.suite_id, run.name): run for run in runs}.values())
    found = [
        run
        for run in runs
        if query.get("check_name") in (None, run.name)
        and query.get("status") in (None, run.status)
        and query.get("app_id") in (None, str(run.app["id"]))
    ]
    return call.page(call.ordered(found, "desc"), checks.check_run, "check_runs")
