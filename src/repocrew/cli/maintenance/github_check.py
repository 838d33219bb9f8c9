"""Whether GitHub knows the App, and lets it do what repocrew does."""

from collections.abc import AsyncIterator, Iterator, Mapping

from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, note, ok
from repocrew.github import GitHub, GitHubError, Identity, Installation
from repocrew.github.pacing import RetryPolicy
from repocrew.settings import Settings
from repocrew.web.registration import manifest

_LEVELS = (None, "read", "write", "admin")
_APP_PAGE = '"Permissions & events" in the App\'s settings on GitHub'
# What is lost without each permission that repocrew can work without.
OPTIONAL_PERMISSIONS = {
    "members": "teams in `allowed_callers` admit nobody",
    "merge_queues": "a merge queue that requires an agent's check waits in vain",
    "statuses": "agents do not see commit statuses",
}
_OPTIONAL_EVENTS = {"check_suite", "merge_group"}


async def check_github(settings: Settings) -> AsyncIterator[Diagnostic]:
    credentials = settings.credentials()
    key = "GITHUB_PRIVATE_KEY" if settings.github_private_key else "GITHUB_PRIVATE_KEY_PATH"
    url, retry_policy = settings.github_api_url, RetryPolicy(tries=1, timeout=10)
    try:
        async with GitHub(
            url, credentials.app_id, credentials.private_key, retry_policy=retry_policy
        ) as gh:
            app, installations = await gh.identity(), await gh.installations()
    except GitHubError as error:
        yield fault(error, f"GITHUB_APP_ID and {key}" if error.status == 401 else "GITHUB_API_URL")
        return
    yield ok(f"Signed in as the App {app.slug}.")

    declared = manifest("", "")
    needed = dict(declared["default_permissions"])
    for name, loss in OPTIONAL_PERMISSIONS.items():
        if needed.pop(name, None) and name not in app.permissions:
            yield note(f"Without the `{name}` permission, {loss}.")
    events = [each for each in declared["default_events"] if each not in _OPTIONAL_EVENTS]
    if lacking := _lacking(needed, app.permissions):
        yield fault(f"The App lacks these permissions: {lacking}", _APP_PAGE)
    if unheard := [each for each in events if each not in app.events]:
        yield fault(f"The App is not sent these events: {', '.join(unheard)}", _APP_PAGE)

    for diagnostic in _check_installations(settings, app, installations, {} if lacking else needed):
        yield diagnostic


def _check_installations(
    settings: Settings, app: Identity, installations: list[Installation], needed: Mapping[str, str]
) -> Iterator[Diagnostic]:
    if not installations:
        yield note(f"It is installed nowhere yet: {app.html_url}/installations/new")
    for each in installations:
        if not settings.admits(each.owner):
            yield note(
                f"It is installed at {each.owner}, which REPOCREW_ALLOWED_OWNERS leaves out."
            )
        elif each.suspended_at:
            yield note(f"{each.owner} has suspended it.")
        elif unaccepted := _lacking(needed, each.permissions):
            yield fault(
                f"{each.owner} has not accepted {unaccepted}", "the installation's settings"
            )
        else:
            yield ok(f"It is installed at {each.owner}.")


def _lacking(needed: Mapping[str, str], held: Mapping[str, str]) -> str:
    return ", ".join(
        f"{name}: {level}"
        for name, level in needed.items()
        if held.get(name) not in _LEVELS[_LEVELS.index(level) :]
    )
