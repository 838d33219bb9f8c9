"""Builds the context in which a claimed session runs."""

from collections.abc import Mapping

from repocrew.context.own_work import unused_branch_name
from repocrew.context.participants import Participants
from repocrew.context.session import SessionContext
from repocrew.github import Repo
from repocrew.github.snapshots import pull_of
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions.takeover import take_over
from repocrew.store.models import Progress, Session
from repocrew.workspace.edits import Edit
from repocrew.workspace.three_way import PendingMerge
from repocrew.workspace.views import FileViews
from repocrew.workspace.workspace import Workspace


async def open_context(
    services: Services,
    session: Session,
    repo: Repo,
    outbox: Outbox,
    edits: Mapping[str, Edit],
) -> SessionContext:
    crew = await services.catalog.at(session.repository, session.origin.commit)
    bot_login = (await services.github.identity()).bot_login
    progress = session.progress.model_copy(deep=True)
    if is_new := not progress.branch:
        await _choose_base_and_branch(session, repo, progress)

    workspace = Workspace(
        services.objects_of(repo),
        progress.base,
        dict(edits),
        crew.policy.protected_paths,
        progress.merging and PendingMerge(*progress.merging),
        views=FileViews(progress.files_read, services.redact),
    )
    people = Participants(repo, session, bot_login, services.db)
    ctx = SessionContext(
        services, session, progress, workspace, crew, crew.policy, repo, outbox, people, bot_login
    )
    if is_new:
        await take_over(ctx)
    return ctx


async def _choose_base_and_branch(session: Session, repo: Repo, progress: Progress) -> None:
    """Chooses the commit that the session reads, and the branch that its commits go to."""
    origin = session.origin
    progress.branch = "" if origin.own_pull else await unused_branch_name(session, repo)
    pull = origin.event.pull
    if pull is None:
        progress.cut_from = origin.ref or session.repository.default_branch
        progress.base = origin.ref_commit or origin.commit
        return
    if origin.trigger in {"mention", "review_feedback"} and session.number and not pull.from_fork:
        # An earlier session may have pushed since the event. A fork's new pushes are not trusted.
        pull = pull_of(await repo.pulls.get(session.number))
    progress.pull, progress.base, progress.cut_from = pull, pull.head_sha, pull.head_ref
    if origin.event.action == "merged":
        # The head branch is done with, so further work starts from where it was merged.
        progress.base = await repo.git.head(pull.base_ref) or pull.head_sha
        progress.cut_from = pull.base_ref
    if origin.own_pull:
        progress.branch = pull.head_ref
