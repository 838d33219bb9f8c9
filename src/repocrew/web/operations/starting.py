"""Setting an agent to work by hand: a new session, a rerun, or a further instruction."""

import asyncio
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, AliasChoices, Field, StringConstraints

from repocrew.catalog import Crew, Member
from repocrew.catalog.policies import policy_of
from repocrew.dispatch.provenance import trace
from repocrew.github import NotFound
from repocrew.github.snapshots import item_of
from repocrew.sessions.budget import PAUSED
from repocrew.sessions.lifecycle import spent_quota
from repocrew.sessions.permission import is_allowed_caller
from repocrew.settings import Policy
from repocrew.store import repositories
from repocrew.store.database import now
from repocrew.store.models import Origin, Session, Standing
from repocrew.triggers.access import access_objection, is_writer
from repocrew.triggers.events import Event, Item, Repository
from repocrew.web.operations.errors import Conflict, Forbidden, Invalid
from repocrew.web.operations.models import ItemNumber, Request
from repocrew.web.operations.sessions import POLL_SECONDS, SessionView, show, visible
from repocrew.web.operations.viewer import Viewer

# As long as a comment on GitHub may be.
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=65_536)]
Branch = Annotated[
    str, Field(max_length=255), AfterValidator(lambda ref: ref.removeprefix("refs/heads/"))
]
REPORT_POLLS = 20


class Start(Request, frozen=True):
    agent: str
    """Its handle or id."""
    prompt: Text | None = None
    """The task. It may be left out if `number` is given."""
    number: ItemNumber | None = None
    """The issue or pull request to work on."""
    ref: Branch | None = None
    """The branch to work from, instead of the default one."""


class Instruction(Request, frozen=True):
    prompt: Text = Field(min_length=1, validation_alias=AliasChoices("prompt", "instruction"))


async def start(viewer: Viewer, full_name: str, request: Start) -> SessionView:
    repository = await viewer.repository(full_name, "write", fresh=True)
    crew = await viewer.services.catalog.current(repository)
    by_id = (each for each in crew.members if each.id == request.agent)
    if (member := crew.find(request.agent.lstrip("@")) or next(by_id, None)) is None:
        raise Invalid.at("agent", f"{repository.full_name} has no such agent.")
    if not (request.prompt or request.number):
        raise Invalid.at("prompt", "Give a prompt, or the `number` of an item to work on.")
    item = await _item(viewer, repository, request.number) if request.number else None
    ref_commit = await _head(viewer, repository, request.ref, item) if request.ref else None
    await _check_may_start(viewer, repository, crew, member, item)

    event = Event(kind="manual", actor=viewer.login, at=now(), repository=repository, item=item)
    outsider_item, opener = await _background(viewer, event)
    origin = Origin(
        event=event,
        trigger="api",
        standing=Standing(
            person=viewer.login, by_operator=viewer.is_operator, outsider_item=outsider_item
        ),
        task=viewer.redact(repository, request.prompt or ""),
        commit=crew.commit,
        ref=request.ref or None,
        ref_commit=ref_commit,
        own_pull=bool(item and item.is_pull and opener and opener.agent == member.handle),
    )
    return await _create(viewer, member, origin)


async def rerun(viewer: Viewer, session_id: int) -> SessionView:
    """A new session for the same event, with the agent as it is defined now."""
    session, crew, member = await _finished(viewer, session_id)
    standing = session.origin.standing
    # An outsider's words stay an outsider's, whoever runs them again.
    if not standing.restricted:
        by = {"person": viewer.login, "by_operator": viewer.is_operator}
        standing = standing.model_copy(update=by)
    changes = {"commit": crew.commit, "standing": standing, "delivery_id": None, "bot_streak": 0}
    return await _create(viewer, member, session.origin.model_copy(update=changes))


async def resume(viewer: Viewer, session_id: int, request: Instruction) -> SessionView:
    """Continues a finished session: the same history and branch, and a fresh budget."""
    session, _, _ = await _finished(viewer, session_id)
    # One that was just cancelled is still saying so on GitHub.
    for _ in range(REPORT_POLLS):
        if session.reported or session.is_live:
            break
        await asyncio.sleep(POLL_SECONDS)
        session = await visible(viewer, session_id)

    prompt = viewer.redact(session.repository, request.prompt)

    def store(db: sa.Connection) -> None:
        unpaused_policy(db, viewer, session.repository)
        if not viewer.lifecycle.resume(db, session_id, prompt):
            raise Conflict("The session has not finished.")

    await viewer.db.write(store)
    return await show(viewer, session_id)


def unpaused_policy(db: sa.Connection, viewer: Viewer, repository: Repository) -> Policy:
    repositories.lock(db, repository.id)
    policy = policy_of(db, viewer.services.catalog.environment, repository)
    if not policy.enabled:
        raise Conflict(PAUSED)
    return policy


async def _finished(viewer: Viewer, session_id: int) -> tuple[Session, Crew, Member]:
    session = await visible(viewer, session_id)
    if session.is_live:
        raise Conflict("The session has not finished.")
    if session.parent_id:
        raise Conflict(f"Session {session.parent_id} delegated to it, so use that one.")
    crew = await viewer.services.catalog.current(session.repository)
    if (member := crew.find(session.agent)) is None:
        raise Conflict(f"The agent `{session.agent}` no longer exists.")
    await _check_may_start(viewer, session.repository, crew, member, session.origin.event.item)
    return session, crew, member


async def _check_may_start(
    viewer: Viewer, repository: Repository, crew: Crew, member: Member, item: Item | None
) -> None:
    agent, login = member.definition, viewer.login
    if not crew.policy.admits(repository.owner):
        raise Forbidden(f"{repository.owner} is not in allowed_owners.")
    if login.lower() in crew.policy.banned_users:
        raise Forbidden(f"{login} is in banned_users.")
    if member.errors:
        raise Conflict(f"`{agent.handle}` has an error: {member.errors[0]}")
    if not agent.enabled:
        raise Conflict(f"`{agent.handle}` is disabled.")
    if miss := access_objection(agent, "api", await viewer.role(repository), item):
        raise Forbidden(f"`{agent.handle}` cannot be started: {miss.reason}.")
    github = viewer.services.github
    if not (viewer.is_operator or await is_allowed_caller(github, repository, agent, login)):
        raise Forbidden(f"{login} is not in the `allowed_callers` of `{agent.handle}`.")


async def _item(viewer: Viewer, repository: Repository, number: int) -> Item:
    repo = viewer.services.repo(repository)
    try:
        issue = await repo.issues.get(number)
        return item_of(await repo.pulls.get(number) if issue.is_pull else issue)
    except NotFound:
        raise Invalid.at("number", "There is no such issue or pull request.") from None


async def _head(viewer: Viewer, repository: Repository, ref: str, item: Item | None) -> str:
    if item and item.is_pull:
        raise Invalid.at("ref", "A session on a pull request works from that one's head.")
    try:
        commit = await viewer.services.repo(repository).git.head(ref)
    except NotFound:
        commit = None
    if commit is None:
        raise Invalid.at("ref", "There is no such branch.")
    return commit


async def _background(viewer: Viewer, event: Event) -> tuple[bool, Session | None]:
    """Whether the item is an outsider's, and the session that opened it."""
    if event.item is None:
        return False, None
    bot_login = (await viewer.services.github.identity()).bot_login
    if event.item.author != bot_login:
        role = await viewer.services.repo(event.repository).role(event.item.author)
        return not is_writer(role), None
    opener = (await viewer.db.read(trace, event, bot_login)).opener
    return opener is None or opener.origin.standing.outsider_item, opener


async def _create(viewer: Viewer, member: Member, origin: Origin) -> SessionView:
    def store(db: sa.Connection) -> int:
        policy = unpaused_policy(db, viewer, origin.event.repository)
        if quota := spent_quota(db, origin, policy):
            raise Conflict(f"Not started: {quota}.")
        return viewer.lifecycle.create(db, member.definition, origin, policy)

    return await show(viewer, await viewer.db.write(store))
