"""Which of an agent's triggers an event fires, or why it fires none."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from posixpath import basename
from typing import Literal

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.trigger_options import Triggers
from repocrew.text.globs import matches_branch, matches_path
from repocrew.triggers.commands import Addressed
from repocrew.triggers.events import Event, Pull, WorkflowRun

Trigger = Literal[
    "pull_request",
    "issue_opened",
    "review_requested",
    "issue_assigned",
    "labels",
    "mention",
    "review_feedback",
    "workflow_failure",
    "issue_closed",
    "release_published",
    "schedule",
    "api",
    "delegate",
]

# With these a person picks the agent. The other triggers are automatic.
BY_HAND: set[Trigger] = {"mention", "issue_assigned", "review_requested", "api"}
# These can fire with no issue or pull request.
WITHOUT_ITEM: set[Trigger] = {"schedule", "release_published", "workflow_failure"}
# These look at a pull request again, and are put off while the agent is busy there.
FOLLOW_UPS: set[Trigger] = {"review_feedback", "workflow_failure"}
# A session that these start waits for the agent's earlier ones on that work, and continues it.
TAKING_OVER: set[Trigger] = {"mention", "api", "issue_assigned", "labels", *FOLLOW_UPS}


@dataclass(frozen=True)
class Miss:
    reason: str


NOT_MENTIONED = Miss("it was not mentioned")


@dataclass(frozen=True)
class Situation:
    """An event, and what had to be looked up to judge it."""

    event: Event
    bot_login: str
    addressed: Addressed = field(default_factory=Addressed)
    # The agent whose write caused the event.
    acting_agent: str | None = None
    # The agent that opened this pull request.
    opening_agent: str | None = None
    # The event is an agent's review that has no findings and requests no changes.
    is_clean_review: bool = False


def names_of(agent: AgentDefinition) -> set[str]:
    return {agent.handle, (agent.call_name or agent.handle).lower()}


def match(agent: AgentDefinition, situation: Situation) -> tuple[Trigger, ...] | Miss:
    """Returns the triggers that fire. Path filters are left to `path_objection`.

    A post can fire several triggers, each with its own access rule. The most specific comes first.
    """
    event = situation.event
    outcomes = [*_by_post(agent, situation)] if event.post else [_by_change(agent, situation)]
    if fired := tuple(each for each in outcomes if not isinstance(each, Miss)):
        if event.kind in {"workflow_failed", "scheduled"}:
            return fired  # Nobody acts in these events, so `respond_to_bots` does not apply.
        return _bot_objection(agent, situation) or fired
    return next((each for each in outcomes if isinstance(each, Miss)), NOT_MENTIONED)


def _by_change(agent: AgentDefinition, situation: Situation) -> Trigger | Miss:
    event, triggers = situation.event, agent.triggers
    if event.run:
        return _by_failure(agent, situation, event.run)
    if event.kind == "scheduled":
        return _if_listed("schedule", bool(triggers.schedule))
    if event.release:
        return _if_listed("release_published", triggers.release_published)
    if event.kind == "closed" and not event.pull:
        return _if_listed("issue_closed", triggers.issue_closed)
    if event.kind == "labeled":
        return _by_label(agent, event.subject)
    if event.kind == "assigned":
        return _by_alias(agent, situation, "issue_assigned", triggers.issue_assigned)
    if event.kind == "review_requested":
        return _by_alias(agent, situation, "review_requested", triggers.review_requested)
    if event.pull and (event.action in triggers.pull_request or _may_need_review(agent, event)):
        return _pull_objection(triggers, event.pull) or "pull_request"
    return Miss(f"it has no trigger for `{event.action}`")


def _may_need_review(agent: AgentDefinition, event: Event) -> bool:
    """A reopened or retargeted pull request may have a diff that nobody has reviewed."""
    if event.kind not in {"reopened", "retargeted"} or "opened" not in agent.triggers.pull_request:
        return False
    return agent.kind == "review" or "submit_review" in agent.offered_tools(on_pull_request=True)


def _by_post(agent: AgentDefinition, situation: Situation) -> Iterator[Trigger | Miss]:
    event, addressed, triggers = situation.event, situation.addressed, agent.triggers
    names = names_of(agent)
    if addressed.says("assign", names):
        yield _by_assignment(agent)
    if addressed.says("request", names):
        yield _if_listed("review_requested", triggers.review_requested)
    if names & addressed.names:
        yield _if_listed("mention", is_mentionable(agent))
    if event.kind == "opened":
        yield _if_listed("issue_opened", triggers.issue_opened)
    if is_feedback(event) and situation.opening_agent == agent.handle:
        if situation.is_clean_review:
            yield Miss("the review has no findings")
        else:
            yield _if_listed("review_feedback", triggers.review_feedback)


def is_mentionable(agent: AgentDefinition) -> bool:
    return agent.triggers.mention and agent.user_invocable


def is_feedback(event: Event) -> bool:
    post = event.post
    if event.kind != "posted" or post is None or post.kind != "review":
        return False
    # GitHub takes a `commented` review only with a body or inline comments.
    return post.review_state in {"changes_requested", "commented"}


def assigned_by_label(label: str) -> str | None:
    """The handle in a label such as `agent:coder`."""
    prefix, colon, handle = label.casefold().partition(":")
    return handle.strip() if colon and prefix == "agent" else None


def _by_label(agent: AgentDefinition, label: str) -> Trigger | Miss:
    if assigned_by_label(label) == agent.handle:
        return _by_assignment(agent)
    return "labels" if agent.triggers.has_label(label) else Miss("that label is not one of its own")


def _by_assignment(agent: AgentDefinition) -> Trigger | Miss:
    return _if_listed("issue_assigned", agent.triggers.issue_assigned or is_mentionable(agent))


def _by_alias(
    agent: AgentDefinition, situation: Situation, trigger: Trigger, listed: bool
) -> Trigger | Miss:
    aliases = {name.lstrip("@").lower() for name in (*agent.aliases, situation.bot_login)}
    if listed and situation.event.subject.lower() not in aliases:
        return Miss("that is neither the App nor one of its aliases")
    return _if_listed(trigger, listed)


def _by_failure(agent: AgentDefinition, situation: Situation, run: WorkflowRun) -> Trigger | Miss:
    failures = agent.triggers.failures
    places = failures.on if failures else ()
    is_own = situation.opening_agent == agent.handle
    if situation.event.item and not (is_own or "pull_requests" in places):
        return Miss("it did not open this pull request")
    if failures is None:
        return Miss("it has no `workflow_failure` trigger")
    here = {"own", "pull_requests"} if situation.event.item else {"default_branch"}
    if here.isdisjoint(places):
        return Miss(f"its `workflow_failure` is only `on: {', '.join(places)}`")
    known_as = {name.casefold() for name in (run.name, run.path, basename(run.path))}
    if failures.workflows and known_as.isdisjoint(map(str.casefold, failures.workflows)):
        return Miss("that workflow is not in its `workflows`")
    return "workflow_failure"


def _if_listed(trigger: Trigger, listed: bool) -> Trigger | Miss:
    return trigger if listed else Miss(f"it has no `{trigger}` trigger")


def _pull_objection(triggers: Triggers, pull: Pull) -> Miss | None:
    if pull.draft and not triggers.include_drafts:
        return Miss("the pull request is a draft, and `include_drafts` is off")
    if triggers.base_branches and not matches_branch(triggers.base_branches, pull.base_ref):
        return Miss("the base branch is not in its `base_branches`")
    return None


def _bot_objection(agent: AgentDefinition, situation: Situation) -> Miss | None:
    event, allowed = situation.event, agent.triggers.respond_to_bots
    if not event.by_bot:
        return None
    if situation.acting_agent == agent.handle:
        return Miss("an agent never reacts to its own writes")
    if isinstance(allowed, bool):
        return None if allowed else Miss("a bot did this, and `respond_to_bots` is off")
    login = event.actor.lower()
    known_as = {login, login.removesuffix("[bot]"), situation.acting_agent}
    if known_as & {name.lstrip("@").lower() for name in allowed}:
        return None
    return Miss("a bot did this that is not in its `respond_to_bots`")


def filters_paths(triggers: Triggers) -> bool:
    return bool(triggers.paths or triggers.paths_ignore)


def path_objection(triggers: Triggers, changed: Collection[str]) -> Miss | None:
    for path in changed:
        wanted = not triggers.paths or matches_path(triggers.paths, path)
        if wanted and not matches_path(triggers.paths_ignore, path):
            return None
    return Miss("no changed file is in its `paths` and outside its `paths_ignore`")


def starts_an_agent(label: str, agents: Collection[AgentDefinition]) -> bool:
    """Whether adding the label could start an agent, or let someone else start one."""
    if assigned_by_label(label) is not None:
        return True
    required = {(each.trigger.label or "").casefold() for each in agents if each.trigger}
    return label.casefold() in required or any(each.triggers.has_label(label) for each in agents)
