from repocrew.simulator.errors import Json
from repocrew.simulator.hub import APP_ID, APP_SLUG, Hub
from repocrew.simulator.state import Account, Entity, SimInstallation, Team

USER_LINKS = ["events", "followers", "following", "gists", "organizations", "received_events"]
USER_LINKS += ["repos", "starred", "subscriptions"]


def identity(record: Entity) -> Json:
    return {"id": record.id, "node_id": record.node_id}


def dated(record: Entity) -> Json:
    return identity(record) | {"created_at": record.created_at, "updated_at": record.updated_at}


def links(url: str, names: list[str]) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names}


def user(account: Account) -> Json:
    url = f"{account.site}/api/v3/users/{account.login}"
    return {
        "login": account.login,
        **identity(account),
        "type": account.type,
        "url": url,
        "html_url": f"{account.site}/{account.login}",
        "avatar_url": f"{account.site}/avatars/u/{account.id}",
        "gravatar_id": "",
        "site_admin": False,
        **links(url, USER_LINKS),
    }


def profile(account: Account) -> Json:
    return {
        **user(account),
        **dated(account),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
    }


def organization(account: Account) -> Json:
    url = f"{account.site}/api/v3/orgs/{account.login}"
    return {
        "login": account.login,
        **identity(account),
        "url": url,
        "avatar_url": f"{account.site}/avatars/u/{account.id}",
        "description": None,
        **links(url, ["repos", "events", "hooks", "issues", "members", "public_members"]),
    }


def team(team: Team) -> Json:
    owner = team.organization
    url = f"{owner.site}/api/v3/orgs/{owner.login}/teams/{team.slug}"
    return {
        **identity(team),
        "name": team.name,
        "slug": team.slug,
        "description": None,
        "privacy": "closed",
        "permission": "pull",
        "type": "organization",
        "parent": None,
        "url": url,
        "html_url": f"{owner.site}/orgs/{owner.login}/teams/{team.slug}",
        **links(url, ["members", "repositories"]),
    }


def app(hub: Hub, slug: str = APP_SLUG, app_id: int = APP_ID) -> Json:
    return {
        "id": app_id,
        "node_id": f"App_{app_id}",
        "slug": slug,
        "name": slug,
        "owner": user(hub.app.owner),
        "description": None,
        "external_url": hub.site,
        "html_url": f"{hub.site}/github-apps/{slug}",
        "created_at": hub.bot.created_at,
        "updated_at": hub.bot.created_at,
        "permissions": hub.app.permissions,
        "events": hub.app.events,
    }


def installation(hub: Hub, installation: SimInstallation) -> Json:
    account, api = installation.account, f"{installation.account.site}/api/v3"
    return {
        **dated(installation),
        "account": user(account),
        "app_id": APP_ID,
        "app_slug": APP_SLUG,
        "target_id": account.id,
        "target_type": account.type,
        "repository_selection": "selected",
        "permissions": hub.app.permissions,
        "events": hub.app.events,
        "access_tokens_url": f"{api}/app/installations/{installation.id}/access_tokens",
        "repositories_url": f"{api}/installation/repositories",
        "html_url": f"{account.site}/settings/installations/{installation.id}",
        **dict.fromkeys(["single_file_name", "suspended_by", "suspended_at"]),
    }


def full_team(record: Team) -> Json:
    owner = record.organization
    projects = dict.fromkeys(["has_organization_projects", "has_repository_projects"], False)
    details = profile(owner) | organization(owner) | projects | {"archived_at": None}
    return {
        **team(record),
        **dated(record),
        "members_count": len(record.members),
        "repos_count": 0,
        "organization": {
            k: v
            for k, v in details.items()
            if k not in ("blog", "company", "email", "location", "name")
        },
    }
