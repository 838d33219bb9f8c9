"""Builds the context in which a claimed session runs."""

from collections.abc import Mapping

from repocrew.context.participants import Participants
from repocrew.context.session import SessionContext
from repocrew.github import Repo
from repocrew.github.snapshots import pull_of
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.store.models import Progress, Session
from repocrew.store.transcripts import StoredEdit
from repocrew.text.digest import digest
from repocrew.workspace.edits import Edit
from repocrew.workspace.workspace import Workspace


async def open_context(
    services: Services,
    session: Session,
    repo: Repo,
    outbox: Outbox,
    edits: Mapping[str, StoredEdit],
) -> SessionContext:
    crew = await services.catalog.at(session.repository, session.origin.commit)
    bot_login = (await services.github.identity()).bot_login
    progress = session.progress.model_copy(deep=True)
    if not progress.branch:
        await _choose_base_and_branch(session, repo, progress)

    workspace = Workspace(
        services.objects_of(repo),
        progress.base,
        {path: Edit(*edit) for path, edit in edits.items()},
        crew.policy.protected_paths,
    )
    people = Participants(repo, session, bot_login, services.db)
    return SessionContext(
        services, session, progress, workspace, crew, crew.policy, repo, outbox, people, bot_login
    )


async def _choose_base_and_branch(session: Session, repo: Repo, progress: Progress) -> None:
    """Fixes the code that the session reads, and where its commits go."""
    origin = session.origin
    progress.branch = "" if origin.own_pull else await _new_branch(session, repo)
    pull = origin.event.pull
    if pull is None:
        progress.cut_from = origin.ref or session.repository.default_branch
        progress.base = origin.ref_commit or origin.commit
        return
    if origin.trigger in {"mention", "review_feedback"} and session.number and not pull.from_fork:
        # It may have waited for a session that pushed. A fork's later pushes are not trusted.
        pull = pull_of(await repo.pulls.get(session.number))
    progress.pull, progress.base, progress.cut_from = pull, pull.head_sha, pull.head_ref
    if origin.own_pull:
        progress.branch = pull.head_ref


async def _new_branch(session: Session, repo: Repo) -> str:
    """Session numbers begin again with a new database, while the old one's branches remain."""
    name = f"agents/{session.agent}/{session.id}"
    if "commit" in session.definition.granted_tools and await repo.git.head(name):
        return f"{name}-{digest(session.token)[:6]}"
    return name
