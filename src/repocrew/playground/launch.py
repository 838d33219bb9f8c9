"""Puts a change on the simulated GitHub and starts an agent on it, for `try` and `eval`."""

from dataclasses import dataclass
from typing import Any

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.toolset import COMMITTING
from repocrew.catalog import Member
from repocrew.catalog.connectors import environment_connector
from repocrew.github.snapshots import item_of
from repocrew.llm.connector import Connector
from repocrew.playground import PlaygroundError
from repocrew.playground.environment import (
    MODEL_AND_SANDBOX_SETTINGS,
    Playground,
    user_settings,
)
from repocrew.playground.snapshot import CHANGES_BRANCH, Snapshot
from repocrew.playground.unattended import simulate_event
from repocrew.sessions.permission import Requester
from repocrew.sessions.start import StartRequest, start
from repocrew.settings import Settings
from repocrew.simulator import people
from repocrew.simulator.git import GitFailed, GitRunner
from repocrew.store import repositories
from repocrew.store.database import now
from repocrew.store.models import Origin, Standing
from repocrew.triggers.events import Event, Item, Repository
from repocrew.triggers.matching import Trigger

# The settings that bound one session hold here as they would on the server.
SESSION_SETTINGS = MODEL_AND_SANDBOX_SETTINGS | {
    "allow_private_networks",
    "command_timeout_minutes",
    "max_cost_cents",
    "max_session_minutes",
    "max_turns",
    "min_approval",
    "protected_paths",
    "token_budget_per_session",
}
NO_CONNECTOR = (
    "No model is configured. Set OPENAI_BASE_URL, REPOCREW_MODEL and, if the endpoint needs one, "
    "OPENAI_API_KEY, in the environment or in .env. `repocrew demo` works without."
)
MAX_TITLE = 200
MAX_BODY = 60_000


@dataclass(frozen=True)
class Scenario:
    """A pull request to open, or an issue if the snapshot holds no changes."""

    snapshot: Snapshot
    title: str
    body: str
    by_outsider: bool = False
    # If this is set there is no item. For a failed build, `body` is its log.
    unattended_trigger: Trigger | None = None


@dataclass(frozen=True)
class LaunchedSession:
    session_id: int
    repository: people.Repository
    number: int | None


def session_settings() -> Settings:
    return user_settings(SESSION_SETTINGS)


def require_connector(settings: Settings) -> Connector:
    if connector := environment_connector(settings):
        return connector
    raise PlaygroundError(NO_CONNECTOR)


async def launch(
    playground: Playground, agent: AgentDefinition, scenario: Scenario, name: str, task: str = ""
) -> LaunchedSession:
    """Starts the agent in a new repository called `name`, whatever its triggers say."""
    services, person = playground.engine.services, playground.maintainer.login
    simulated = await playground.maintainer.create_repo(name, private=True)
    number, details = await _set_up(simulated, scenario)
    playground.printer.skip_to_now()
    [installation] = await services.github.installations()
    repository = Repository(
        id=simulated.id,
        full_name=simulated.full_name,
        installation_id=installation.id,
        default_branch="main",
        private=True,
    )
    await services.db.write(repositories.remember, repository)
    repo = services.repo(repository)
    items = repo.pulls if scenario.snapshot.changes_commit else repo.issues
    item = item_of(await items.get(number)) if number else None
    trigger = _usual_trigger(agent, item) if item and not task else "api"
    origin = Origin(
        event=Event(**details, actor=person, at=now(), repository=repository, item=item),
        trigger=scenario.unattended_trigger or trigger,
        standing=Standing(person=person, outsider_item=scenario.by_outsider or item is None),
        task=task,
        commit=scenario.snapshot.default_commit,
    )
    member, requester = Member(agent, agent.handle, "file"), Requester(person, "admin", "api")
    request, policy = StartRequest(member, origin, requester), services.settings.policy
    session_id = await services.db.write(
        start, playground.engine.lifecycle, request, policy, trial=True
    )
    return LaunchedSession(session_id, simulated, number)


async def _set_up(repo: people.Repository, scenario: Scenario) -> tuple[int | None, dict[str, Any]]:
    """Returns the item's number, and the event's own fields."""
    copy, title, body = scenario.snapshot, scenario.title[:MAX_TITLE], scenario.body[:MAX_BODY]
    branches = {"main": copy.default_commit, CHANGES_BRANCH: copy.changes_commit}
    refs = [f"{sha}:refs/heads/{name}" for name, sha in branches.items() if sha]
    try:
        await GitRunner().run(
            copy.repository, "push", "--quiet", repo.clone_url, *refs, env=repo.git_env
        )
        if scenario.unattended_trigger:
            return None, await simulate_event(repo, scenario.unattended_trigger, body)
        if copy.changes_commit is None:
            item = await repo.open_issue(title, body)
        else:
            item = await repo.open_pull(CHANGES_BRANCH, title, body)
        return item["number"], {"kind": "manual"}
    except (GitFailed, people.Refused) as error:
        raise PlaygroundError(f"The simulated GitHub refused the change: {error}") from None


def _usual_trigger(agent: AgentDefinition, item: Item) -> Trigger:
    if item.is_pull:
        return "pull_request"
    return "issue_assigned" if agent.granted_tools & COMMITTING else "issue_opened"
