"""Decides what became of each finding by the time that its pull request closed."""

import logging
from collections.abc import Collection, Sequence

from repocrew.review.feedback import PostedFinding
from repocrew.review.repeats import StoredFinding
from repocrew.store.outcomes import FindingOutcome
from repocrew.workspace.comparing import changed_files, with_patch
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.patches import parse

log = logging.getLogger(__name__)


async def outcomes_of(
    findings: Sequence[PostedFinding],
    objects: ObjectStore,
    final_head: str,
    *,
    rejected: Collection[str],
    resolved: Collection[str],
) -> dict[tuple[str, str], FindingOutcome]:
    """Keyed by agent and finding. `rejected` and `resolved` hold the findings' markers."""
    outcomes: dict[tuple[str, str], FindingOutcome] = {}
    for head in dict.fromkeys(posted.head for posted in findings):
        made_here = [posted for posted in findings if posted.head == head]
        try:
            patches = await _patches(objects, head, final_head, {p.finding.path for p in made_here})
        except WorkspaceError as error:
            # After a force push GitHub may drop the commit. No outcome is better than a guess.
            log.warning("The findings on %s get no outcome: %s", head[:12], error)
            continue
        for posted in made_here:
            outcome: FindingOutcome
            if posted.marker in rejected:
                outcome = "dismissed"
            elif posted.called_fixed or touches(patches.get(posted.finding.path), posted.finding):
                outcome = "addressed"
            else:
                outcome = "dismissed" if posted.marker in resolved else "ignored"
            outcomes[posted.agent, posted.finding.id] = outcome
    return outcomes


def touches(patch: str | None, finding: StoredFinding) -> bool:
    """Whether a later patch of the finding's file changes the finding's lines."""
    lines = list(parse(patch or ""))
    if finding.side == "LEFT":
        # The finding is about a deleted line, so putting that line back addresses it.
        added = {" ".join(line.text[1:].split()) for line in lines if line.new and not line.old}
        return bool(finding.spot.code) and finding.spot.code in added
    if not finding.line:
        return any(line.hunk for line in lines)
    first, last = sorted((finding.start_line or finding.line, finding.line))
    previous = 0
    for line in lines:
        previous = line.old or previous
        is_removed = line.old and not line.new and first <= line.old <= last
        is_inserted_within = line.new and not line.old and first <= previous < last
        if is_removed or is_inserted_within:
            return True
    return False


async def _patches(
    objects: ObjectStore, old: str, new: str, paths: Collection[str]
) -> dict[str, str]:
    """By the paths at `old`. The trees are compared directly, so a rebase changes nothing."""
    if old == new:
        return {}
    return {
        path: (await with_patch(objects, old, new, file)).patch or ""
        for file in await changed_files(objects, old, new)
        if (path := file.previous_path or file.path) in paths
    }
