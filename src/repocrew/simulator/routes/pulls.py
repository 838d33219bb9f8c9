"""Pull requests."""

from typing import Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator import lifecycle, refs
from repocrew.simulator.errors import ApiError, invalid
from repocrew.simulator.events import apply_edits
from repocrew.simulator.routes.commits import MAX_COMMITS, diff_reply
from repocrew.simulator.routes.issues import Title, in_state
from repocrew.simulator.routing import ApiCall, Body, Form, Routes, reply
from repocrew.simulator.serializers import accounts, pulls, repos
from repocrew.simulator.state import Account, PullComparison, Role, SimPull, SimRepo, Team

route = Routes()
PULL = "~/pulls/{pull_number}"
READ, WRITE = "pull_requests:read", "pull_requests:write"
MAX_FILES = 3000


class NewPull(Form):
    title: Title
    head: str
    base: str
    body: Body | None = None
    draft: bool = False
    maintainer_can_modify: bool = False


class PullEdit(Form):
    title: Title = ""
    body: Body | None = None
    state: Literal["open", "closed"] = "open"
    base: str = ""
    maintainer_can_modify: bool = False


class PullMerge(Form):
    commit_title: str = ""
    commit_message: str = ""
    sha: str = ""
    merge_method: Literal["merge", "squash", "rebase"] = "merge"


class Reviewers(Form):
    reviewers: list[str] = Field(default_factory=list)
    team_reviewers: list[str] = Field(default_factory=list)


def _head(call: ApiCall, label: str) -> tuple[SimRepo | None, str]:
    login, _, branch = label.rpartition(":")
    owner = call.hub.accounts.get(login.lower()) if login else call.repo.owner
    if owner is None:
        return None, branch
    return call.repo if owner is call.repo.owner else call.repo.forks.get(owner), branch


async def _compare_branches(
    repo: SimRepo, base: str, head_repo: SimRepo, head: str
) -> PullComparison:
    base_sha, head_sha = repo.branch(base), head_repo.branch(head)
    if base_sha is None or head_sha is None:
        raise invalid("PullRequest", "head" if base_sha else "base")
    comparison = await lifecycle.compare(repo, base_sha, head_sha)
    if comparison is None:
        raise invalid(
            "PullRequest", "base", f"The {head} branch has no history in common with {base}"
        )
    if not comparison.commits:
        raise invalid("PullRequest", "base", f"No commits between {base} and {head}")
    for other in head_repo.pulls_from.get(head, []):
        if (other.repo, other.base_ref, other.state) == (repo, base, "open"):
            label = f"{head_repo.owner.login}:{head}"
            raise invalid("PullRequest", "head", f"A pull request already exists for {label}.")
    return comparison


@route("pulls/create", "POST ~/pulls", WRITE)
async def create_pull(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewPull)
    head_repo, head_ref = _head(call, form.head)
    if head_repo is None:
        raise invalid("PullRequest", "head")
    call.caller.require_permission("contents:read")
    async with head_repo.refs_lock:
        comparison = await _compare_branches(repo, form.base, head_repo, head_ref)
        pull = SimPull(
            id=call.hub.next_id(),
            repo=repo,
            number=len(repo.issues) + 1,
            user=call.user,
            title=form.title,
            body=form.body or None,
            base_ref=form.base,
            head_repo=head_repo,
            head_ref=head_ref,
            comparison=comparison,
            draft=form.draft,
            maintainer_can_modify=form.maintainer_can_modify,
        )
        repo.issues[pull.number] = call.hub.add(pull)
        head_repo.pulls_from.setdefault(head_ref, []).append(pull)
        repo.pulls_into.setdefault(form.base, []).append(pull)
        await lifecycle.publish_head(pull)
        call.events.item("opened", pull)
    return reply(pulls.pull(pull), 201)


@route("pulls/list", "GET ~/pulls", READ)
async def list_pulls(call: ApiCall) -> web.Response:
    repo = call.repo
    # GitHub ignores a `head` filter that lacks the `owner:` prefix.
    if ":" in call.query.get("head", ""):
        head_repo, branch = _head(call, call.query["head"])
        found = head_repo.pulls_from.get(branch, []) if head_repo else []
    else:
        found = [issue for issue in repo.issues.values() if isinstance(issue, SimPull)]
    base = call.query.get("base")
    found = [pull for pull in found if pull.repo is repo and base in (None, pull.base_ref)]
    return call.page(call.ordered(in_state(call, found), "desc"), pulls.simple_pull)


@route("pulls/get", f"GET {PULL}", "pull_requests|contents:read")
async def get_pull(call: ApiCall) -> web.Response:
    pull = call.pull
    comparison, base = pull.comparison, pull.repo.branch(pull.base_ref)
    if call.accepts("diff"):
        return diff_reply(comparison.diff)
    if pull.state != "open" or base is None:
        return reply(pulls.pull(pull))
    if base == comparison.merge_base:
        return reply(pulls.pull(pull, mergeable=True))
    tree = await pull.repo.git.merged_tree(base, comparison.head_sha)
    return reply(pulls.pull(pull, mergeable=tree is not None))


@route("pulls/update", f"PATCH {PULL}", WRITE)
async def update_pull(call: ApiCall) -> web.Response:
    pull, form = call.pull, call.form(PullEdit)
    call.require_author_or(Role.WRITE if form.given("title", "body", "base") else Role.TRIAGE, pull)
    edited = {}
    async with pull.head_repo.refs_lock:
        if form.base not in ("", pull.base_ref):
            await _compare_branches(pull.repo, form.base, pull.head_repo, pull.head_ref)
            edited["base"] = {
                "ref": {"from": pull.base_ref},
                "sha": {"from": pull.comparison.base_sha},
            }
            pull.repo.pulls_into[pull.base_ref].remove(pull)
            pull.repo.pulls_into.setdefault(form.base, []).append(pull)
            pull.base_ref = form.base
            await lifecycle.sync_with_branches(pull)
        apply_edits(pull, form.given("maintainer_can_modify"))
        if edited := edited | apply_edits(pull, form.given("title", "body")):
            call.events.item("edited", pull, changes=edited)
        if form.given("state"):
            await lifecycle.set_state(call.events, pull, form.state)
    return reply(pulls.pull(pull))


@route("pulls/list-files", f"GET {PULL}/files", READ)
async def list_files(call: ApiCall) -> web.Response:
    repo, comparison = call.repo, call.pull.comparison
    files = list(comparison.diff.files.values())[:MAX_FILES]
    return call.page(files, lambda file: repos.changed_file(repo, comparison.head_sha, file))


@route("pulls/list-commits", f"GET {PULL}/commits", READ)
async def list_commits(call: ApiCall) -> web.Response:
    repo, comparison = call.repo, call.pull.comparison
    commits = await repo.git.between(comparison.base_sha, comparison.head_sha)
    return call.page(commits[:MAX_COMMITS], lambda commit: repos.commit(call.hub, repo, commit))


@route("pulls/merge", f"PUT {PULL}/merge", "contents:write", Role.WRITE)
async def merge_pull(call: ApiCall) -> web.Response:
    repo, pull, form = call.repo, call.pull, call.form(PullMerge)
    ref = f"refs/heads/{pull.base_ref}"
    if form.merge_method == "rebase":
        raise ApiError(405, "Rebase merges are not allowed on this repository.")
    async with repo.refs_lock:
        head = pull.comparison.head_sha
        if form.sha not in ("", head):
            raise ApiError(409, "Head branch was modified. Review and try the merge again.")
        ready = pull.state == "open" and not pull.draft
        tree = await repo.git.merged_tree(repo.refs[ref], head) if ready else None
        if tree is None:
            raise ApiError(405, "Pull Request is not mergeable")
        title = form.commit_title or f"Merge pull request #{pull.number} from {pull.head_ref}"
        parents = [repo.refs[ref], *([head] if form.merge_method == "merge" else [])]
        message = f"{title}\n\n{form.commit_message or pull.title}"
        sha = await refs.signed_commit(repo, call.user, tree, parents, message)
        await refs.move(call.events, repo, ref, sha)
        if pull.state == "open":
            lifecycle.close_as_merged(call.events, pull, sha)
    return reply({"sha": sha, "merged": True, "message": "Pull Request successfully merged"})


def _reviewers(call: ApiCall) -> tuple[list[Account], list[Team]]:
    repo, form = call.repo, call.form(Reviewers)
    known = [call.hub.accounts.get(login.lower()) for login in form.reviewers]
    people = [p for p in known if p and (p is call.hub.bot or repo.granted_role(p))]
    teams = [t for slug in form.team_reviewers if (t := repo.owner.teams.get(slug.lower()))]
    if len(people) < len(known) or len(teams) < len(form.team_reviewers):
        raise ApiError(
            422,
            "Reviews may only be requested from collaborators. One or more of the users or teams "
            f"you specified is not a collaborator of the {repo.full_name} repository.",
        )
    call.require_author_or(Role.TRIAGE, call.pull)
    return people, teams


@route("pulls/list-requested-reviewers", f"GET {PULL}/requested_reviewers", READ)
async def list_requested_reviewers(call: ApiCall) -> web.Response:
    data = pulls.simple_pull(call.pull)
    return reply({"users": data["requested_reviewers"], "teams": data["requested_teams"]})


@route("pulls/request-reviewers", f"POST {PULL}/requested_reviewers", WRITE)
async def request_reviewers(call: ApiCall) -> web.Response:
    pull = call.pull
    people, teams = _reviewers(call)
    if pull.user in people:
        raise ApiError(422, "Review cannot be requested from pull request author.")
    for person in people:
        if person not in pull.requested_reviewers:
            pull.requested_reviewers.append(person)
            call.events.item("review_requested", pull, requested_reviewer=accounts.user(person))
    for team in teams:
        if team not in pull.requested_teams:
            pull.requested_teams.append(team)
            call.events.item("review_requested", pull, requested_team=accounts.team(team))
    return reply(pulls.simple_pull(pull), 201)


@route("pulls/remove-requested-reviewers", f"DELETE {PULL}/requested_reviewers", WRITE)
async def remove_requested_reviewers(call: ApiCall) -> web.Response:
    pull = call.pull
    people, teams = _reviewers(call)
    for person in [person for person in pull.requested_reviewers if person in people]:
        pull.requested_reviewers.remove(person)
        call.events.item("review_request_removed", pull, requested_reviewer=accounts.user(person))
    for team in [team for team in pull.requested_teams if team in teams]:
        pull.requested_teams.remove(team)
        call.events.item("review_request_removed", pull, requested_team=accounts.team(team))
    return reply(pulls.simple_pull(pull))
