"""The six events, and what a hook's response does at each."""

from collections.abc import Mapping, Sequence

from repocrew.agents.hooks import Hook, HookEvent, HookRule
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension, Objection, Stopped
from repocrew.extensions.hooks.protocol import Response, tool_events
from repocrew.extensions.hooks.running import HookRunner
from repocrew.extensions.programs import SESSION_FILES
from repocrew.github import Unavailable
from repocrew.llm.answer import Call
from repocrew.sandbox import WORK
from repocrew.store.models import Conclusion
from repocrew.tools.tool import Json

MAX_SENT_ON = 8


class Hooks(Extension):
    def __init__(
        self, ctx: SessionContext, runner: HookRunner, declared_names: Mapping[str, str]
    ) -> None:
        """`declared_names` has the tools that the model knows by another name than matchers do."""
        self._ctx = ctx
        self._runner = runner
        self._declared_names = declared_names

    async def on_prompt(self, prompt: str) -> str:
        started = await self._fire("SessionStart", "startup", source="startup")
        submitted = await self._fire("UserPromptSubmit", prompt=prompt)
        self._record_idle_blocks("SessionStart", started)
        if reason := _joined([each.block or each.halt for each in submitted]):
            raise Stopped("failure", f"A UserPromptSubmit hook blocked the task: {reason}")
        return _joined([each.context or each.printed for each in (*started, *submitted)])

    async def before_call(self, call: Call) -> Objection | None:
        responses = await self._fire_for("PreToolUse", call)
        if reason := _joined([each.block or each.halt for each in responses]):
            return Objection(f"A hook blocked this call: {reason}")
        if fault := _joined([each.fault for each in responses if not each.ran]):
            return Objection(f"This call is refused, because a hook that guards it {fault}")
        reason = _joined([each.ask for each in responses])
        return Objection(reason, ask=True) if reason else None

    async def after_call(self, call: Call, result: str) -> str:
        try:
            responses = await self._fire_for("PostToolUse", call, tool_response=result)
        except Unavailable as error:
            # Waiting out the outage would repeat the call, which is made and not yet recorded.
            self._ctx.progress.note(f"A PostToolUse hook could not run: {error}")
            return ""
        said = _joined([text for r in responses for text in (r.block or r.halt, r.context)])
        return said and f"A hook says: {said}"

    async def before_stop(self, answer: str, times_sent_on: int) -> str | None:
        facts = {"stop_hook_active": times_sent_on > 0, "last_assistant_message": answer}
        responses = await self._fire("Stop", None, times_sent_on, **facts)
        reason = _joined([each.block for each in responses])
        if not reason or any(each.halt for each in responses):
            return None
        if times_sent_on < MAX_SENT_ON:
            return f"A Stop hook finds the work unfinished: {reason}"
        self._ctx.progress.note(f"A Stop hook still objected after {MAX_SENT_ON} tries: {reason}")
        self._ctx.progress.incomplete = True
        return None

    async def on_end(self, conclusion: Conclusion) -> None:
        ended = await self._fire("SessionEnd", "other", reason="other", conclusion=conclusion)
        self._record_idle_blocks("SessionEnd", ended)

    async def _fire(
        self, event: HookEvent, subject: str | None = None, occasion: int = 0, **facts: object
    ) -> list[Response]:
        hooks = self._ctx.agent.hooks_for(event, subject)
        return [await self._run(event, hook, facts, occasion) for hook in hooks]

    async def _fire_for(self, event: HookEvent, call: Call, **facts: object) -> list[Response]:
        name = self._declared_names.get(call.name, call.name)
        return [
            await self._run(event, hook, {**use, "tool_use_id": call.id, **facts}, call.id)
            for rule in self._ctx.agent.hooks.get(event, ())
            if (rule.matches(name) or rule.matches(call.name)) and not self._passes_by(rule)
            for use in tool_events(rule, name, call.arguments, _files_for(event))
            for hook in rule.hooks
        ]

    def _passes_by(self, rule: HookRule) -> bool:
        """In Claude Code an answer is no call, so a guard for all tools must not swallow it."""
        return self._ctx.is_reply and rule.matches("any_tool")

    async def _run(self, event: HookEvent, hook: Hook, facts: Json, occasion: object) -> Response:
        session_id = str(self._ctx.session.id)
        told = {"hook_event_name": event, "session_id": session_id, "cwd": _files_for(event)}
        response = await self._runner.run(hook, told | facts, occasion)
        if response.fault:
            self._ctx.progress.note(f"A {event} hook {response.fault}")
        return response

    def _record_idle_blocks(self, event: HookEvent, responses: Sequence[Response]) -> None:
        if reason := _joined([each.block for each in responses]):
            self._ctx.progress.note(f"A {event} hook, which cannot block, objected: {reason}")


def _files_for(event: HookEvent) -> str:
    """Guards compare paths with the project's folder, and see nothing that the model wrote."""
    return WORK if event == "PreToolUse" else SESSION_FILES


def _joined(texts: Sequence[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))
