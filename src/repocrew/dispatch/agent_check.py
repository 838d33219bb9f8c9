"""The check on a pull request that changes agent files. They are only parsed, never run."""

import asyncio
from collections.abc import Sequence

from repocrew.agents.files import AgentFiles, is_agent_path
from repocrew.agents.powers import PowerChange, power_changes
from repocrew.catalog import Crew
from repocrew.dispatch.inquiry import Inquiry
from repocrew.github import Annotation, CheckReport, HeadMoved
from repocrew.text.outgoing import clip, code_span, fenced, table_cell

NAME = "repocrew agent files"
MAX_ANNOTATIONS = 100


async def check_agent_files(inquiry: Inquiry, crew: Crew) -> None:
    repository, pull = inquiry.event.repository, inquiry.item.pull
    if pull is None or inquiry.event.kind not in {"opened", "reopened", "synchronize"}:
        return
    try:
        changes = await inquiry.changes()
    except HeadMoved:
        return
    changed = {name for f in changes.files for name in (f.filename, f.previous_filename) if name}
    is_home = repository.full_name.endswith("/.github")
    shared = is_home and any(is_agent_path(path, shared=True) for path in changed)
    linked = crew.files.sources - {*crew.instruction_files}
    if not (shared or changed & linked or any(map(is_agent_path, changed))):
        return
    base = changes.merge_base
    base = base or (await inquiry.repo.git.compare(pull.base_sha, pull.head_sha)).merge_base
    catalog = inquiry.services.catalog
    before, after = await asyncio.gather(
        *(catalog.files_at(repository, commit, shared=shared) for commit in (base, pull.head_sha))
    )
    report = _report(before, after, changed)
    await inquiry.outbox.once(
        inquiry.outbox.intent("check", inquiry.item.number, NAME),
        lambda intent: inquiry.repo.checks.create(NAME, pull.head_sha, report, intent),
    )


def _report(before: AgentFiles, after: AgentFiles, changed: set[str]) -> CheckReport:
    # What was wrong before, in a file that is left alone, is not this pull request's fault.
    known = set(before.errors)
    errors = [each for each in after.errors if each.path in changed or each not in known]
    warnings = [
        each
        for each in (*after.warnings, *(w for agent in after.agents for w in agent.warnings))
        if each.path in changed
    ]
    annotations = [Annotation(path=p.path, line=p.line, message=p.message) for p in errors]
    annotations += [
        Annotation(path=p.path, line=p.line, message=p.message, level="warning") for p in warnings
    ]
    listed = fenced("\n".join(map(str, errors[:MAX_ANNOTATIONS]))) if errors else ""
    summary = f"{listed}\n\n{_table(power_changes(before.agents, after.agents))}".strip()
    return CheckReport(
        title=f"{len(errors) or 'No'} error{'' if len(errors) == 1 else 's'} in agent files",
        summary=clip(summary, 50_000),
        conclusion="failure" if errors else "success",
        annotations=tuple(annotations[:MAX_ANNOTATIONS]),
    )


def _table(changes: Sequence[PowerChange]) -> str:
    if not changes:
        return "No agent gains or loses a power."
    rows = ["| Agent | Power | Gains | Loses |", "|---|---|---|---|"]
    for change in changes:
        gained, lost = (", ".join(map(code_span, names)) for names in (change.gained, change.lost))
        cells = (code_span(change.handle), change.power, gained, lost)
        rows.append(f"| {' | '.join(map(table_cell, cells))} |")
    return "\n".join(rows)
