"""Making, changing and describing repositories, and their branches and labels."""

from collections import Counter
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from repocrew.simulator import installations, refs
from repocrew.simulator.errors import ApiError, Json, invalid, not_found
from repocrew.simulator.events import apply_edits
from repocrew.simulator.git import GitEntry
from repocrew.simulator.routing import ApiCall, Form, Routes, no_content, reply
from repocrew.simulator.serializers import accounts, issues, repos
from repocrew.simulator.state import Account, Role, SimRepo

route = Routes()
ADMINISTER = "administration:write"
LANGUAGES = {
    ".c": "C",
    ".cpp": "C++",
    ".cs": "C#",
    ".css": "CSS",
    ".go": "Go",
    ".html": "HTML",
    ".java": "Java",
    ".js": "JavaScript",
    ".php": "PHP",
    ".py": "Python",
    ".rb": "Ruby",
    ".rs": "Rust",
    ".sh": "Shell",
    ".ts": "TypeScript",
    ".tsx": "TypeScript",
}


class NewRepo(Form):
    name: str
    description: str | None = None
    private: bool = False
    visibility: str = "public"
    auto_init: bool = False


class RepoEdit(Form):
    name: str = ""
    description: str | None = None
    private: bool = False
    default_branch: str = ""


class Fork(Form):
    name: str = ""


class Transfer(Form):
    new_owner: str
    new_name: str = ""


class Protection(Form):
    enforce_admins: bool | None = None


class NewLabel(Form):
    name: Annotated[str, Field(min_length=1, max_length=50)]
    color: Annotated[str, Field(pattern="^[0-9a-fA-F]{6}$")] = "ededed"
    description: str = ""


async def _create(call: ApiCall, owner: Account) -> web.Response:
    form = call.form(NewRepo)
    repo = await call.hub.create_repo(owner, form.name)
    repo.description, repo.private = form.description, form.private or form.visibility != "public"
    if not owner.is_administered_by(call.user):
        repo.collaborators[call.user] = Role.ADMIN
    installations.install(call.events, repo)
    if form.auto_init:
        readme = await repo.git.write_blob(f"# {repo.name}\n".encode())
        tree = await repo.git.write_tree(None, [GitEntry("README.md", "100644", "blob", readme)])
        sha = await refs.signed_commit(repo, call.user, tree, [], "Initial commit")
        async with repo.refs_lock:
            await refs.move(call.events, repo, "refs/heads/main", sha)
    return reply(repos.full_repository(repo), 201)


@route("repos/create-for-authenticated-user", "POST /user/repos", audience="people")
async def create_own(call: ApiCall) -> web.Response:
    return await _create(call, call.user)


@route("repos/create-in-org", "POST /orgs/{org}/repos", ADMINISTER)
async def create_in_organization(call: ApiCall) -> web.Response:
    organization = call.hub.organization(call.params["org"], founder=call.user)
    if call.user not in organization.members:
        raise ApiError(403, "You need admin access to the organization to add a repository to it.")
    return await _create(call, organization)


@route("repos/create-fork", "POST ~/forks", ADMINISTER)
async def fork(call: ApiCall) -> web.Response:
    parent = call.repo
    if call.user is parent.owner:
        raise invalid("Fork", "owner", "A single account cannot own both a parent and its fork.")
    if call.user not in parent.forks:
        name = call.form(Fork).name or parent.name
        if f"{call.user.login}/{name}".lower() in call.hub.repos:
            name += f"-{parent.id}"
        parent.forks[call.user] = await call.hub.create_repo(call.user, name, parent)
    return reply(repos.full_repository(parent.forks[call.user]), 202)


@route("repos/get", "GET ~")
@route("repos/get", "GET /repositories/{repository_id}")
async def get_repository(call: ApiCall) -> web.Response:
    rights = {"permissions": repos.permissions(call.repo.role(call.caller.account))}
    return reply(repos.full_repository(call.repo) | ({} if call.caller.token else rights))


@route("repos/update", "PATCH ~", ADMINISTER, Role.ADMIN)
async def update_repository(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(RepoEdit)
    if form.default_branch not in ("", repo.default_branch):
        if not repo.branch(form.default_branch):
            raise invalid("Repository", "default_branch")
        await repo.git.run("symbolic-ref", "HEAD", f"refs/heads/{form.default_branch}")
    if form.name not in ("", repo.name):
        renamed = {"repository": {"name": {"from": repo.name}}}
        call.hub.name_repo(repo, repo.owner, form.name)
        call.events.send("repository", repo, action="renamed", changes=renamed)
    edits = form.given("description") | {
        "default_branch": form.default_branch or repo.default_branch
    }
    if edited := apply_edits(repo, edits):
        call.events.send("repository", repo, action="edited", changes=edited)
    if apply_edits(repo, form.given("private")):
        call.events.send("repository", repo, action="privatized" if repo.private else "publicized")
    repo.touch()
    return reply(repos.full_repository(repo))


@route("repos/transfer", "POST ~/transfer", ADMINISTER, Role.ADMIN)
async def transfer(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(Transfer)
    former, installation = repo.owner, repo.installation
    call.hub.name_repo(repo, call.hub.account(form.new_owner), form.new_name or repo.name)
    repo.teams.clear()
    if former.type == "User":
        repo.collaborators[former] = Role.WRITE
        origin = {"user": accounts.user(former)}
    else:
        origin = {"organization": accounts.organization(former)}
    if installation:
        installations.remove_repo(call.events, installation, repo)
        installations.install(call.events, repo)
    call.events.send("repository", repo, action="transferred", changes={"owner": {"from": origin}})
    return reply(repos.repository(repo), 202)


@route("repos/list-languages", "GET ~/languages")
async def list_languages(call: ApiCall) -> web.Response:
    sizes: Counter[str] = Counter()
    head = await call.repo.resolve("HEAD")
    for entry in await call.repo.git.entries(head, recursive=True) if head else []:
        if entry.size and (language := LANGUAGES.get(PurePosixPath(entry.path).suffix)):
            sizes[language] += entry.size
    return reply(dict(sizes.most_common()))


@route("issues/list-labels-for-repo", "GET ~/labels", "issues|pull_requests:read")
async def list_labels(call: ApiCall) -> web.Response:
    return call.page(list(call.repo.labels.values()), lambda label: issues.label(call.repo, label))


@route("issues/create-label", "POST ~/labels", "issues|pull_requests:write", Role.WRITE)
async def create_label(call: ApiCall) -> web.Response:
    form = call.form(NewLabel)
    if form.name.lower() in call.repo.labels:
        error = {"resource": "Label", "code": "already_exists", "field": "name"}
        raise ApiError(422, "Validation Failed", [error])
    label = call.hub.label(call.repo, form.name)
    label.color, label.description = form.color, form.description
    return reply(issues.label(call.repo, label), 201)


def _branch(repo: SimRepo, name: str) -> Json:
    if (sha := repo.branch(name)) is None:
        raise ApiError(404, "Branch not found")
    return {
        "name": name,
        "commit": {"sha": sha, "url": f"{repo.url}/commits/{sha}"},
        "protected": repo.is_protected(name),
        "protection": {"enabled": name in repo.protected},
        "protection_url": f"{repo.url}/branches/{quote(name)}/protection",
    }


@route("repos/list-branches", "GET ~/branches", "contents:read")
async def list_branches(call: ApiCall) -> web.Response:
    repo = call.repo
    names = [ref.removeprefix("refs/heads/") for ref in repo.refs if ref.startswith("refs/heads/")]
    if "protected" in call.query:
        names = [n for n in names if repo.is_protected(n) == (call.query["protected"] == "true")]
    return call.page(sorted(names), lambda name: _branch(repo, name))


@route("repos/get-branch", "GET ~/branches/{branch}", "contents:read")
async def get_branch(call: ApiCall) -> web.Response:
    repo, name = call.repo, call.params["branch"]
    branch = _branch(repo, name)
    commit = repos.commit(call.hub, repo, await repo.git.commit(branch["commit"]["sha"]))
    links = {"self": str(call.request.url), "html": f"{repo.html_url}/tree/{quote(name)}"}
    return reply(branch | {"commit": commit, "_links": links})


@route(
    "repos/update-branch-protection", "PUT ~/branches/{branch}/protection", ADMINISTER, Role.ADMIN
)
async def protect(call: ApiCall) -> web.Response:
    url = _branch(call.repo, call.params["branch"])["protection_url"]
    call.repo.protected[call.params["branch"]] = bool(call.form(Protection).enforce_admins)
    return reply({"url": url})


@route(
    "repos/delete-branch-protection",
    "DELETE ~/branches/{branch}/protection",
    ADMINISTER,
    Role.ADMIN,
)
async def unprotect(call: ApiCall) -> web.Response:
    if call.repo.protected.pop(call.params["branch"], None) is None:
        raise not_found()
    return no_content()
