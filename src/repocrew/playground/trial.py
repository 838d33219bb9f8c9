"""`repocrew try`."""

import asyncio
from contextlib import suppress
from pathlib import Path

from repocrew.agents.toolset import COMMITTING
from repocrew.agents.working_copy import load_agents
from repocrew.agents.writing import write_starters
from repocrew.playground import PlaygroundError, snapshot
from repocrew.playground.environment import Playground, open_playground
from repocrew.playground.git import root_of, users_git
from repocrew.playground.launch import (
    MAX_BODY,
    Scenario,
    launch,
    require_connector,
    session_settings,
)
from repocrew.playground.local_agents import LocalAgent, find_agent
from repocrew.playground.real_pull import copy_pull
from repocrew.playground.screen import AGENT, BAD, GOOD, QUIET, Screen
from repocrew.playground.unattended import DESCRIPTIONS, recent_history, unattended_trigger
from repocrew.sessions.reporting.receipt import headline
from repocrew.store import approvals, sessions, tables
from repocrew.store.approvals import Approval
from repocrew.store.models import Session
from repocrew.text.incoming import visible_code


async def run_trial(
    folder: Path, handle: str, *, base: str | None, pull_url: str | None, prompt: str
) -> bool:
    """False unless the session succeeded."""
    screen, settings = Screen(), session_settings()
    if len(prompt) > MAX_BODY:
        raise PlaygroundError(f"--prompt takes {MAX_BODY:,} characters at most.")
    root = _agents_or_starters(folder, screen) if pull_url else root_of(Path())
    agent = await asyncio.to_thread(find_agent, root, handle)
    require_connector(settings)
    if pull_url:
        scenario, subject = await copy_pull(pull_url, agent, folder), f"a copy of {pull_url}"
    elif trigger := unattended_trigger(agent.definition):
        copy = await asyncio.to_thread(snapshot.take, root, base, agent.sources, folder / "copy")
        scenario = Scenario(copy, "", prompt, unattended_trigger=trigger)
        subject = DESCRIPTIONS[trigger]
        history = await asyncio.to_thread(recent_history, root, trigger)
        # For a failed build the prompt is the log, so it is not also the task.
        prompt = history if trigger == "workflow_failure" else f"{prompt}\n\n{history}".strip()
    else:
        scenario, subject = await asyncio.to_thread(_local_changes, agent, base, prompt, folder)
    definition = agent.definition
    screen.say(f"Trying {definition.handle} on {subject}. GitHub is simulated: nothing is posted.")
    # No delivery reaches the app, so no other agent starts.
    async with open_playground(folder, settings, screen) as playground:
        if "run_command" in definition.granted_tools:
            playground.warn_if_commands_are_off()
        playground.printer.shows_requests = False
        launched = await launch(playground, definition, scenario, "working-copy", task=prompt)
        session = await _follow(playground, launched.session_id)
    _print_summary(screen, session)
    return session.conclusion == "success"


def _agents_or_starters(folder: Path, screen: Screen) -> Path:
    """A real pull request brings its own code, so it needs no working copy."""
    with suppress(PlaygroundError):
        root = root_of(Path())
        if load_agents(root).agents or load_agents(root, shared=True).agents:
            return root
    screen.say("There are no agents here, so these are the ones of `repocrew init`.", QUIET)
    starters = folder / "starters"
    users_git(folder).run("init", "--quiet", "--template=", starters.name)
    list(write_starters(starters))
    return starters


def _local_changes(
    agent: LocalAgent, base: str | None, prompt: str, folder: Path
) -> tuple[Scenario, str]:
    """The scenario, and how to describe it to the user."""
    copy = snapshot.take(agent.root, base, agent.sources, folder / "copy")
    if copy.changes_commit is None:
        title = prompt.partition("\n")[0] or "A trial run"
        body = prompt or "Show what you do in this repository. No particular task was given."
        return Scenario(copy, title, body), f"an issue, as nothing has changed since {copy.base}"
    title = copy.first_subject or "Changes in the working copy"
    body = "\n".join([prompt, *(f"- {subject}" for subject in copy.subjects)]).strip()
    return Scenario(copy, title, body), f"your changes since {copy.base}, as a pull request"


async def _follow(playground: Playground, session_id: int) -> Session:
    """Shows the session's work until it ends, and asks for its approvals in the terminal."""
    db = playground.db
    while True:
        await playground.settle()
        waiting = await db.read(sessions.where, tables.sessions.c.state == "waiting_approval")
        if not waiting:
            return await db.read(sessions.get, session_id)
        [approval] = await db.read(approvals.pending, [waiting[0].id])
        await _ask(playground, waiting[0], approval)


async def _ask(playground: Playground, session: Session, approval: Approval) -> None:
    screen, preview = playground.screen, visible_code(approval.preview)
    asks = f"asks for approval to run {approval.tool}"
    screen.action(session.agent, asks, preview, style=AGENT, diff=approval.tool in COMMITTING)
    answer = await screen.ask("Approve? [y]es, [a]ll, [N]o, or say why not:") or ""
    for_all = answer.lower() in {"a", "all"}
    approved = for_all or answer.lower() in {"y", "yes", "approve"}
    screen.say("Approved." if approved else "Rejected.", GOOD if approved else BAD)
    note = "" if approved or answer.lower() in {"n", "no"} else answer
    await playground.decide(approval, approved=approved, note=note, for_all=for_all)


def _print_summary(screen: Screen, session: Session) -> None:
    style = GOOD if session.conclusion == "success" else BAD
    screen.say(f"{headline(session)}. {session.reason}", style)
    cost = f"${session.cost_cents / 100:.4f}" if session.cost_known else "cost unknown"
    spent = f"{session.tokens:,} tokens, {cost}, {session.progress.seconds:.1f} s."
    screen.say("\n".join([*session.progress.notes, spent]), QUIET)
