"""Issues, and the labels and assignees of both issues and pull requests."""

from collections.abc import Iterable
from typing import Annotated, Literal, TypeVar

from aiohttp import web
from pydantic import Field, model_validator

from repocrew.simulator import lifecycle
from repocrew.simulator.errors import ApiError, invalid
from repocrew.simulator.events import apply_edits
from repocrew.simulator.routing import ApiCall, Body, Form, NonBlank, Routes, reply
from repocrew.simulator.serializers import accounts, issues
from repocrew.simulator.state import Account, LabelEvent, Role, SimIssue, SimLabel

Item = TypeVar("Item", bound=SimIssue)

route = Routes()
ISSUE = "~/issues/{issue_number}"
READ, WRITE = "issues|pull_requests:read", "issues|pull_requests:write"
MAX_ASSIGNEES = 10

Title = Annotated[NonBlank, Field(max_length=256)]
LabelName = Annotated[str, Field(min_length=1, max_length=50)]


class NamedLabel(Form):
    name: LabelName


class Labels(Form):
    labels: list[LabelName | NamedLabel] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _or_a_bare_list(cls, given: object) -> object:
        return {"labels": given} if isinstance(given, list) else given

    def find(self, call: ApiCall) -> list[SimLabel]:
        names = [label if isinstance(label, str) else label.name for label in self.labels]
        return [call.hub.label(call.repo, name) for name in names]


class Assignees(Form):
    assignees: list[str] = Field(default_factory=list)


class IssueFields(Labels, Assignees):
    body: Body | None = None
    assignee: str | None = None


class NewIssue(IssueFields):
    title: Title


class IssueEdit(IssueFields):
    title: Title = ""
    state: Literal["open", "closed"] = "open"
    state_reason: Literal["completed", "not_planned", "duplicate", "reopened"] | None = None


def in_state(call: ApiCall, items: Iterable[Item]) -> list[Item]:
    state = call.query.get("state", "open")
    if state not in ("open", "closed", "all"):
        raise invalid("Issue", "state")
    return [item for item in items if state in ("all", item.state)]


def _assignable(call: ApiCall, issue: SimIssue, logins: list[str]) -> list[Account]:
    participants = {call.hub.bot, issue.user, *(comment.user for comment in issue.comments)}
    people = [call.hub.accounts.get(login.lower()) for login in logins]
    return [p for p in people if p and (p in participants or issue.repo.granted_role(p))]


def _labels_and_assignees(
    call: ApiCall, issue: SimIssue, form: IssueFields
) -> tuple[list[SimLabel], list[Account]]:
    """Return the new labels and assignees. GitHub ignores any that the caller may not set."""
    labels, assignees = issue.labels, issue.assignees
    if not call.caller.has_role(issue.repo, Role.TRIAGE):
        return labels, assignees
    if form.given("assignees", "assignee"):
        logins = form.assignees or ([form.assignee] if form.assignee else [])
        assignees = _assignable(call, issue, logins)
        if len(assignees) < len(logins):
            raise invalid("Issue", "assignees")
    return form.find(call) if form.given("labels") else labels, assignees


def _set_labels(call: ApiCall, issue: SimIssue, wanted: list[SimLabel]) -> None:
    former, issue.labels = issue.labels, list(dict.fromkeys(wanted))
    _announce(call, issue, former, issue.assignees)


def _set_assignees(call: ApiCall, issue: SimIssue, wanted: list[Account]) -> None:
    former, issue.assignees = issue.assignees, list(dict.fromkeys(wanted))[:MAX_ASSIGNEES]
    _announce(call, issue, issue.labels, former)


def _announce(
    call: ApiCall, issue: SimIssue, labels: list[SimLabel], assignees: list[Account]
) -> None:
    """Send a delivery for each change from the former `labels` and `assignees`."""
    for label in (*labels, *issue.labels):
        if (label in labels) != (label in issue.labels):
            action = "unlabeled" if label in labels else "labeled"
            issue.label_events.append(
                LabelEvent(id=call.hub.next_id(), action=action, actor=call.user, label=label)
            )
            call.events.item(action, issue, label=issues.label(issue.repo, label))
    for person in (*assignees, *issue.assignees):
        if (person in assignees) != (person in issue.assignees):
            action = "unassigned" if person in assignees else "assigned"
            call.events.item(action, issue, assignee=accounts.user(person))


@route("issues/list-for-repo", "GET ~/issues", READ)
async def list_issues(call: ApiCall) -> web.Response:
    creator = call.query.get("creator", "").lower()
    labels = {name.strip().lower() for name in call.query.get("labels", "").split(",") if name}
    found = [
        issue
        for issue in call.since(in_state(call, call.repo.issues.values()))
        if creator in ("", issue.user.login.lower())
        and labels <= {label.name.lower() for label in issue.labels}
    ]
    return call.page(call.ordered(found, "desc"), issues.issue)


@route("issues/create", "POST ~/issues", "issues:write")
async def create_issue(call: ApiCall) -> web.Response:
    return open_issue(call, call.form(NewIssue))


def open_issue(call: ApiCall, form: NewIssue, *, from_template: bool = False) -> web.Response:
    """A template's labels are added in the author's name, whatever the author's role."""
    repo = call.repo
    issue = SimIssue(
        id=call.hub.next_id(),
        repo=repo,
        number=len(repo.issues) + 1,
        user=call.user,
        title=form.title,
        body=form.body or None,
    )
    labels, assignees = _labels_and_assignees(call, issue, form)
    labels = form.find(call) if from_template else labels
    issue.labels, issue.assignees = list(dict.fromkeys(labels)), list(dict.fromkeys(assignees))
    repo.issues[issue.number] = call.hub.add(issue)
    call.events.item("opened", issue)
    _announce(call, issue, [], [])
    return reply(issues.issue(issue), 201)


@route("issues/get", f"GET {ISSUE}", READ)
async def get_issue(call: ApiCall) -> web.Response:
    return reply(issues.issue(call.issue))


@route("issues/list-events", f"GET {ISSUE}/events", READ)
async def list_events(call: ApiCall) -> web.Response:
    return call.page(call.issue.label_events, lambda event: issues.label_event(call.repo, event))


@route("issues/update", f"PATCH {ISSUE}", WRITE)
async def update_issue(call: ApiCall) -> web.Response:
    issue, form = call.issue, call.form(IssueEdit)
    call.require_author_or(Role.WRITE if form.given("title", "body") else Role.TRIAGE, issue)
    labels, assignees = _labels_and_assignees(call, issue, form)
    if edited := apply_edits(issue, form.given("title", "body")):
        call.events.item("edited", issue, changes=edited)
    _set_labels(call, issue, labels)
    _set_assignees(call, issue, assignees)
    if form.given("state"):
        await lifecycle.set_state(call.events, issue, form.state, form.state_reason)
    return reply(issues.issue(issue))


def _labels(issue: SimIssue) -> web.Response:
    return reply([issues.label(issue.repo, label) for label in issue.labels])


@route("issues/list-labels-on-issue", f"GET {ISSUE}/labels", READ)
async def list_labels(call: ApiCall) -> web.Response:
    return call.page(call.issue.labels, lambda label: issues.label(call.repo, label))


@route("issues/add-labels", f"POST {ISSUE}/labels", WRITE, Role.TRIAGE)
async def add_labels(call: ApiCall) -> web.Response:
    issue, added = call.issue, call.form(Labels).find(call)
    if not added:
        raise invalid("Label", "labels", "At least 1 label is required")
    _set_labels(call, issue, issue.labels + added)
    return _labels(issue)


@route("issues/set-labels", f"PUT {ISSUE}/labels", WRITE, Role.TRIAGE)
async def set_labels(call: ApiCall) -> web.Response:
    _set_labels(call, call.issue, call.form(Labels).find(call))
    return _labels(call.issue)


@route("issues/remove-label", f"DELETE {ISSUE}/labels/{{name}}", WRITE, Role.TRIAGE)
async def remove_label(call: ApiCall) -> web.Response:
    issue, label = call.issue, call.repo.labels.get(call.params["name"].lower())
    if label not in issue.labels:
        raise ApiError(404, "Label does not exist")
    _set_labels(call, issue, [other for other in issue.labels if other is not label])
    return _labels(issue)


@route("issues/add-assignees", f"POST {ISSUE}/assignees", WRITE)
async def add_assignees(call: ApiCall) -> web.Response:
    issue, logins = call.issue, call.form(Assignees).assignees
    if call.caller.has_role(issue.repo, Role.TRIAGE):
        _set_assignees(call, issue, issue.assignees + _assignable(call, issue, logins))
    return reply(issues.issue(issue), 201)


@route("issues/remove-assignees", f"DELETE {ISSUE}/assignees", WRITE)
async def remove_assignees(call: ApiCall) -> web.Response:
    issue, logins = call.issue, {login.lower() for login in call.form(Assignees).assignees}
    if call.caller.has_role(issue.repo, Role.TRIAGE):
        _set_assignees(call, issue, [p for p in issue.assignees if p.login.lower() not in logins])
    return reply(issues.issue(issue))
