"""People, organisations and teams, and their access to repositories."""

import re
from typing import Literal

from aiohttp import web

from repocrew.simulator.errors import Json, Refusal, invalid, not_found
from repocrew.simulator.routing import Call, Filled, Form, Routes, no_content, reply
from repocrew.simulator.shapes import accounts, repos
from repocrew.simulator.state import Account, Role, Team

route = Routes()
TEAM = "/orgs/{org}/teams/{team_slug}"
LEGACY_PERMISSIONS = {Role.TRIAGE: Role.READ, Role.MAINTAIN: Role.WRITE}


class Access(Form):
    permission: str = "push"

    @property
    def role(self) -> Role:
        roles = repos.ROLE_NAMES | {"read": Role.READ, "write": Role.WRITE}
        if self.permission not in roles:
            raise invalid("Repository", "permission")
        return roles[self.permission]


class NewTeam(Form):
    name: Filled


class TeamMembership(Form):
    role: Literal["member", "maintainer"] = "member"


class Membership(Form):
    role: Literal["member", "admin"] = "member"


def _known(call: Call) -> Account:
    account = call.hub.accounts.get(call.params["username"].lower())
    if account is None:
        raise not_found()
    return account


def _organization(call: Call) -> Account:
    organization = call.hub.organization(call.params["org"])
    token = call.caller.token
    if not (
        token.installation.account is organization if token else call.user in organization.members
    ):
        raise not_found()
    if call.request.method != "GET" and not organization.is_run_by(call.user):
        raise Refusal(403, "You must be an admin of the organization.")
    return organization


def _team(call: Call) -> Team:
    team = _organization(call).teams.get(call.params["team_slug"].lower())
    if team is None:
        raise not_found()
    return team


@route("users/get-authenticated", "GET /user", audience="people")
async def get_self(call: Call) -> web.Response:
    return reply(accounts.profile(call.user))


@route("users/get-by-username", "GET /users/{username}")
async def get_user(call: Call) -> web.Response:
    return reply(accounts.profile(_known(call)))


def _collaborator(account: Account, role: Role) -> Json:
    rights = {"role_name": role.name.lower(), "permissions": repos.permissions(role)}
    return accounts.user(account) | rights


@route("repos/list-collaborators", "GET ~/collaborators", role=Role.WRITE)
async def list_collaborators(call: Call) -> web.Response:
    repo = call.repo
    people = list(dict.fromkeys([*(repo.owner.members or [repo.owner]), *repo.collaborators]))
    return call.page(people, lambda person: _collaborator(person, repo.role(person)))


@route("repos/get-collaborator-permission-level", "GET ~/collaborators/{username}/permission")
async def get_permission(call: Call) -> web.Response:
    person = _known(call)
    role = Role.NONE if person is call.hub.bot else call.repo.role(person)
    permission = LEGACY_PERMISSIONS.get(role, role).name.lower()
    user = _collaborator(person, role)
    return reply({"permission": permission, "role_name": user["role_name"], "user": user})


@route(
    "repos/add-collaborator", "PUT ~/collaborators/{username}", "administration:write", Role.ADMIN
)
async def add_collaborator(call: Call) -> web.Response:
    call.repo.collaborators[call.hub.account(call.params["username"])] = call.form(Access).role
    return no_content()


@route(
    "repos/remove-collaborator",
    "DELETE ~/collaborators/{username}",
    "administration:write",
    Role.ADMIN,
)
async def remove_collaborator(call: Call) -> web.Response:
    call.repo.collaborators.pop(_known(call), None)
    return no_content()


@route("orgs/set-membership-for-user", "PUT /orgs/{org}/memberships/{username}", "members:write")
async def add_member(call: Call) -> web.Response:
    organization, role = _organization(call), call.form(Membership).role
    person = call.hub.account(call.params["username"])
    organization.members[person] = role
    shape = accounts.organization(organization)
    whose = {"organization": shape, "organization_url": shape["url"], "user": accounts.user(person)}
    return reply(_membership(call, role) | whose)


@route("teams/create", "POST /orgs/{org}/teams", "members:write")
async def create_team(call: Call) -> web.Response:
    organization, name = _organization(call), call.form(NewTeam).name
    slug = re.sub(r"\W+", "-", name.lower()).strip("-")
    if slug in organization.teams:
        raise invalid("Team", "name", "Name must be unique for this org")
    team = organization.teams[slug] = Team(
        id=call.hub.next_id(),
        organization=organization,
        name=name,
        slug=slug,
        members={call.user: "maintainer"},
    )
    return reply(accounts.full_team(team), 201)


def _membership(call: Call, role: str) -> Json:
    return {"state": "active", "role": role, "url": str(call.request.url)}


@route(
    "teams/get-membership-for-user-in-org", f"GET {TEAM}/memberships/{{username}}", "members:read"
)
async def get_team_membership(call: Call) -> web.Response:
    role = _team(call).members.get(_known(call))
    if role is None:
        raise not_found()
    return reply(_membership(call, role))


@route(
    "teams/add-or-update-membership-for-user-in-org",
    f"PUT {TEAM}/memberships/{{username}}",
    "members:write",
)
async def add_team_member(call: Call) -> web.Response:
    team, role = _team(call), call.form(TeamMembership).role
    person = call.hub.account(call.params["username"])
    team.members[person] = role
    team.organization.members.setdefault(person, "member")
    return reply(_membership(call, role))


@route(
    "teams/remove-membership-for-user-in-org",
    f"DELETE {TEAM}/memberships/{{username}}",
    "members:write",
)
async def remove_team_member(call: Call) -> web.Response:
    _team(call).members.pop(_known(call), None)
    return no_content()


@route(
    "teams/add-or-update-repo-permissions-in-org",
    f"PUT {TEAM}/repos/{{owner}}/{{repo}}",
    "administration:write",
)
async def grant_team(call: Call) -> web.Response:
    team = _team(call)
    if call.repo.owner is not team.organization:
        raise invalid("TeamMember", "repository")
    call.repo.teams[team] = call.form(Access).role
    return no_content()
