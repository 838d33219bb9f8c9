"""A session's model calls: within its budget, fitted to the context window, and recorded."""

import asyncio
from collections.abc import Sequence

from repocrew.catalog.connectors import Choice, visible_connectors
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.llm.answer import Answer
from repocrew.llm.context import Json, compact, estimate_tokens
from repocrew.llm.errors import ContextTooLong, ModelError
from repocrew.sessions import budget
from repocrew.sessions.journal import Journal
from repocrew.sessions.steps import Message, SideCall, Turn, Window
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
        self._choice: Choice | None = None
        self._model = ""

    async def window(self) -> int | None:
        """The tokens that a request may hold, if that is known."""
        declared = (await self._chosen()).connector.context_window
        return self._journal.transcript.window or (declared and int(declared * USABLE_WINDOW))

    async def take_turn(self, tools: Sequence[Json]) -> None:
        transcript = self._journal.transcript
        left, window = await self._allowance(), await self.window()
        size = transcript.tokens + estimate_tokens(tools)
        await self._check_turn(left, min(size, window or size))
        whole = transcript.messages()
        messages = compact(whole, window - estimate_tokens(tools)) if window else whole
        try:
            answer = await self._complete(messages, tools)
        except ContextTooLong as error:
            await self._shrink_window(estimate_tokens([messages, tools]), error)
            return
        if answer.prompt_was_cut:
            self._fell_short("The model endpoint cut the prompt: its context window is too small.")
        if messages[1] != whole[1]:
            self._fell_short("The first prompt was shortened to fit the context window.")
        await self._journal.record(Turn(answer=answer))

    async def side_call(
        self,
        key: str,
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        output_schema: Json | None = None,
        seconds: float | None = None,
    ) -> Answer:
        side_calls = self._journal.transcript.side_calls
        if key not in side_calls:
            await self._allowance()
            async with asyncio.timeout(seconds):
                answer = await self._complete(messages, tools, output_schema)
            request = digest(messages, tools, output_schema)
            await self._journal.record(SideCall(key=key, digest=request, answer=answer))
        return side_calls[key].answer

    async def _allowance(self) -> budget.Allowance:
        services, session = self._ctx.services, self._ctx.session
        return await services.db.read(budget.allowance, services.catalog.environment, session)

    async def _check_turn(self, left: budget.Allowance, request_tokens: int) -> None:
        transcript = self._journal.transcript
        limit = budget.max_turns(self._ctx.session, self._ctx.policy)
        if 0 < limit <= transcript.turns:
            raise Stopped("budget_exceeded", f"The budget of {limit} turns is spent.")
        # The next call repeats the whole conversation, so it costs at least as much as the last.
        last = transcript.last_answer
        last_tokens = last.prompt_tokens + last.completion_tokens if last else 0
        tokens = max(request_tokens, last_tokens)
        cents = last.cost_cents * tokens / last_tokens if last and last.cost_cents else 0
        is_last = limit == transcript.turns + 1 or left.tokens <= tokens or left.cents <= cents
        if is_last and not transcript.told["last_turn"]:
            await self._journal.record(Message(text=LAST_TURN, reason="last_turn"))

    async def _shrink_window(self, refused: int, error: ContextTooLong) -> None:
        named = int(error.window * USABLE_WINDOW) if error.window else refused
        window = min(named, refused * 2 // 3)
        nothing_left_to_cut = refused > 1.2 * (self._journal.transcript.window or refused)
        if window < SMALLEST_WINDOW or nothing_left_to_cut:
            raise error
        await self._journal.record(Window(tokens=window))

    def _fell_short(self, note: str) -> None:
        self._ctx.progress.note(note)
        self._ctx.progress.incomplete = True

    async def _complete(
        self, messages: Sequence[Json], tools: Sequence[Json], output_schema: Json | None = None
    ) -> Answer:
        agent, models, choice = self._ctx.agent, self._ctx.services.models, await self._chosen()
        self._model = self._model or await models.resolve(
            choice.connector,
            agent.model_candidates,
            hint=agent.model_is_hint or choice.fell_back,
            allow_private=choice.allow_private,
        )
        return await models.complete(
            choice.connector,
            self._model,
            messages,
            tools,
            allow_private=choice.allow_private,
            temperature=agent.temperature,
            reasoning_effort=agent.reasoning_effort,
            output_schema=output_schema,
            ids_in_use=self._journal.transcript.call_ids,
        )

    async def _chosen(self) -> Choice:
        if self._choice is None:
            ctx, scopes = self._ctx, scopes_of(self._ctx.session.repository)
            visible = await ctx.services.db.read(visible_connectors, scopes, ctx.policy)
            self._choice = ctx.services.connectors.choose(ctx.agent, visible, ctx.policy)
        if self._choice is None:
            raise ModelError("No model is configured: set OPENAI_BASE_URL and REPOCREW_MODEL.")
        return self._choice
