"""Checks that a tool call is offered, valid, permitted and approved, then runs and records it."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from repocrew.agents import toolset
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.github import NoAccess, NotFound, Refused, Unavailable
from repocrew.llm.answer import Call
from repocrew.sandbox import SandboxUnavailable
from repocrew.sessions import unattended
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Asked, Decided, OwnCall, Result, Started
from repocrew.store import approvals
from repocrew.store.approvals import Approval
from repocrew.text.digest import digest
from repocrew.text.outgoing import clip_middle
from repocrew.tools.tool import Json, Tool
from repocrew.workspace.errors import WorkspaceError

MAX_RESULT_BYTES = 30_000
POLICIES: tuple[toolset.Approval, ...] = get_args(toolset.Approval)

PUT_OFF = (
    "Not run: you sent it along with reads whose results you had not seen. "
    "Read them, and send it again if it still holds."
)
AFTER_A_FAILURE = (
    "Not run: `{name}`, which you sent in the same turn, did not go through. "
    "Deal with that first, then send this again."
)
BEFORE_ITS_EDITS = "Not run: edits follow it in the same turn. Commit once they have succeeded."
_CHANGES_CODE = toolset.EDITING | toolset.COMMITTING
_BUILDS_ON_EDITS = toolset.COMMITTING | {
    "open_pull_request",
    "update_pull_request",
    "reply_to_thread",
}
INTERRUPTED = (
    "This call was interrupted by a restart, and may or may not have taken effect. "
    "It was not run again. Check, and call it again if that is safe."
)


# A command needs GitHub only before it runs. Once its start is stored, a repeated step would
# report it as interrupted, so it waits here, within the session's time limit.
_wait_out_outages = retry(
    retry=retry_if_exception_type(Unavailable),
    wait=wait_exponential(max=30),
    stop=stop_after_delay(3600),
    reraise=True,
)


class Waits(Exception):
    """The session must pause: until another session ends, or else until a person decides."""

    def __init__(self, for_session: int | None = None) -> None:
        self.for_session = for_session


class _Rejected(Exception):
    pass


class Gate:
    def __init__(
        self,
        ctx: SessionContext,
        journal: Journal,
        tools: Mapping[str, Tool],
        extensions: Sequence[Extension],
    ) -> None:
        self.tools = tools
        self._ctx = ctx
        self._journal = journal
        self._extensions = extensions

    async def answer(self, call: Call, *, along_with: Sequence[Call] = ()) -> Result:
        """A call from the model. `along_with` are all the calls of its turn."""
        tool = self.tools.get(call.name)
        if tool is None:
            names = ", ".join(self.tools) or "none"
            return await self._record(call, f"There is no such tool. You have: {names}.", "error")
        if call.problem:
            return await self._record(call, call.problem, "error")
        if tool.writes and any(map(self._reads, along_with)):
            return await self._record(call, PUT_OFF, "error")
        if call.name in _BUILDS_ON_EDITS and (failed := self._failed_change(along_with)):
            return await self._record(call, AFTER_A_FAILURE.format(name=failed), "error")
        if _commits_too_early(call, along_with):
            return await self._record(call, BEFORE_ITS_EDITS, "error")
        return await self._pass(call, tool)

    async def make(self, call: Call, tool: Tool | None = None) -> Result:
        """The session's own call, made once for each id. A given `tool` need not be offered."""
        transcript = self._journal.transcript
        if call.id not in transcript.own_calls:
            await self._journal.record(OwnCall(call=call))
        if call.id in transcript.results:
            return transcript.results[call.id]
        call = transcript.own_calls[call.id]
        return await (self._pass(call, tool) if tool else self.answer(call))

    def _failed_change(self, calls: Sequence[Call]) -> str | None:
        """The name of an edit or a commit among the calls that has not gone through."""
        for call in calls:
            result = self._journal.transcript.results.get(call.id)
            if result and result.outcome != "done" and call.name in _CHANGES_CODE:
                return call.name
        return None

    def _reads(self, call: Call) -> bool:
        return call.name in self.tools and self.tools[call.name].traits.effect == "read"

    async def _pass(self, call: Call, tool: Tool) -> Result:
        if call.id in self._journal.transcript.started:
            return await self._record(call, INTERRUPTED, "error")
        self._ctx.call_id = call.id
        self._ctx.is_reply = bool(self._journal.transcript.stop) and tool.name in toolset.REPLYING
        remarks: list[str] = []
        try:
            call = await self._clear(call, tool, remarks)
            arguments = tool.parse(call.arguments)
            action = tool.action
            if tool.traits.effect == "run":
                await self._journal.record(Started(call_id=call.id))
                action = _wait_out_outages(action)
            text = await action(self._ctx, **arguments)
        except _Rejected as rejection:
            return await self._record(call, str(rejection), "rejected")
        except NoAccess:
            raise
        except (ToolError, WorkspaceError, SandboxUnavailable, Refused, NotFound) as error:
            return await self._record(call, str(error), "error", remarks)
        remarks += [await each.after_call(call, text) for each in self._extensions]
        return await self._record(call, text, "done", remarks)

    async def _clear(self, call: Call, tool: Tool, remarks: list[str]) -> Call:
        """Returns the call as it may run, or raises. Adds what hooks say to `remarks`."""
        arguments, doubts = tool.parse(call.arguments), []
        for extension in self._extensions:
            check = await extension.before_call(call)
            remarks.append(check.remark)
            if check.refusal:
                raise ToolError(check.refusal)
            if check.question:
                doubts.append(f"A hook asks: {check.question}")
            if check.arguments is not None:
                call = call.model_copy(update={"arguments": check.arguments})
                arguments = tool.parse(call.arguments)
        doubts += await unattended.check_call(self._ctx, self._journal.transcript, tool, arguments)
        if doubts or self._policy_pauses(tool):
            await self._require_approval(call, tool, arguments, doubts)
        return call

    async def _require_approval(
        self, call: Call, tool: Tool, arguments: Json, doubts: Sequence[str]
    ) -> None:
        if self._ctx.agent.dont_ask:
            raise ToolError("This call needs a person's approval, and this agent never asks.")
        ctx = self._ctx
        approval_id = digest(ctx.session.token, call.model_dump(), ctx.workspace.fingerprint())
        approval = await ctx.services.db.read(approvals.find, ctx.session.id, approval_id)
        if approval is None:
            await self._ask(call, tool, arguments, approval_id, doubts)
        if approval is None or approval.state == "pending":
            raise Waits
        await self._heed(approval)

    def _policy_pauses(self, tool: Tool) -> bool:
        ctx = self._ctx
        if ctx.agent.asks_before(tool.name) and not ctx.progress.approved_all:
            return True
        policy = ctx.agent.approval
        if ctx.progress.approved_all and policy == "commits":
            policy = "diffs"
        policy = toolset.stricter(policy, ctx.policy.min_approval)
        origin = ctx.session.origin
        # A run without an item starts with no outsider's text, so `unattended` judges its calls.
        if origin.standing.outsider_item and not origin.event.is_unattended:
            policy = toolset.stricter(policy, "diffs")
        return tool.traits.pauses_from in POLICIES[: POLICIES.index(policy) + 1]

    async def _ask(
        self, call: Call, tool: Tool, arguments: Json, approval_id: str, doubts: Sequence[str]
    ) -> None:
        ctx = self._ctx
        if tool.preview:
            preview = await tool.preview(ctx, **arguments)
        else:
            preview = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        preview = ctx.services.redact("\n\n".join([preview, *doubts]))
        await self._journal.record(
            Asked(call_id=call.id, approval_id=approval_id, name=tool.name, preview=preview),
            also=lambda db: approvals.request(db, ctx.session.id, approval_id, tool.name, preview),
        )

    async def _heed(self, approval: Approval) -> None:
        approved, by, note = approval.state == "approved", approval.decided_by, approval.note
        self._ctx.progress.approved_all |= approval.for_all
        if approval.id not in self._journal.transcript.decided:
            await self._journal.record(
                Decided(approval_id=approval.id, approved=approved, by=by, note=note)
            )
        if not approved:
            raise _Rejected(f"{by} rejected this call, so it was not run. {note}".strip())

    async def _record(
        self,
        call: Call,
        text: str,
        outcome: Literal["done", "error", "rejected"],
        remarks: Sequence[str] = (),
    ) -> Result:
        # They are clipped apart, so that what extensions add cannot cost a file its middle.
        parts = [
            f"Error: {text}" if outcome == "error" else text,
            "\n\n".join(filter(None, remarks)),
        ]
        redacted = map(self._ctx.services.redact, filter(None, parts))
        clipped = "\n\n".join(clip_middle(part, MAX_RESULT_BYTES) for part in redacted)
        await self._journal.record(
            Result(call_id=call.id, name=call.name, text=clipped, outcome=outcome)
        )
        return self._journal.transcript.results[call.id]


def _commits_too_early(call: Call, turn: Sequence[Call]) -> bool:
    """Whether it is the turn's last commit, and edits that may yet fail come after it."""
    committing = {"commit", "push_fix"}
    if call.name not in committing or call not in turn:
        return False
    later = {each.name for each in turn[turn.index(call) + 1 :]}
    return bool(later & toolset.EDITING) and not later & committing
