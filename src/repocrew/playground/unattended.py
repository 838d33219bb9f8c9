"""Simulates a schedule, a release or a red build, to try an agent that runs unattended."""

from pathlib import Path
from typing import Any

from repocrew.agents.definition import AgentDefinition
from repocrew.playground.git import users_git
from repocrew.simulator import people
from repocrew.triggers.events import Release, WorkflowRun
from repocrew.triggers.matching import Trigger

MAX_COMMITS = 50
NO_LOG = "This is a trial, and no log was given. Say what you would need to see."
DESCRIPTIONS: dict[Trigger, str] = {
    "schedule": "your working copy, as a scheduled run",
    "release_published": "a release of your working copy",
    "workflow_failure": "a failed build of your working copy, whose log is --prompt",
}


def unattended_trigger(agent: AgentDefinition) -> Trigger | None:
    """None for an agent that issues or pull requests start, which is tried on one of those."""
    triggers = agent.triggers
    if triggers.pull_request or triggers.issue_opened or triggers.issue_assigned:
        return None
    if triggers.schedule:
        return "schedule"
    if triggers.release_published:
        return "release_published"
    failures = triggers.failures
    return "workflow_failure" if failures and failures.on != ("own",) else None


def recent_history(root: Path, trigger: Trigger) -> str:
    """The simulator gets only the files, so the agent is told the history in words."""
    git = users_git(root)
    tag = trigger == "release_published" and git.line_or_none(
        "describe", "--tags", "--abbrev=0", "HEAD^"
    )
    options = (f"-{MAX_COMMITS}", "--no-show-signature", "--format=%h %as %an: %s")
    log = git.line_or_none("log", *options, f"refs/tags/{tag}..HEAD" if tag else "HEAD", "--")
    commits = f"commits since {tag}" if tag else "latest commits"
    return (
        "This is a trial on a copy that has no issues, pull requests or history. "
        f"The real repository's {commits} are:\n\n{log or 'None.'}"
    )


async def simulate_event(repo: people.Repository, trigger: Trigger, text: str) -> dict[str, Any]:
    """Causes the event on the simulator, and returns its fields."""
    if trigger == "schedule":
        return {"kind": "scheduled"}
    if trigger == "release_published":
        await repo.publish_release("trial")
        return {"kind": "release_published", "release": Release(tag="trial")}
    run = await repo.finish_workflow("main", log=text or NO_LOG)
    return {"kind": "workflow_failed", "run": WorkflowRun.model_validate(run)}
