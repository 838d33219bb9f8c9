"""Refuses a call that a model sent too early, in one turn with the calls that it depends on."""

from collections.abc import Mapping, Sequence

from repocrew.agents.toolset import COMMITTING, EDITING
from repocrew.llm.answer import Call
from repocrew.sessions.transcripts.steps import Result
from repocrew.tools.tool import Tool

ALONG_WITH_READS = (
    "Not run: you sent it along with reads whose results you had not seen. "
    "Read them, and send it again if it still holds."
)
AFTER_A_FAILURE = (
    "Not run: `{name}`, which you sent in the same turn, did not go through. "
    "Deal with that first, then send this again."
)
BEFORE_ITS_EDITS = "Not run: edits follow it in the same turn. Commit once they have succeeded."

_CHANGES_CODE = EDITING | COMMITTING
_BUILDS_ON_EDITS = COMMITTING | {"open_pull_request", "update_pull_request", "reply_to_thread"}


def order_problem(
    call: Call, turn: Sequence[Call], tools: Mapping[str, Tool], results: Mapping[str, Result]
) -> str | None:
    """Returns what to tell the model if the call must not run yet."""
    offered = [tools[each.name] for each in turn if each.name in tools]
    if tools[call.name].writes and any(tool.traits.effect == "read" for tool in offered):
        return ALONG_WITH_READS
    if call.name in _BUILDS_ON_EDITS and (failed := _failed_change(turn, results)):
        return AFTER_A_FAILURE.format(name=failed)
    return BEFORE_ITS_EDITS if _commits_too_early(call, turn) else None


def _failed_change(turn: Sequence[Call], results: Mapping[str, Result]) -> str | None:
    """The name of an edit or a commit in the turn that has not gone through."""
    for call in turn:
        result = results.get(call.id)
        if result and result.outcome != "done" and call.name in _CHANGES_CODE:
            return call.name
    return None


def _commits_too_early(call: Call, turn: Sequence[Call]) -> bool:
    """Whether it is the turn's last commit, and edits that may yet fail come after it."""
    committing = {"commit", "push_fix"}
    if call.name not in committing or call not in turn:
        return False
    later = {each.name for each in turn[turn.index(call) + 1 :]}
    return bool(later & EDITING) and not later & committing
