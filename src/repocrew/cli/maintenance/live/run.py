"""Runs the probes one after another, and cleans up whatever happens."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from repocrew.cli.maintenance.diagnostic import Diagnostic, DoctorReport, fault, note, ok
from repocrew.cli.maintenance.github_check import APP_PAGE, connect, missing_permissions
from repocrew.cli.maintenance.live.probes import (
    PROBES,
    NotTested,
    Probe,
    ScratchRepository,
    UnexpectedResult,
)
from repocrew.cli.maintenance.live.webhooks import DeliveryWatch
from repocrew.github import GitHub, GitHubError, Installation, NotFound, Refused, RetryPolicy
from repocrew.settings import Settings
from repocrew.web.registration import declared_app
from repocrew.workspace.errors import WorkspaceError

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Apart from a missing permission, these can make GitHub refuse a probe.
_OTHER_CAUSES = {
    "branch": "the repository's rulesets",
    "commit": "the repository's rulesets",
    "issue": "that the repository has issues switched on",
}


async def run_live(settings: Settings, full_name: str, report: DoctorReport) -> None:
    async with connect(settings, RetryPolicy(tries=4, timeout=15)) as github:
        try:
            await _run(settings, github, full_name, report)
        except GitHubError as error:
            report.add("live", fault(error))


async def _run(settings: Settings, github: GitHub, full_name: str, report: DoctorReport) -> None:
    app = await github.identity()
    if (installation := await github.installation_for(full_name)) is None:
        cause = f"The App is not installed on {full_name}"
        report.add("access", fault(cause, f"the name, and {app.html_url}/installations/new"))
        return
    report.add("access", _check_permissions(installation, app.permissions))
    if (repository := await github.find_repository(full_name)) is None:
        to_check = "the permission metadata: read, and that the installation is not suspended"
        report.add("access", fault(f"GitHub gives the App no access to {full_name}", to_check))
        return
    watch = None
    try:
        watch = await DeliveryWatch.begin(settings, github, repository.id)
    except GitHubError as error:
        report.add("webhooks", fault(error, "that the App's webhook is active"))
    scratch = ScratchRepository(github, repository, app.bot_login)
    probes = [each for each in PROBES if each.name != "teams" or installation.is_organization]
    with _deferred_signals() as stop:
        try:
            passed = await _probe_all(scratch, probes, stop, report)
        finally:
            await _clean_up(scratch, report)
        events = {each.event for each in probes if each.name in passed} & {*app.events}
        if watch and events:
            for diagnostic in await watch.check(events, stop):
                report.add("webhooks", diagnostic)
        if stop.is_set():
            report.add("live", fault("The run was interrupted"))


def _check_permissions(installation: Installation, requested: dict[str, str]) -> Diagnostic:
    needed = declared_app()["default_permissions"]
    granted = installation.permissions
    if not installation.is_organization and "members" in requested:
        del needed["members"]  # GitHub grants it only in organisations.
    if missing := missing_permissions(needed, granted):
        to_check = f"{APP_PAGE}, and that {installation.owner} has accepted the change"
        return fault(f"The installation lacks {missing}", to_check)
    return ok("The installation has every permission that repocrew asks for.")


async def _probe_all(
    scratch: ScratchRepository, probes: list[Probe], stop: asyncio.Event, report: DoctorReport
) -> set[str]:
    passed: set[str] = set()
    for probe in probes:
        if stop.is_set():
            break
        if probe.after and probe.after not in passed:
            result = note(f"Not tested, since it needs `{probe.after}` to pass.")
        else:
            result = await _probe(scratch, probe)
        if result.level == "ok":
            passed.add(probe.name)
        report.add(probe.name, result)
    return passed


async def _probe(scratch: ScratchRepository, probe: Probe) -> Diagnostic:
    try:
        return ok(await probe.run(scratch))
    except NotTested as reason:
        return note(f"Not tested, since {reason}.")
    except (Refused, NotFound) as error:
        # GraphQL refuses with 200, and a 422 or 410 is never about a permission.
        causes = [f"the permission {probe.permission}"] if error.status in (200, 403, 404) else []
        causes += filter(None, [_OTHER_CAUSES.get(probe.name)])
        return fault(error, ", and ".join(causes))
    except (GitHubError, UnexpectedResult, WorkspaceError) as error:
        return fault(error)
    except OSError as error:
        return fault(error, "that git is installed")


async def _clean_up(scratch: ScratchRepository, report: DoctorReport) -> None:
    failures = []
    for what, undo in reversed(scratch.cleanups):
        try:
            await undo()
        except GitHubError as error:
            failures.append(fault(f"Please close or delete {what} by hand. {error}"))
    # Nothing is printed before all is undone, since the terminal may be gone.
    for diagnostic in failures or [ok("Everything that was opened is closed or deleted.")]:
        report.add("clean-up", diagnostic)


@contextmanager
def _deferred_signals() -> Iterator[asyncio.Event]:
    """Lets the current probe finish on Ctrl-C, so that the clean-up knows what it wrote."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for each in _SIGNALS:
        loop.add_signal_handler(each, stop.set)
    try:
        yield stop
    finally:
        for each in _SIGNALS:
            loop.remove_signal_handler(each)
