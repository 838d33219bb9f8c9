"""The `/_sim` routes: actions that GitHub has no REST route for, and controls for tests."""

from typing import Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator import refs
from repocrew.simulator.deliveries import Attempt
from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.events import Events
from repocrew.simulator.gateway import authenticate
from repocrew.simulator.hub import Hub
from repocrew.simulator.routes import checks, issues
from repocrew.simulator.routing import HUB, REPO, Form, no_content, parse, reply
from repocrew.simulator.serializers import accounts, pulls, repos
from repocrew.simulator.serializers import checks as serializers
from repocrew.simulator.state import SimCheckRun, SimRepo, SimWorkflowRun, WorkflowJob, now
from repocrew.simulator.traffic import TRAFFIC, Fault

web_routes = web.RouteTableDef()
ACTIONS_APP = ("github-actions", 15368)


class FinishedJob(Form):
    name: str
    conclusion: checks.Conclusion = "failure"
    log: str = ""
    step: str = ""
    annotations: list[checks.NewAnnotation] = Field(default_factory=list)


class FinishedRun(Form):
    head_branch: str
    name: str = "CI"
    conclusion: checks.Conclusion | Literal["startup_failure"] = "failure"
    log: str = ""
    jobs: list[FinishedJob] = Field(default_factory=list)
    head_sha: str = ""
    event: str = ""
    link_pull_requests: bool = True


class ButtonClick(Form):
    identifier: str


class AppEdit(Form):
    owner: str = ""
    public: bool = True
    permissions: dict[str, Literal["read", "write"]] = Field(default_factory=dict)
    events: list[str] = Field(default_factory=list)
    search_needs_kind: bool = False


def _repo_with_branch(repo: SimRepo, branch: str) -> SimRepo:
    """Find the repository with this branch: this one, or a fork that opened a pull request."""
    for candidate in (repo, *repo.forks.values()):
        if candidate.branch(branch) and (candidate is repo or branch in candidate.pulls_from):
            return candidate
    raise ApiError(422, f"No branch named {branch}")


def _finish_job(hub: Hub, repo: SimRepo, sha: str, form: FinishedJob) -> WorkflowJob:
    check = checks.new_run(hub, repo, accounts.app(hub, *ACTIONS_APP), form.name, sha)
    check.status, check.conclusion, check.completed_at = "completed", form.conclusion, now()
    check.annotations = [each.model_dump(exclude_unset=True) for each in form.annotations]
    checks.publish(hub, check)
    return WorkflowJob(check=check, step=form.step or form.name, log=form.log)


@web_routes.post(f"/_sim{REPO}/workflow-runs")
async def complete_workflow_run(request: web.Request) -> web.Response:
    call = await authenticate(request)
    hub, repo, form = call.hub, call.repo, call.form(FinishedRun)
    head_repo = _repo_with_branch(repo, form.head_branch)
    sha = await head_repo.resolve(form.head_sha or f"refs/heads/{form.head_branch}")
    if sha is None:
        raise ApiError(422, f"No commit found for SHA: {form.head_sha}")
    head_commit = repos.simple_commit(await repo.git.commit(sha))
    ending = "failure" if form.conclusion == "startup_failure" else form.conclusion
    only_job = FinishedJob(name=form.name, conclusion=ending, log=form.log)
    related = repo.pulls_from.get(form.head_branch, []) if form.link_pull_requests else []
    run = SimWorkflowRun(
        id=hub.next_id(),
        repo=repo,
        number=len(repo.workflow_runs) + 1,
        name=form.name,
        head_sha=sha,
        jobs=[_finish_job(hub, repo, sha, job) for job in form.jobs or [only_job]],
        conclusion=form.conclusion,
        head_repo=head_repo,
        head_branch=form.head_branch,
        head_commit=head_commit,
        event=form.event,
        actor=head_repo.pushers.get(form.head_branch, head_repo.owner),
        pulls=[pull for pull in related if pull.state == "open" and pull.repo is repo],
    )
    repo.workflow_runs.append(hub.add(run))
    data = serializers.workflow_run(run)
    Events(hub, run.actor).send(
        "workflow_run",
        repo,
        action="completed",
        workflow_run=data,
        workflow=serializers.workflow(run),
    )
    return reply(data, 201)


@web_routes.post(f"/_sim{REPO}/pulls/{{pull_number:[0-9]+}}/ready")
async def mark_ready(request: web.Request) -> web.Response:
    call = await authenticate(request)
    pull = call.pull
    if pull.draft:
        pull.draft = False
        Events(call.hub, call.caller.account or pull.user).item("ready_for_review", pull)
    return reply(pulls.pull(pull))


@web_routes.post(f"/_sim{REPO}/pulls/{{pull_number:[0-9]+}}/enqueue")
async def add_to_merge_queue(request: web.Request) -> web.Response:
    call = await authenticate(request)
    repo, pull = call.repo, call.pull
    events = Events(call.hub, call.hub.account("github-merge-queue[bot]"))
    async with repo.refs_lock:
        base_ref, head = f"refs/heads/{pull.base_ref}", pull.comparison.head_sha
        base = repo.refs[base_ref]
        if (tree := await repo.git.merged_tree(base, head)) is None:
            raise ApiError(422, "Pull Request is not mergeable")
        message = f"Merge pull request #{pull.number}"
        sha = await refs.signed_commit(repo, pull.user, tree, [base, head], message)
        ref = f"refs/heads/gh-readonly-queue/{pull.base_ref}/pr-{pull.number}-{base}"
        await refs.move(events, repo, ref, sha)
    group: Json = {"head_sha": sha, "head_ref": ref, "base_sha": base, "base_ref": base_ref}
    group["head_commit"] = repos.simple_commit(await repo.git.commit(sha))
    events.send("merge_group", repo, action="checks_requested", merge_group=group)
    return reply(group, 201)


@web_routes.post(f"/_sim{REPO}/issues")
async def open_issue_from_template(request: web.Request) -> web.Response:
    call = await authenticate(request)
    return issues.open_issue(call, call.form(issues.NewIssue), from_template=True)


@web_routes.patch("/_sim/app")
async def edit_app(request: web.Request) -> web.Response:
    hub, form = request.app[HUB], parse(AppEdit, await request.read())
    vars(hub.app).update(form.given("public", "permissions", "events", "search_needs_kind"))
    if form.owner:
        hub.app.owner = hub.account(form.owner)
    if form.given("permissions"):
        # A token keeps its original permissions, so revoke the existing ones.
        hub.tokens.clear()
    return reply(accounts.app(hub))


@web_routes.post("/_sim/check-runs/{id:[0-9]+}/click")
async def click(request: web.Request) -> web.Response:
    call = await authenticate(request)
    run = call.hub.get(SimCheckRun, call.params["id"])
    identifier = call.form(ButtonClick).identifier
    if run.status != "completed" or identifier not in (each["identifier"] for each in run.actions):
        raise ApiError(422, f"The check run shows no button {identifier!r}.")
    events = Events(call.hub, call.caller.account or run.repo.owner)
    events.check_run("requested_action", run, requested_action={"identifier": identifier})
    return reply({})


@web_routes.post("/_sim/faults")
async def add_fault(request: web.Request) -> web.Response:
    request.app[TRAFFIC].faults.append(parse(Fault, await request.read()))
    return reply({}, 201)


@web_routes.delete("/_sim/faults")
async def clear_faults(request: web.Request) -> web.Response:
    request.app[TRAFFIC].faults.clear()
    return no_content()


@web_routes.get("/_sim/requests")
async def list_requests(request: web.Request) -> web.Response:
    return reply(request.app[TRAFFIC].requests)


@web_routes.post("/_sim/expire-tokens")
async def expire_tokens(request: web.Request) -> web.Response:
    request.app[HUB].tokens.clear()
    return no_content()


def _summary(attempt: Attempt) -> Json:
    sent = attempt.delivery
    return {"guid": sent.guid, "event": sent.event, "action": sent.action, "status": attempt.status}


@web_routes.get("/_sim/deliveries")
async def list_deliveries(request: web.Request) -> web.Response:
    return reply([_summary(attempt) for attempt in request.app[HUB].webhooks.attempts])


@web_routes.post("/_sim/deliveries/{guid}/redeliver")
async def redeliver(request: web.Request) -> web.Response:
    webhooks = request.app[HUB].webhooks
    delivery = webhooks.deliveries.get(request.match_info["guid"])
    if delivery is None:
        raise not_found()
    return reply(_summary(await webhooks.attempt(delivery, redelivery=True)), 202)
