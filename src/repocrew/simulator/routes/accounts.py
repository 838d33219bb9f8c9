"""People, organisations and teams, and their access to repositories."""

import re
from typing import Literal

from aiohttp import web

from repocrew.simulator.errors import ApiError, Json, invalid, not_found
from repocrew.simulator.routing import ApiCall, Form, NonBlank, Routes, no_content, reply
from repocrew.simulator.serializers import accounts, repos
from repocrew.simulator.state import Account, Role, Team

route = Routes()
TEAM = "/orgs/{org}/teams/{team_slug}"
LEGACY_PERMISSIONS = {Role.TRIAGE: Role.READ, Role.MAINTAIN: Role.WRITE}


class PermissionGrant(Form):
    permission: str = "push"

    @property
    def role(self) -> Role:
        roles = repos.ROLE_NAMES | {"read": Role.READ, "write": Role.WRITE}
        if self.permission not in roles:
            raise invalid("Repository", "permission")
        return roles[self.permission]


class NewTeam(Form):
    name: NonBlank


class TeamMembership(Form):
    role: Literal["member", "maintainer"] = "member"


class OrganizationMembership(Form):
    role: Literal["member", "admin"] = "member"


def _named_account(call: ApiCall) -> Account:
    account = call.hub.accounts.get(call.params["username"].lower())
    if account is None:
        raise not_found()
    return account


def _organization(call: ApiCall) -> Account:
    organization = call.hub.organization(call.params["org"])
    token, members = call.caller.token, organization.members
    is_visible = token.installation.account is organization if token else call.user in members
    if not is_visible:
        raise not_found()
    if call.request.method != "GET" and not organization.is_administered_by(call.user):
        raise ApiError(403, "You must be an admin of the organization.")
    return organization


def _team(call: ApiCall) -> Team:
    team = _organization(call).teams.get(call.params["team_slug"].lower())
    if team is None:
        raise not_found()
    return team


@route("users/get-authenticated", "GET /user", audience="people")
async def get_self(call: ApiCall) -> web.Response:
    return reply(accounts.profile(call.user))


@route("users/get-by-username", "GET /users/{username}")
async def get_user(call: ApiCall) -> web.Response:
    return reply(accounts.profile(_named_account(call)))


def _collaborator(account: Account, role: Role) -> Json:
    rights = {"role_name": role.name.lower(), "permissions": repos.permissions(role)}
    return accounts.user(account) | rights


@route("repos/list-collaborators", "GET ~/collaborators", role=Role.WRITE)
async def list_collaborators(call: ApiCall) -> web.Response:
    repo = call.repo
    people = list(dict.fromkeys([*(repo.owner.members or [repo.owner]), *repo.collaborators]))
    return call.page(people, lambda person: _collaborator(person, repo.role(person)))


@route("repos/get-collaborator-permission-level", "GET ~/collaborators/{username}/permission")
async def get_permission(call: ApiCall) -> web.Response:
    person = _named_account(call)
    role = Role.NONE if person is call.hub.bot else call.repo.role(person)
    permission = LEGACY_PERMISSIONS.get(role, role).name.lower()
    user = _collaborator(person, role)
    return reply({"permission": permission, "role_name": user["role_name"], "user": user})


@route(
    "repos/add-collaborator", "PUT ~/collaborators/{username}", "administration:write", Role.ADMIN
)
async def add_collaborator(call: ApiCall) -> web.Response:
    role = call.form(PermissionGrant).role
    call.repo.collaborators[call.hub.account(call.params["username"])] = role
    return no_content()


@route(
    "repos/remove-collaborator",
    "DELETE ~/collaborators/{username}",
    "administration:write",
    Role.ADMIN,
)
async def remove_collaborator(call: ApiCall) -> web.Response:
    call.repo.collaborators.pop(_named_account(call), None)
    return no_content()


@route("orgs/set-membership-for-user", "PUT /orgs/{org}/memberships/{username}", "members:write")
async def add_member(call: ApiCall) -> web.Response:
    organization, role = _organization(call), call.form(OrganizationMembership).role
    person = call.hub.account(call.params["username"])
    organization.members[person] = role
    data = accounts.organization(organization)
    links = {"organization": data, "organization_url": data["url"], "user": accounts.user(person)}
    return reply(_membership(call, role) | links)


@route("teams/create", "POST /orgs/{org}/teams", "members:write")
async def create_team(call: ApiCall) -> web.Response:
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


def _membership(call: ApiCall, role: str) -> Json:
    return {"state": "active", "role": role, "url": str(call.request.url)}


@route(
    "teams/get-membership-for-user-in-org", f"GET {TEAM}/memberships/{{username}}", "members:read"
)
async def get_team_membership(call: ApiCall) -> web.Response:
    role = _team(call).members.get(_named_account(call))
    if role is None:
        raise not_found()
    return reply(_membership(call, role))


@route(
    "teams/add-or-update-membership-for-user-in-org",
    f"PUT {TEAM}/memberships/{{username}}",
    "members:write",
)
async def add_team_member(call: ApiCall) -> web.Response:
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
async def remove_team_member(call: ApiCall) -> web.Response:
    _team(call).members.pop(_named_account(call), None)
    return no_content()


@route(
    "teams/add-or-update-repo-permissions-in-org",
    f"PUT {TEAM}/repos/{{owner}}/{{repo}}",
    "administration:write",
)
async def grant_team(call: ApiCall) -> web.Response:
    team = _team(call)
    if call.repo.owner is not team.organization:
        raise invalid("TeamMember", "repository")
    call.repo.teams[team] = call.form(PermissionGrant).role
    return no_content()
