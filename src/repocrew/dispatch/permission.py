"""Whether a person may steer a session."""

from repocrew.github import GitHub
from repocrew.sessions.permission import is_allowed_caller
from repocrew.store.models import Session
from repocrew.triggers.access import access_objection, is_writer


async def may_decide(github: GitHub, session: Session, login: str, role: str) -> bool:
    """A person with write access who could also have started the agent."""
    agent = session.definition
    # A rule about labels was met when the session began, and says nothing of this person.
    by_label = agent.trigger is not None and agent.trigger.on == "label"
    if not is_writer(role) or (not by_label and access_objection(agent, "mention", role, None)):
        return False
    return await is_allowed_caller(github, session.repository, agent, login)
