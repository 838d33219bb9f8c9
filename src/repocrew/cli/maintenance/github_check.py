"""Checks that GitHub knows the App, and that it is registered as `app.yml` says."""

from collections.abc import AsyncIterator, Iterator, Mapping

from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, note, ok
from repocrew.github import GitHub, GitHubError, Identity, Installation, RetryPolicy
from repocrew.settings import Settings
from repocrew.web.registration import UNREACHABLE_WEBHOOK, declared_app

APP_PAGE = '"Permissions & events" in the App\'s settings on GitHub'
_LEVELS = (None, "read", "write", "admin")
# What is lost without each permission or event that repocrew can work without.
_OPTIONAL_PERMISSIONS = {
    "members": "teams in `allowed_callers` admit nobody",
    "merge_queues": "a merge queue that requires an agent's check waits in vain",
    "statuses": "agents do not see commit statuses",
}
_OPTIONAL_EVENTS = {
    "check_suite": '"Re-run all checks" may do nothing',
    "merge_group": _OPTIONAL_PERMISSIONS["merge_queues"],
    "release": "`release_published` never fires",
}


def connect(settings: Settings, retry_policy: RetryPolicy) -> GitHub:
    """Returns a client without a write limit, which would only skip or delay a test."""
    app = settings.credentials()
    url = settings.github_api_url
    return GitHub(url, app.app_id, app.private_key, writes_per_minute=0, retry_policy=retry_policy)


async def check_github(settings: Settings) -> AsyncIterator[Diagnostic]:
    key = "GITHUB_PRIVATE_KEY" if settings.github_private_key else "GITHUB_PRIVATE_KEY_PATH"
    try:
        async with connect(settings, RetryPolicy(tries=1, timeout=10)) as github:
            app, installations = await github.identity(), await github.installations()
            webhook_url = await github.webhook_url()
    except GitHubError as error:
        yield fault(error, f"GITHUB_APP_ID and {key}" if error.status == 401 else "GITHUB_API_URL")
        return
    yield ok(f"Signed in as the App {app.slug}.")
    for diagnostic in (
        *_check_registration(app),
        *_check_webhook(settings, webhook_url),
        *_check_installations(settings, app, installations),
        *_check_visibility(settings, app, installations),
    ):
        yield diagnostic


def missing_permissions(needed: Mapping[str, str], held: Mapping[str, str]) -> str:
    """Lists the permissions that are not held at the needed level or a higher one."""
    return ", ".join(
        f"{name}: {level}"
        for name, level in needed.items()
        if held.get(name) not in _LEVELS[_LEVELS.index(level) :]
    )


def _required_permissions() -> dict[str, str]:
    declared = declared_app()["default_permissions"]
    return {name: level for name, level in declared.items() if name not in _OPTIONAL_PERMISSIONS}


def _check_registration(app: Identity) -> Iterator[Diagnostic]:
    for name, loss in _OPTIONAL_PERMISSIONS.items():
        if name not in app.permissions:
            yield note(f"Without the `{name}` permission, {loss}.")
    if missing := missing_permissions(_required_permissions(), app.permissions):
        yield fault(f"The App lacks these permissions: {missing}", APP_PAGE)
    unsubscribed = [each for each in declared_app()["default_events"] if each not in app.events]
    if required := [each for each in unsubscribed if each not in _OPTIONAL_EVENTS]:
        yield fault(f"The App is not sent these events: {', '.join(required)}", APP_PAGE)
    for name, loss in _OPTIONAL_EVENTS.items():
        if name in unsubscribed:
            yield note(f"Without the `{name}` event, {loss}. Add it under {APP_PAGE}.")


def _check_webhook(settings: Settings, url: str) -> Iterator[Diagnostic]:
    """The URL itself is not shown, since a relay's address is a secret."""
    if not url:
        yield note("The App's webhook seems to be switched off. Even `serve --poll` needs it on.")
    elif settings.poll:
        return
    elif url == UNREACHABLE_WEBHOOK:
        yield note("The App's webhook URL leads nowhere, so start the server with `serve --poll`.")
    elif settings.public_url and url.partition("?")[0] != f"{settings.public_url}/webhook":
        yield note(f"The App's webhook URL is not {settings.public_url}/webhook.")


def _check_installations(
    settings: Settings, app: Identity, installations: list[Installation]
) -> Iterator[Diagnostic]:
    # An owner cannot accept a permission that the App does not ask for.
    required = _required_permissions()
    needed = {} if missing_permissions(required, app.permissions) else required
    if not installations:
        yield note(f"It is installed nowhere yet: {app.html_url}/installations/new")
    for each in installations:
        if not settings.admits(each.owner):
            yield note(
                f"It is installed at {each.owner}, which REPOCREW_ALLOWED_OWNERS leaves out."
            )
        elif each.suspended_at:
            yield note(f"{each.owner} has suspended it.")
        elif unaccepted := missing_permissions(needed, each.permissions):
            yield fault(
                f"{each.owner} has not accepted {unaccepted}", "the installation's settings"
            )
        else:
            yield ok(f"It is installed at {each.owner}.")


def _check_visibility(
    settings: Settings, app: Identity, installations: list[Installation]
) -> Iterator[Diagnostic]:
    """GitHub does not say whether an App is public, but only a public one has other owners."""
    if not app.owner or settings.allowed_owners is not None:
        return
    if any(each.owner.lower() != app.owner.lower() for each in installations):
        yield note(
            f"Accounts other than {app.owner} can install the App and use your model. "
            "Set REPOCREW_ALLOWED_OWNERS to keep strangers out."
        )
    elif settings.github_client_id:
        yield note(
            f"While the App is private, nobody outside {app.owner} can sign in to the dashboard. "
            f"To change that, set REPOCREW_ALLOWED_OWNERS={app.owner} and make the App public."
        )
