"""A session's model calls: within its budget, fitted to the context window, and recorded."""

import asyncio
from collections.abc import Sequence
from functools import partial

from repocrew.catalog.connectors import NO_MODEL, ConnectorChoice, visible_connectors
from repocrew.context.session import SessionContext
from repocrew.llm.answer import Answer
from repocrew.llm.compaction import OPENING
from repocrew.llm.error_responses import cut_prompt_message
from repocrew.llm.errors import ContextTooLong, ModelError, PromptCut
from repocrew.llm.messages import ChatMessage, Json, ToolDeclaration
from repocrew.llm.tokens import estimate_tokens
from repocrew.sessions import budget
from repocrew.sessions.metering import CallMeter
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Message, SideCall, Turn, Window
from repocrew.store.models import budgeted_tokens
from repocrew.store.scopes import scopes_of
from repocrew.text.digest import digest

LAST_TURN = (
    "This is your last turn: the budget allows no other. Finish now with what you have, and say "
    "what is left undone."
)
# The rest of the window is for the answer, and for the error in our estimate.
USABLE_WINDOW = 0.75
SMALLEST_WINDOW = 500


class ModelCaller:
    def __init__(self, ctx: SessionContext, journal: Journal) -> None:
        self._ctx = ctx
        self._journal = journal
        self._choice: ConnectorChoice | None = None
        self._chain: list[str] = []
        # A model that has answered is asked first, as it has the cache and knows its reasoning.
        self._last_model = journal.transcript.model
        # An earlier round may have been killed while it waited for the model.
        ctx.progress.waiting_for = ""

    async def window(self) -> int | None:
        """The tokens that a request may hold, if that is known."""
        declared = (await self._connector_choice()).connector.context_window
        return self._journal.transcript.window or (declared and int(declared * USABLE_WINDOW))

    async def take_turn(self, tools: Sequence[ToolDeclaration]) -> None:
        transcript, tool_tokens = self._journal.transcript, estimate_tokens(tools)
        left, window = await budget.allowance(self._ctx), await self.window()
        size = transcript.tokens + tool_tokens
        await self._check_turn(left, min(size, window or size))
        if window and transcript.tokens + tool_tokens > window:
            await self._compact(window, tool_tokens)
        messages = transcript.messages()
        try:
            answer, meter = await self._complete(messages, tools, None, transcript.cached_tokens)
        except ContextTooLong as error:
            await self._shrink_window(messages, tool_tokens, error)
        else:
            await self._journal.record(Turn(answer=answer), partial(meter.settle, answer=answer))

    async def side_call(
        self,
        key: str,
        messages: Sequence[ChatMessage],
        tools: Sequence[ToolDeclaration] = (),
        output_schema: Json | None = None,
        seconds: float | None = None,
    ) -> Answer:
        side_calls = self._journal.transcript.side_calls
        if key not in side_calls:
            await budget.allowance(self._ctx)
            async with asyncio.timeout(seconds):
                answer, meter = await self._complete(messages, tools, output_schema)
            step = SideCall(key=key, digest=digest(messages, tools, output_schema), answer=answer)
            await self._journal.record(step, partial(meter.settle, answer=answer))
        return side_calls[key].answer

    async def _check_turn(self, left: budget.Allowance, request_tokens: int) -> None:
        """Raises if no turn is left, and warns the model if this one is its last."""
        transcript = self._journal.transcript
        budget.check_turns(self._ctx, transcript.turns)
        tokens, cents = self._expected_cost(request_tokens)
        is_at_limit = budget.max_turns(self._ctx) == transcript.turns + 1
        is_last = is_at_limit or left.tokens <= tokens or left.cents <= cents
        if is_last and not transcript.told["last_turn"]:
            await self._journal.record(Message(text=LAST_TURN, reason="last_turn"))

    def _expected_cost(self, request_tokens: int) -> tuple[int, float]:
        """The tokens and cents that the next turn should take from the budget."""
        transcript = self._journal.transcript
        # The next call repeats the whole conversation, so it is at least as long as the last.
        last = transcript.last_answer
        last_tokens = last.prompt_tokens + last.completion_tokens if last else 0
        tokens = budgeted_tokens(max(request_tokens, last_tokens), transcript.cached_tokens)
        if not (last and last.cost_cents):
            return tokens, 0.0
        return tokens, last.cost_cents * tokens / budgeted_tokens(last_tokens, last.cached_tokens)

    async def _compact(self, window: int, tool_tokens: int) -> None:
        transcript = self._journal.transcript
        step = transcript.plan_compaction(window, tool_tokens, self._ctx.workspace.edits)
        if step is None:
            return
        first_prompt = transcript.messages()[OPENING - 1]["content"] or ""
        if step.clip_bytes and len(first_prompt.encode()) > step.clip_bytes:
            self._ctx.progress.note("The first prompt was shortened to fit the context window.")
            self._ctx.progress.incomplete = True
        await self._journal.record(step)

    async def _shrink_window(
        self, sent: Sequence[ChatMessage], tool_tokens: int, error: ContextTooLong
    ) -> None:
        """Records a smaller window for the next attempt, or raises if that cannot help."""
        refused = estimate_tokens(sent) + tool_tokens
        named = int(error.window * USABLE_WINDOW) if error.window else refused
        window = min(named, refused * 2 // 3)
        # A request well over the window that it was compacted to cannot be made any smaller.
        nothing_left_to_cut = refused > 1.2 * (self._journal.transcript.window or refused)
        # An endpoint that cuts prompts is misconfigured. Fitting the task to it would hide that.
        needed = estimate_tokens(sent[:OPENING]) + tool_tokens if type(error) is PromptCut else 0
        if window < SMALLEST_WINDOW + needed or nothing_left_to_cut:
            raise error
        await self._journal.record(Window(tokens=window))

    async def _complete(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[ToolDeclaration],
        output_schema: Json | None,
        cached_tokens: int = 0,
    ) -> tuple[Answer, CallMeter]:
        """The caller settles the meter, in the transaction that stores the answer."""
        ctx, choice = self._ctx, await self._connector_choice()
        model, *fallbacks = await self._models_to_try(choice)
        meter = CallMeter(ctx, choice.connector, cached_tokens)
        try:
            answer = await ctx.services.models.complete(
                choice.connector,
                model,
                messages,
                tools,
                allow_private=choice.allow_private,
                use_proxy=choice.use_proxy,
                fallbacks=fallbacks,
                temperature=ctx.agent.temperature,
                reasoning_effort=ctx.agent.reasoning_effort,
                output_schema=output_schema,
                ids_in_use=self._journal.transcript.call_ids,
                observer=meter,
            )
        finally:
            ctx.progress.waiting_for = ""
        self._last_model = answer.model
        if answer.prompt_was_cut:
            await ctx.services.db.write(meter.settle, answer)
            read = answer.prompt_tokens
            raise PromptCut(cut_prompt_message(choice.connector, read), read)
        return answer, meter

    async def _models_to_try(self, choice: ConnectorChoice) -> list[str]:
        agent = self._ctx.agent
        self._chain = self._chain or await self._ctx.services.models.resolve_chain(
            choice.connector,
            agent.model_candidates,
            hint=agent.model_is_hint or choice.fell_back,
            allow_private=choice.allow_private,
            use_proxy=choice.use_proxy,
        )
        return sorted(self._chain, key=lambda model: model != self._last_model)

    async def _connector_choice(self) -> ConnectorChoice:
        if self._choice is None:
            ctx, scopes = self._ctx, scopes_of(self._ctx.session.repository)
            visible = await ctx.services.db.read(visible_connectors, scopes, ctx.policy)
            connectors, member = ctx.services.connectors, ctx.crew.find(ctx.agent.handle)
            # The connector may have been removed since. Only an unlocked file may use another.
            may_fall_back = member and member.path and not ctx.agent.locked
            if not may_fall_back and (problem := connectors.provider_problem(ctx.agent, visible)):
                raise ModelError(problem)
            self._choice = connectors.choose(ctx.agent, visible, ctx.policy)
        if self._choice is None:
            raise ModelError(NO_MODEL)
        return self._choice
