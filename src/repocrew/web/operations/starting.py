"""Starting an agent by hand: a new session, a rerun, or a further instruction."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, AliasChoices, Field

from repocrew.catalog.policies import policy_of
from repocrew.dispatch.provenance import trace
from repocrew.github import NotFound
from repocrew.github.snapshots import item_of
from repocrew.sessions.budget import PAUSED
from repocrew.sessions.permission import look_up_requester
from repocrew.sessions.rerun import rerun_request
from repocrew.sessions.start import NotStarted, StartRequest, check_rules
from repocrew.sessions.start import start as start_session
from repocrew.settings import Policy
from repocrew.store import repositories
from repocrew.store.database import now
from repocrew.store.models import Origin, Session, Standing
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event, Item, Repository
from repocrew.web.operations.errors import Conflict, Forbidden, Invalid
from repocrew.web.operations.models import ItemNumber, RequestModel, UserText
from repocrew.web.operations.session_views import SessionView
from repocrew.web.operations.sessions import POLL_SECONDS, show, visible
from repocrew.web.operations.viewer import Viewer

Branch = Annotated[
    str, Field(max_length=255), AfterValidator(lambda ref: ref.removeprefix("refs/heads/"))
]
# A cancelled session is given this many polls to finish reporting, before it is continued.
REPORT_POLLS = 20


class Start(RequestModel, frozen=True):
    agent: str
    """Its handle or id."""
    prompt: UserText | None = None
    """The task. It may be left out if `number` is given."""
    number: ItemNumber | None = None
    """The issue or pull request to work on."""
    ref: Branch | None = None
    """The branch to work from, instead of the default one."""


class Instruction(RequestModel, frozen=True):
    prompt: UserText = Field(min_length=1, validation_alias=AliasChoices("prompt", "instruction"))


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
    requester = await look_up_requester(
        viewer.services.github,
        repository,
        member.definition,
        login=viewer.login,
        role=await viewer.role(repository),
        trigger="api",
        item=item,
        admin_token=viewer.is_operator,
    )
    event = Event(kind="manual", actor=viewer.login, at=now(), repository=repository, item=item)
    outsider_item, opener = await _item_origin(viewer, event)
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
    return await _start(viewer, StartRequest(member, origin, requester))


async def rerun(viewer: Viewer, session_id: int) -> SessionView:
    """A new session for the same event, with the agent as it is defined now."""
    return await _start(viewer, await _as_rerun(viewer, await visible(viewer, session_id)))


async def resume(viewer: Viewer, session_id: int, request: Instruction) -> SessionView:
    """Continues a finished session: the same history and branch, and a fresh budget."""
    session = await visible(viewer, session_id)
    # Whoever may run a session again may also continue it.
    as_rerun = await _as_rerun(viewer, session)
    # A session that was just cancelled may still be reporting that on GitHub.
    for _ in range(REPORT_POLLS):
        if session.reported or session.is_live:
            break
        await asyncio.sleep(POLL_SECONDS)
        session = await visible(viewer, session_id)

    prompt = viewer.redact(session.repository, request.prompt)

    def store(db: sa.Connection) -> None:
        with _as_refusal(session.agent):
            check_rules(as_rerun, unpaused_policy(db, viewer, session.repository))
        if not viewer.lifecycle.resume(db, session_id, prompt):
            raise Conflict("The session has not finished.")

    await viewer.db.write(store)
    return await show(viewer, session_id)


def unpaused_policy(db: sa.Connection, viewer: Viewer, repository: Repository) -> Policy:
    """Locks the repository and returns its policy, or refuses if it is paused."""
    repositories.lock(db, repository.id)
    policy = policy_of(db, viewer.services.catalog.environment, repository)
    if not policy.enabled:
        raise Conflict(PAUSED)
    return policy


async def _as_rerun(viewer: Viewer, session: Session) -> StartRequest:
    services, role = viewer.services, await viewer.role(session.repository)
    crew = await services.catalog.current(session.repository)
    with _as_refusal(session.agent):
        return await rerun_request(
            services, crew, session, login=viewer.login, role=role, admin_token=viewer.is_operator
        )


async def _start(viewer: Viewer, request: StartRequest) -> SessionView:
    def store(db: sa.Connection) -> int:
        policy = unpaused_policy(db, viewer, request.origin.event.repository)
        return start_session(db, viewer.lifecycle, request, policy)

    with _as_refusal(request.member.handle):
        return await show(viewer, await viewer.db.write(store))


@contextmanager
def _as_refusal(handle: str) -> Iterator[None]:
    try:
        yield
    except NotStarted as refusal:
        error = Forbidden if refusal.cause == "forbidden" else Conflict
        raise error(f"`{handle}` cannot be started: {refusal}.") from None


async def _item(viewer: Viewer, repository: Repository, number: int) -> Item:
    repo = viewer.services.repo(repository)
    try:
        issue = await repo.issues.get(number)
        return item_of(await repo.pulls.get(number) if issue.is_pull else issue)
    except NotFound:
        raise Invalid.at("number", "There is no such issue or pull request.") from None


async def _head(viewer: Viewer, repository: Repository, ref: str, item: Item | None) -> str:
    if item and item.is_pull:
        raise Invalid.at("ref", "A session on a pull request works from the pull request's head.")
    try:
        commit = await viewer.services.repo(repository).git.head(ref)
    except NotFound:
        commit = None
    if commit is None:
        raise Invalid.at("ref", "There is no such branch.")
    return commit


async def _item_origin(viewer: Viewer, event: Event) -> tuple[bool, Session | None]:
    """Returns whether the item is an outsider's, and the session that opened it, if one did."""
    if event.item is None:
        return False, None
    bot_login = (await viewer.services.github.identity()).bot_login
    if event.item.author != bot_login:
        role = await viewer.services.repo(event.repository).role(event.item.author)
        return not is_writer(role), None
    opener = (await viewer.db.read(trace, event, bot_login)).opener
    return opener is None or opener.origin.standing.outsider_item, opener
