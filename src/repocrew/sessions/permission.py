"""Whether an agent's `allowed_callers` admit a person, asking GitHub about teams where need be."""

import logging

from repocrew.agents.definition import AgentDefinition
from repocrew.github import GitHub, NoAccess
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
