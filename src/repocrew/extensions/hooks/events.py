"""The six events, and what a hook's response does at each."""

from collections.abc import Mapping, Sequence

from repocrew.agents.hooks import Hook, HookEvent, HookRule
from repocrew.context.session import SessionContext
from repocrew.extensions.base import CallCheck, Extension, Stopped
from repocrew.extensions.hooks.conditions import applies
from repocrew.extensions.hooks.protocol import (
    HookResponse,
    permission_mode,
    tool_events,
    updated_arguments,
)
from repocrew.extensions.hooks.running import HookRunner
from repocrew.extensions.programs import SESSION_FILES
from repocrew.github import Unavailable
from repocrew.llm.answer import Call
from repocrew.sandbox import WORK
from repocrew.store.models import Conclusion
from repocrew.tools.tool import Json

MAX_CONTINUATIONS = 8


class HooksExtension(Extension):
    def __init__(
        self, ctx: SessionContext, runner: HookRunner, declared_names: Mapping[str, str]
    ) -> None:
        """`declared_names` maps the names under which MCP tools are offered to their own."""
        self._ctx = ctx
        self._runner = runner
        self._declared_names = declared_names
        # The reason of a hook that answered `continue: false`.
        self._halt = ""

    async def on_prompt(self, prompt: str) -> str:
        started = await self._fire("SessionStart", "startup", source="startup")
        submitted = await self._fire("UserPromptSubmit", prompt=prompt)
        self._note_ignored_blocks("SessionStart", started)
        if reason := _joined([each.block or each.halt for each in submitted]):
            raise Stopped("failure", f"A UserPromptSubmit hook blocked the task: {reason}")
        return _joined([each.context or each.printed for each in (*started, *submitted)])

    async def before_call(self, call: Call) -> CallCheck:
        self._stop_if_halted()
        fired = await self._fire_for_call("PreToolUse", call)
        responses = [response for _, response in fired]
        self._halt = _joined([each.halt for each in responses])
        self._stop_if_halted()
        context = _joined([each.context for each in responses])
        remark = context and f"A hook says: {context}"
        if reason := _joined([each.block or each.halt for each in responses]):
            return CallCheck(f"A hook blocked this call: {reason}", remark=remark)
        if fault := _joined([each.fault for each in responses if not each.ran]):
            return CallCheck(f"This call is refused, because a hook that guards it {fault}")
        arguments = call.arguments
        for sent, response in fired:
            if response.updated_input is not None:
                arguments = updated_arguments(call.name, arguments, sent, response.updated_input)
        question = _joined([each.ask for each in responses])
        return CallCheck(question=question, remark=remark, arguments=arguments)

    async def after_call(self, call: Call, result: str) -> str:
        result = self._ctx.services.redact(result)
        try:
            fired = await self._fire_for_call("PostToolUse", call, tool_response=result)
        except Unavailable as error:
            # Retrying after the outage would repeat the tool call, which is not recorded yet.
            self._ctx.progress.note(f"A PostToolUse hook could not run: {error}")
            return ""
        # The session stops at its next step, so that this call's result is recorded.
        self._halt = _joined([each.halt for _, each in fired])
        said = _joined([text for _, r in fired for text in (r.block or r.halt, r.context)])
        return said and f"A hook says: {said}"

    def _stop_if_halted(self) -> None:
        if self._halt and not self._ctx.is_reply:
            raise Stopped("failure", f"A hook stopped the session: {self._halt}")

    async def before_stop(self, answer: str, times_continued: int) -> str | None:
        self._stop_if_halted()
        facts = {"stop_hook_active": times_continued > 0, "last_assistant_message": answer}
        responses = await self._fire("Stop", None, times_continued, **facts)
        reason = _joined([each.block or each.context for each in responses])
        if not reason or any(each.halt for each in responses):
            return None
        if times_continued < MAX_CONTINUATIONS:
            return f"A Stop hook finds the work unfinished: {reason}"
        self._ctx.progress.note(
            f"A Stop hook still objected after {MAX_CONTINUATIONS} tries: {reason}"
        )
        self._ctx.progress.incomplete = True
        return None

    async def on_end(self, conclusion: Conclusion) -> None:
        ended = await self._fire("SessionEnd", "other", reason="other", conclusion=conclusion)
        self._note_ignored_blocks("SessionEnd", ended)

    async def _fire(
        self, event: HookEvent, subject: str | None = None, occasion: int = 0, **facts: object
    ) -> list[HookResponse]:
        # As in Claude Code, `if` tests a tool call, so on other events it never holds.
        hooks = [hook for hook in self._ctx.agent.hooks_for(event, subject) if not hook.condition]
        return [await self._run(event, hook, facts, occasion) for hook in hooks]

    async def _fire_for_call(
        self, event: HookEvent, call: Call, **facts: object
    ) -> list[tuple[Json, HookResponse]]:
        """Each hook's response, with the `tool_input` that it was sent."""
        name = self._declared_names.get(call.name, call.name)
        facts["tool_use_id"] = call.id
        return [
            (use["tool_input"], await self._run(event, hook, use | facts, call.id))
            for rule in self._ctx.agent.hooks.get(event, ())
            if (rule.matches(name) or rule.matches(call.name)) and not self._skips_reply(rule)
            for use in tool_events(rule, name, call.arguments, _cwd_for(event))
            for hook in rule.hooks
            if not hook.condition or applies(hook.condition, name, use["tool_input"])
        ]

    def _skips_reply(self, rule: HookRule) -> bool:
        """In Claude Code a reply is not a tool call, so a hook for all tools must not block it."""
        matches_every_tool = rule.matches("any_tool")
        return self._ctx.is_reply and matches_every_tool

    async def _run(
        self, event: HookEvent, hook: Hook, facts: Json, occasion: object
    ) -> HookResponse:
        ctx = self._ctx
        common = {
            "hook_event_name": event,
            "session_id": str(ctx.session.id),
            "cwd": _cwd_for(event),
            "permission_mode": permission_mode(ctx.agent),
            "agent_type": ctx.agent.handle,
        }
        response = await self._runner.run(hook, common | facts, occasion)
        if response.fault:
            ctx.progress.note(f"A {event} hook {response.fault}")
        if response.notice:
            ctx.progress.note(f"A {event} hook says: {response.notice[:500]}")
        return response

    def _note_ignored_blocks(self, event: HookEvent, responses: Sequence[HookResponse]) -> None:
        if reason := _joined([each.block for each in responses]):
            self._ctx.progress.note(f"A {event} hook, which cannot block, objected: {reason}")


def _cwd_for(event: HookEvent) -> str:
    """PreToolUse hooks get the default branch, so that the model's edits cannot sway a guard."""
    return WORK if event == "PreToolUse" else SESSION_FILES


def _joined(texts: Sequence[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))
