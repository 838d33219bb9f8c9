"""Whether a person may start or steer an agent, asking GitHub about teams where need be."""

import logging

from repocrew.agents.definition import AgentDefinition
from repocrew.github import GitHub, NoAccess
from repocrew.store.models import Session
from repocrew.triggers.access import access_objection, is_writer
from repocrew.triggers.events import Repository

log = logging.getLogger(__name__)


async def is_allowed_caller(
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


async def may_decide(github: GitHub, session: Session, login: str, role: str) -> bool:
    """A person with write access who could also have started the agent."""
    agent, item = session.definition, session.origin.event.item
    if not is_writer(role) or access_objection(agent, "mention", role, item):
        return False
    return await is_allowed_caller(github, session.repository, agent, login)
