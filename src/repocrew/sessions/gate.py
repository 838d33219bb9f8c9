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
from repocrew.sessions.call_order import order_problem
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

INTERRUPTED = (
    "This call was interrupted by a restart, and may or may not have taken effect. "
    "It was not run again. Check, and call it again if that is safe."
)


# Repeating the step would report the command as interrupted, since its start is already stored.
# So an outage is waited out here. That is safe, as a command needs GitHub only before it runs.
_wait_out_outages = retry(
    retry=retry_if_exception_type(Unavailable),
    wait=wait_exponential(max=30),
    stop=stop_after_delay(3600),
    reraise=True,
)


class MustWait(Exception):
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

    async def run_call(self, call: Call, *, turn: Sequence[Call] = ()) -> Result:
        """Runs a call from the model. `turn` holds all the calls that it sent together."""
        tool = self.tools.get(call.name)
        if tool is None:
            names = ", ".join(self.tools) or "none"
            return await self._record(call, f"There is no such tool. You have: {names}.", "error")
        results = self._journal.transcript.results
        if problem := call.problem or order_problem(call, turn, self.tools, results):
            return await self._record(call, problem, "error")
        return await self._run(call, tool)

    async def run_own_call(self, call: Call, tool: Tool | None = None) -> Result:
        """Runs the session's own call, once for each id. A given `tool` need not be offered."""
        transcript = self._journal.transcript
        if call.id not in transcript.own_calls:
            await self._journal.record(OwnCall(call=call))
        if call.id in transcript.results:
            return transcript.results[call.id]
        call = transcript.own_calls[call.id]
        return await (self._run(call, tool) if tool else self.run_call(call))

    async def _run(self, call: Call, tool: Tool) -> Result:
        if call.id in self._journal.transcript.started:
            return await self._record(call, INTERRUPTED, "error")
        self._ctx.call_id = call.id
        # After the agent has stopped, a reply can only be the closing post of its answer.
        self._ctx.is_reply = bool(self._journal.transcript.stop) and tool.name in toolset.REPLYING
        remarks: list[str] = []
        try:
            call = await self._authorize(call, tool, remarks)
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

    async def _authorize(self, call: Call, tool: Tool, remarks: list[str]) -> Call:
        """Returns the call as it may run, or raises. Adds what hooks say to `remarks`."""
        arguments, reasons_to_ask = tool.parse(call.arguments), []
        for extension in self._extensions:
            check = await extension.before_call(call)
            remarks.append(check.remark)
            if check.refusal:
                raise ToolError(check.refusal)
            if check.question:
                reasons_to_ask.append(f"A hook asks: {check.question}")
            if check.arguments is not None:
                call = call.model_copy(update={"arguments": check.arguments})
                arguments = tool.parse(call.arguments)
        transcript = self._journal.transcript
        reasons_to_ask += await unattended.check_call(self._ctx, transcript, tool, arguments)
        if reasons_to_ask or self._policy_pauses(tool):
            await self._require_approval(call, tool, arguments, reasons_to_ask)
        return call

    async def _require_approval(
        self, call: Call, tool: Tool, arguments: Json, reasons_to_ask: Sequence[str]
    ) -> None:
        if self._ctx.agent.dont_ask:
            raise ToolError("This call needs a person's approval, and this agent never asks.")
        ctx = self._ctx
        approval_id = digest(ctx.session.token, call.model_dump(), ctx.workspace.fingerprint())
        approval = await ctx.services.db.read(approvals.find, ctx.session.id, approval_id)
        if approval is None:
            await self._request_approval(call, tool, arguments, approval_id, reasons_to_ask)
        if approval is None or approval.state == "pending":
            raise MustWait
        await self._apply_decision(approval)

    def _policy_pauses(self, tool: Tool) -> bool:
        ctx = self._ctx
        names = {tool.name, tool.declared_name or tool.name}
        if any(map(ctx.agent.asks_before, names)) and not ctx.progress.approved_all:
            return True
        policy = ctx.agent.approval
        if ctx.progress.approved_all and policy == "commits":
            policy = "diffs"
        policy = toolset.stricter(policy, ctx.policy.min_approval)
        origin = ctx.session.origin
        # An unattended run starts without outsiders' text, so `unattended.check_call` decides.
        if origin.standing.outsider_item and not origin.event.is_unattended:
            policy = toolset.stricter(policy, "diffs")
        return tool.traits.pauses_from in POLICIES[: POLICIES.index(policy) + 1]

    async def _request_approval(
        self,
        call: Call,
        tool: Tool,
        arguments: Json,
        approval_id: str,
        reasons_to_ask: Sequence[str],
    ) -> None:
        ctx = self._ctx
        if tool.preview:
            preview = await tool.preview(ctx, **arguments)
        else:
            preview = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        preview = ctx.services.redact("\n\n".join([preview, *reasons_to_ask]))
        await self._journal.record(
            Asked(call_id=call.id, approval_id=approval_id, name=tool.name, preview=preview),
            also=lambda db: approvals.request(db, ctx.session.id, approval_id, tool.name, preview),
        )

    async def _apply_decision(self, approval: Approval) -> None:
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
        # The parts are clipped separately, so that remarks never take room from the result.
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
