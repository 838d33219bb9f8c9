"""A rerun is a new session for the same event, with the agent as it is defined now."""

from repocrew.catalog import Crew
from repocrew.services import Services
from repocrew.sessions.permission import look_up_requester, with_inherited_labels
from repocrew.sessions.start import NotStarted, StartRequest
from repocrew.store import sessions
from repocrew.store.models import Session


async def rerun_request(
    services: Services,
    crew: Crew,
    session: Session,
    *,
    login: str,
    role: str,
    admin_token: bool = False,
    delivery_id: str | None = None,
) -> StartRequest:
    if session.is_live:
        raise NotStarted("unavailable", "the session has not finished")
    if session.parent_id:
        reason = f"session {session.parent_id} delegated to it, so use that one"
        raise NotStarted("unavailable", reason)
    if (member := crew.find(session.agent)) is None:
        raise NotStarted("unavailable", "it no longer exists")
    standing, item = session.origin.standing, session.origin.event.item
    # A session that an outsider started stays restricted, whoever runs it again.
    if not standing.restricted:
        standing = standing.model_copy(update={"person": login, "by_operator": admin_token})
    if item:
        earlier = await services.db.read(sessions.on_item, session.repository.id, item.number)
        opener = next((each for each in earlier if each.opened_pull == item.number), None)
        item = with_inherited_labels(item, session.origin.trigger, opener)
    requester = await look_up_requester(
        services.github,
        session.repository,
        member.definition,
        login=login,
        role=role,
        trigger="api",
        item=item,
        admin_token=admin_token,
    )
    changes = {
        "commit": crew.commit,
        "standing": standing,
        "delivery_id": delivery_id,
        "bot_streak": 0,
        "rerun_of": session.id,
    }
    return StartRequest(member, session.origin.model_copy(update=changes), requester)
