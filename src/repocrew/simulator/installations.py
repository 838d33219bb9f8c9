"""Where the App is installed: one installation for each owner."""

from repocrew.simulator.events import Events
from repocrew.simulator.serializers.repos import brief
from repocrew.simulator.state import SimInstallation, SimRepo


def install(events: Events, repo: SimRepo) -> None:
    if installation := repo.owner.installation:
        installation.repos[repo.id] = repo
        _announce(events, installation, "added", repo)
        return
    installation = SimInstallation(
        id=events.hub.next_id(), account=repo.owner, repos={repo.id: repo}
    )
    repo.owner.installation = events.hub.add(installation)
    events.installation("installation", installation, action="created", repositories=[brief(repo)])


def remove_repo(events: Events, installation: SimInstallation, repo: SimRepo) -> None:
    del installation.repos[repo.id]
    _announce(events, installation, "removed", repo)


def uninstall(events: Events, installation: SimInstallation) -> None:
    installation.account.installation = None
    del events.hub.records[installation.id]
    repositories = [brief(repo) for repo in installation.repos.values()]
    events.installation("installation", installation, action="deleted", repositories=repositories)


def _announce(events: Events, installation: SimInstallation, action: str, repo: SimRepo) -> None:
    events.installation(
        "installation_repositories",
        installation,
        action=action,
        repository_selection="selected",
        requester=None,
        repositories_added=[brief(repo)] if action == "added" else [],
        repositories_removed=[brief(repo)] if action == "removed" else [],
    )
