"""What CI reported, as a model reads it: checks, commit statuses, and the logs of failed jobs."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.github import CheckRun, Job, NoAccess, NotFound, Refused
from repocrew.github.actions import FAILURES, LOG_BYTES
from repocrew.text import ci_log
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.outgoing import clip_middle

# The logs of the jobs that are shown share these bytes equally.
SHOWN_BYTES = 25_000
MAX_SHOWN_JOBS = 8
MAX_EXPLAINED_CHECKS = 5

HOW_TO_READ_MORE = (
    "To read what is left out, call `get_workflow_run_log` with `job_id`, and `start_line` or "
    "`search`."
)


async def show_checks(ctx: SessionContext, commit: str) -> str:
    checks, runs, statuses = await asyncio.gather(
        ctx.repo.checks.for_commit(commit), ctx.repo.actions.runs(commit), _statuses(ctx, commit)
    )
    lines = [f"check {c.name}: {c.conclusion or c.status}. {c.title}" for c in checks]
    lines += statuses or []
    lines += [f"workflow {r.name} (run_id {r.id}): {r.conclusion or r.status}" for r in runs]
    parts = [as_data("checks", visible_code("\n".join(lines))) if lines else "There are no checks."]
    # The summaries of our own checks are receipts and requests for approval.
    own_id = (await ctx.services.github.identity()).id
    failed = [each for each in checks if each.conclusion in FAILURES and each.app_id != own_id]
    parts += await asyncio.gather(
        *(_failure_details(ctx, c) for c in failed[:MAX_EXPLAINED_CHECKS])
    )
    if statuses is None:
        parts.append("Commit statuses are left out: the App lacks the `statuses` permission.")
    return "\n".join(filter(None, parts))


async def _statuses(ctx: SessionContext, commit: str) -> list[str] | None:
    """None if the App may not read them, as when an installation predates that permission."""
    try:
        statuses = await ctx.repo.checks.statuses(commit)
    except NoAccess:
        raise
    except (Refused, NotFound):
        return None
    return [
        f"status {each.context}: {each.state}. {each.description} {each.target_url}".rstrip()
        for each in statuses
    ]


async def _failure_details(ctx: SessionContext, check: CheckRun) -> str:
    annotations = await _annotations(ctx, check.id, 2_000) if check.annotation_count else ""
    text = f"{clip_middle(visible_code(check.summary), 2_000)}\n{annotations}".strip()
    return text and as_data("failed check", text, name=check.name)


async def _annotations(ctx: SessionContext, check_id: int, room: int) -> str:
    try:
        annotations = await ctx.repo.checks.annotations(check_id)
    except NotFound:
        return ""
    failures = [each for each in annotations if each.level == "failure"]
    lines = [f"{each.path}:{each.line}: {each.message[:600]}" for each in failures or annotations]
    return clip_middle(visible_code("\n".join(lines)), room)


async def show_run_log(
    ctx: SessionContext, run_id: int, job_id: int | None, start_line: int | None, search: str
) -> str:
    """The log of the job `job_id`, or else of each failed job."""
    jobs = await ctx.repo.actions.jobs(run_id)
    chosen = [job for job in jobs if (job.id == job_id if job_id else job.failed)]
    if job_id and not chosen:
        raise ToolError(f"That run has no job {job_id}.\n{_listing('jobs', jobs)}")
    if not chosen:
        return "No job of that run failed."
    return await _logs(ctx, [(run_id, job) for job in chosen], start_line, search)


async def failed_logs(ctx: SessionContext, run_ids: Sequence[int]) -> str:
    """The errors of the failed jobs of several runs, for a first prompt."""
    failed, notes = [], []
    for run_id in run_ids:
        try:
            failed += [(run_id, job) for job in await ctx.repo.actions.jobs(run_id) if job.failed]
        except NotFound:
            notes.append(f"GitHub has no logs of the workflow run {run_id}.")
    if failed:
        notes.append(await _logs(ctx, failed))
    return "\n".join(notes) or "No job failed, so the workflow itself may be invalid."


async def _logs(
    ctx: SessionContext,
    jobs: Sequence[tuple[int, Job]],
    start_line: int | None = None,
    search: str = "",
) -> str:
    """Each job comes with its run's id. The logs are read one at a time, as they can be large."""
    # A matrix fails in many jobs for one cause, so the first job of each failed step goes first.
    steps = [(run_id, job.failed_step) for run_id, job in jobs]
    order = sorted(range(len(jobs)), key=lambda n: steps[:n].count(steps[n]))
    jobs = [jobs[n] for n in order]
    shown, rest = jobs[:MAX_SHOWN_JOBS], jobs[MAX_SHOWN_JOBS:]
    room = SHOWN_BYTES // len(shown)
    parts = [await _log(ctx, run_id, job, room, start_line, search) for run_id, job in shown]
    left_out = defaultdict[int, list[Job]](list)
    for run_id, job in rest:
        left_out[run_id].append(job)
    for run_id, others in left_out.items():
        parts.append(_listing(f"failed jobs of run_id {run_id} that are not shown", others))
    return "\n".join([*parts, HOW_TO_READ_MORE])


async def _log(
    ctx: SessionContext, run_id: int, job: Job, room: int, start_line: int | None, search: str
) -> str:
    is_excerpt = not (start_line or search)
    annotations = await _annotations(ctx, job.check_run_id, room // 5) if is_excerpt else ""
    parts = [f"Annotations:\n{annotations}\nLog:"] if annotations else []
    room -= len(annotations.encode())
    try:
        log, is_cut = await ctx.repo.actions.log(job.id)
    except NotFound:
        parts.append("GitHub has no log of this job. It may have expired.")
    else:
        if is_cut:
            parts.append(f"[Only the last {LOG_BYTES >> 20} MiB of this log can be read.]")
        parts.append(await asyncio.to_thread(_log_text, log, room, start_line, search))
    facts = {"job": job.name, "run_id": run_id, "job_id": job.id, "conclusion": job.conclusion}
    return as_data("log", "\n".join(parts), **facts, failed_step=job.failed_step)


def _log_text(log: str, room: int, start_line: int | None, search: str) -> str:
    lines = ci_log.lines_of(log)
    if search:
        return ci_log.search(lines, search, start_line or 1, room)
    return ci_log.page(lines, start_line, room) if start_line else ci_log.excerpt(lines, room)


def _listing(label: str, jobs: Sequence[Job]) -> str:
    lines = "\n".join(f"job_id {job.id}: {job.name}" for job in jobs)
    return as_data(label, clip_middle(visible_code(lines), 1_500))
