"""What the first prompt tells a session that a schedule, a release or a failed build started."""

from repocrew.context.rendering import prose
from repocrew.context.session import SessionContext
from repocrew.github import NotFound, Refused
from repocrew.posting.report_issue import report_issue_of
from repocrew.sessions.unattended import NOTHING, last_pull
from repocrew.store import sessions
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.plural import plural
from repocrew.triggers.events import Release

MAX_RELEASE_COMMITS = 250


async def unattended_notes(ctx: SessionContext) -> list[str]:
    event = ctx.session.origin.event
    if not event.is_unattended or ctx.session.answers_a_caller:
        return []
    release = await _show_release(ctx, event.release) if event.release else []
    return [*release, *await _earlier_runs(ctx), *await _earlier_pull(ctx)]


async def _earlier_runs(ctx: SessionContext) -> list[str]:
    db, handle = ctx.services.db, ctx.agent.handle
    lines = [
        "Nobody is watching this run or can answer a question. Your final answer becomes the text "
        "of your report issue, so make it complete. If you have nothing worth a maintainer's "
        f"time, answer exactly: {NOTHING}"
    ]
    if number := await db.read(report_issue_of, ctx.repo.id, handle):
        lines.append(f"Your last report is issue #{number}, and a new one replaces it.")
    history = await db.read(sessions.unattended, ctx.repo.id, handle)
    if earlier := [e for e in history if e.id < ctx.session.id and e.conclusion == "success"]:
        last = earlier[-1]
        commit = f", at commit {last.origin.commit[:12]}" if last.origin.commit else ""
        lines.append(f"You last ran on {last.created_at:%Y-%m-%d %H:%M} UTC{commit}.")
    return lines


async def _earlier_pull(ctx: SessionContext) -> list[str]:
    if "commit" not in ctx.agent.granted_tools or (pull := await last_pull(ctx)) is None:
        return []
    if pull.state == "open":
        return [f"Your pull request #{pull.number} is still open, so this run cannot commit."]
    if pull.merged_at:
        return []
    return [f"Your pull request #{pull.number} was closed unmerged. Do not propose it again."]


async def _show_release(ctx: SessionContext, release: Release) -> list[str]:
    shown = as_data(
        "release",
        await prose(release.body) or "It has no description.",
        tag=release.tag,
        name=await prose(release.name) or None,
        prerelease=release.prerelease or None,
    )
    tag = f"refs/tags/{release.tag}"
    try:
        previous = await ctx.repo.releases.before(release.tag)
        if previous:
            commits = await ctx.repo.releases.commits_between(previous, release.tag)
        else:
            commits = (await ctx.repo.git.commits(tag))[::-1]
    except (NotFound, Refused):  # GitHub refuses to compare a very large release.
        return [shown, "Its commits could not be listed."]
    lines = []
    for each in commits[-MAX_RELEASE_COMMITS:]:
        subject = await prose(each.message.partition("\n")[0][:200])
        lines.append(f"{each.sha[:12]} {each.author_name}: {subject}")
    label = "commits since the previous release" if previous else "newest commits"
    left_out = len(commits) - len(lines)
    earlier = plural(left_out, "earlier commit is", "earlier commits are")
    note = [f"{earlier} not shown."] if left_out else []
    listed = visible_code("\n".join(lines)) or "None."
    return [shown, as_data(label, listed, previous_release=previous), *note]
