"""Looks up on GitHub what the access rules need to know about a person."""

import logging
from dataclasses import dataclass

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog.lookup import repo_of
from repocrew.github import GitHub, NoAccess
from repocrew.store.models import Session, Standing
from repocrew.triggers.access import access_objection, is_writer, label_counts
from repocrew.triggers.events import Item, Repository
from repocrew.triggers.matching import BY_HAND, FOLLOW_UPS, Trigger

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Requester:
    """Who asks for an agent to start, and how."""

    login: str
    role: str
    trigger: Trigger
    # The item whose labels count for `trigger: {on: label}`.
    item: Item | None = None
    is_allowed_caller: bool = True


def role_without_account(standing: Standing, bot_login: str) -> str | None:
    """The role behind the admin token or a schedule, or None if GitHub must be asked."""
    if standing.by_operator:
        return "admin"
    # Only a writer can set a schedule, whose runs are in the App's name.
    return "write" if standing.person == bot_login and not standing.restricted else None


async def look_up_requester(
    github: GitHub,
    repository: Repository,
    agent: AgentDefinition,
    *,
    login: str,
    role: str,
    trigger: Trigger,
    item: Item | None,
    admin_token: bool = False,
    just_labeled: str = "",
) -> Requester:
    """The admin token passes `allowed_callers`, and so do automatic triggers.

    `just_labeled` is a label that is known to count, since GitHub may not list its event yet.
    """
    label = agent.trigger.label if agent.trigger else None
    if label and item and item.has_label(label) and label.casefold() != just_labeled.casefold():
        item = await _without_template_label(github, repository, item, label)
    is_exempt = admin_token or trigger not in BY_HAND
    is_allowed = is_exempt or await _is_allowed_caller(github, repository, agent, login)
    return Requester(login, role, trigger, item, is_allowed)


async def _without_template_label(
    github: GitHub, repository: Repository, item: Item, label: str
) -> Item:
    """Removes the label if an issue template added it for an author who may not label."""
    if item.is_pull:
        return item
    repo = repo_of(github, repository)
    role = await repo.role(item.author)
    if label_counts(item.author, item, role):
        return item
    added_by = await repo.issues.labeled_by(item.number, label)
    if added_by and label_counts(added_by.login, item, role):
        return item
    others = tuple(each for each in item.labels if each.casefold() != label.casefold())
    return item.model_copy(update={"labels": others})


def with_inherited_labels(item: Item, trigger: Trigger, opener: Session | None) -> Item:
    """For follow-ups, an agent's pull request also has the labels of the issue it came from."""
    if trigger in FOLLOW_UPS and opener and (issue := opener.origin.event.item):
        return item.model_copy(update={"labels": item.labels + issue.labels})
    return item


async def may_decide(github: GitHub, session: Session, login: str, role: str) -> bool:
    """Approvals are for people with write access who could also have started the agent."""
    agent = session.definition
    # A rule about labels was met when the session began, and says nothing about this person.
    by_label = agent.trigger is not None and agent.trigger.on == "label"
    if not is_writer(role) or (not by_label and access_objection(agent, "mention", role, None)):
        return False
    return await _is_allowed_caller(github, session.repository, agent, login)


async def _is_allowed_caller(
    github: GitHub, repository: Repository, agent: AgentDefinition, login: str
) -> bool:
    names = [name.lstrip("@").lower() for name in agent.allowed_callers]
    if not names or login.lower() in names:
        return True
    for team in (name for name in names if "/" in name):
        try:
            if await github.is_team_member(repository.installation_id, team, login):
                return True
        except NoAccess:
            log.warning("allowed_callers names the team %s, but the App cannot read members", team)
    return False
