"""`repocrew try`."""

import asyncio
from pathlib import Path

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.toolset import COMMITTING
from repocrew.agents.working_copy import load_agents
from repocrew.catalog.connectors import environment_connector
from repocrew.github.snapshots import item_of
from repocrew.playground import PlaygroundError, snapshot
from repocrew.playground.screen import AGENT, BAD, GOOD, QUIET, Screen
from repocrew.playground.snapshot import CHANGES_BRANCH, Snapshot
from repocrew.playground.stage import BASICS, Stage, borrowed_settings, open_stage
from repocrew.sessions.receipt import headline
from repocrew.simulator import people
from repocrew.simulator.git import Git
from repocrew.store import approvals, repositories, sessions, tables
from repocrew.store.approvals import Approval
from repocrew.store.database import now
from repocrew.store.models import Origin, Session, Standing
from repocrew.text.incoming import visible_code
from repocrew.triggers.events import Event, Item, Repository
from repocrew.triggers.matching import Trigger, names_of

# The settings that bound one session hold here as they would on the server.
SETTINGS = BASICS | {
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
NO_TASK = "Show what you do in this repository. No particular task was given."
MAX_BODY = 60_000


async def run_trial(folder: Path, handle: str, base: str | None, prompt: str) -> bool:
    """False unless the session succeeded."""
    screen, settings = Screen(), borrowed_settings(SETTINGS)
    if len(prompt) > MAX_BODY:
        raise PlaygroundError(f"--prompt takes {MAX_BODY:,} characters at most.")
    root = await asyncio.to_thread(snapshot.root_of, Path())
    agent, sources = await asyncio.to_thread(_find_agent, root, handle)
    if environment_connector(settings) is None:
        raise PlaygroundError(NO_CONNECTOR)
    copy = await asyncio.to_thread(snapshot.take, root, base, sources, folder / "copy")
    subject = f"your changes since {copy.base}, as a pull request"
    if copy.changes_commit is None:
        subject = f"an issue, as nothing has changed since {copy.base}"
    screen.say(f"Trying {agent.handle} on {subject}. GitHub is simulated: nothing is posted.")
    # No delivery reaches the app, so no other agent starts.
    async with open_stage(folder, settings, screen) as stage:
        if "run_command" in agent.granted_tools:
            stage.warn_if_commands_are_off()
        origin = await _set_scene(stage, agent, copy, prompt)
        stage.onlooker.overlook()
        stage.onlooker.shows_requests = False
        session = await _play(stage, agent, origin)
    _sum_up(screen, session)
    return session.conclusion == "success"


def _find_agent(root: Path, handle: str) -> tuple[AgentDefinition, frozenset[str]]:
    """The agent, and the files that the working copy's agents were read from."""
    own = load_agents(root)
    found = [*own.agents, *load_agents(root, shared=True).agents]
    for file in found:
        if handle.lstrip("@/").lower() in names_of(file.definition):
            if file.errors:
                errors = "\n".join(map(str, file.errors))
                raise PlaygroundError(f"{file.handle} has errors, so it cannot start:\n{errors}")
            return file.definition, own.sources
    known = ", ".join(file.handle for file in found) or "none; `repocrew init` writes some"
    errors = "".join(f"\n{error}" for error in own.errors)
    raise PlaygroundError(f"There is no agent {handle}. This working copy has: {known}.{errors}")


async def _set_scene(stage: Stage, agent: AgentDefinition, copy: Snapshot, prompt: str) -> Origin:
    services = stage.engine.services
    theirs = await stage.maintainer.create_repo("working-copy", private=True)
    number = await _open_item(theirs, copy, prompt)
    [installation] = await services.github.installations()
    repository = Repository(
        id=theirs.id,
        full_name=theirs.full_name,
        installation_id=installation.id,
        default_branch="main",
        private=True,
    )
    await services.db.write(repositories.remember, repository)
    repo, person = services.repo(repository), stage.maintainer.login
    item = item_of(await (repo.pulls if copy.changes_commit else repo.issues).get(number))
    return Origin(
        event=Event(kind="manual", actor=person, at=now(), repository=repository, item=item),
        trigger="api" if prompt else _usual_trigger(agent, item),
        standing=Standing(person=person),
        task=prompt,
        commit=copy.default_commit,
    )


async def _open_item(repo: people.Repository, copy: Snapshot, prompt: str) -> int:
    branches = {"main": copy.default_commit, CHANGES_BRANCH: copy.changes_commit}
    refs = [f"{sha}:refs/heads/{name}" for name, sha in branches.items() if sha]
    await Git().run(copy.repository, "push", "--quiet", repo.clone_url, *refs, env=repo.git_env)
    if copy.changes_commit is None:
        title = prompt.partition("\n")[0][:200] or "A trial run"
        return int((await repo.open_issue(title, prompt or NO_TASK))["number"])
    title = next(filter(str.strip, copy.subjects), "Changes in the working copy")[:200]
    body = "\n".join([prompt, *(f"- {subject}" for subject in copy.subjects)]).strip()
    return int((await repo.open_pull(CHANGES_BRANCH, title, body[:MAX_BODY]))["number"])


def _usual_trigger(agent: AgentDefinition, item: Item) -> Trigger:
    if item.is_pull:
        return "pull_request"
    return "issue_assigned" if agent.granted_tools & COMMITTING else "issue_opened"


async def _play(stage: Stage, agent: AgentDefinition, origin: Origin) -> Session:
    services, lifecycle = stage.engine.services, stage.engine.lifecycle
    db = services.db
    session_id = await db.write(lifecycle.create, agent, origin, services.settings.policy)
    while True:
        await stage.settle()
        waiting = await db.read(sessions.where, tables.sessions.c.state == "waiting_approval")
        if not waiting:
            return await db.read(sessions.get, session_id)
        [approval] = await db.read(approvals.pending, [waiting[0].id])
        await _ask(stage, waiting[0], approval)


async def _ask(stage: Stage, session: Session, approval: Approval) -> None:
    screen, preview = stage.screen, visible_code(approval.preview)
    asks = f"asks for approval to run {approval.tool}"
    screen.act(session.agent, asks, preview, style=AGENT, diff=approval.tool in COMMITTING)
    answer = await screen.ask("Approve? [y]es, [a]ll, [N]o, or say why not:") or ""
    for_all = answer.lower() in {"a", "all"}
    approved = for_all or answer.lower() in {"y", "yes", "approve"}
    screen.say("Approved." if approved else "Rejected.", GOOD if approved else BAD)
    await stage.engine.services.db.write(
        stage.engine.lifecycle.decide,
        approval,
        approved=approved,
        by=stage.maintainer.login,
        note="" if approved or answer.lower() in {"n", "no"} else answer,
        for_all=for_all,
    )


def _sum_up(screen: Screen, session: Session) -> None:
    style = GOOD if session.conclusion == "success" else BAD
    screen.say(f"{headline(session)}. {session.reason}", style)
    cost = f"${session.cost_cents / 100:.4f}" if session.cost_known else "cost unknown"
    spent = f"{session.tokens:,} tokens, {cost}, {session.progress.seconds:.1f} s."
    screen.say("\n".join([*session.progress.notes, spent]), QUIET)
