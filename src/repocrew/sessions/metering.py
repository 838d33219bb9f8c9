"""Keeps a session's accounts and its status up to date during one model call."""

import sqlalchemy as sa

from repocrew.context.session import SessionContext
from repocrew.llm import prices
from repocrew.llm.answer import Answer
from repocrew.llm.completion import TokenUsage
from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError, ModelUnavailable
from repocrew.llm.model_call import CallObserver
from repocrew.sessions import budget, lease
from repocrew.store import sessions, usage
from repocrew.store.usage import Spent

_NOTHING = Spent(0, 0, 0)


class CallMeter(CallObserver):
    """Charges each request's estimate before it is sent, and corrects that when it is answered.

    So a request that is cancelled, breaks off or dies with the server still counts.
    """

    def __init__(self, ctx: SessionContext, connector: Connector, cached_tokens: int) -> None:
        """`cached_tokens` is how much of the prompt the model is expected to have cached."""
        self._ctx = ctx
        self._connector = connector
        self._cached_tokens = cached_tokens
        self._estimate = _NOTHING
        self._has_waited = False

    async def on_request(self, model: str, estimated_tokens: int) -> None:
        if self._has_waited:
            # During the wait, the repository may have been paused or a budget spent.
            await budget.allowance(self._ctx)
        cached = min(self._cached_tokens, estimated_tokens)
        expected = TokenUsage(prompt=estimated_tokens, cache_read=cached)
        cents = prices.cost_cents(self._connector, model, expected)
        self._estimate = _spent(expected, cents)
        # The endpoint may yet report a cost, so only the answer can mark the cost as unknown.
        await self._ctx.services.db.write(self._charge, self._estimate)

    async def on_refused(self) -> None:
        await self._ctx.services.db.write(self._charge, _minus(_NOTHING, self._estimate))

    def settle(self, db: sa.Connection, answer: Answer) -> None:
        spent = _spent(answer.usage, answer.cost_cents)
        self._charge(db, _minus(spent, self._estimate), is_priced=answer.cost_cents is not None)

    async def on_wait(self, model: str, error: ModelUnavailable) -> None:
        self._has_waited = True
        text = self._ctx.services.redact(f"Waiting for the model {model}. {error}")
        if text != self._ctx.progress.waiting_for:
            self._ctx.progress.waiting_for = text
            await self._ctx.services.db.write(self._store_waiting, text)

    async def on_fallback(self, failed: str, error: ModelError, following: str) -> None:
        self._ctx.progress.note(f"It moved from the model {failed} to {following}. {error}")

    def _store_waiting(self, db: sa.Connection, text: str) -> None:
        """Stores only this field, since the rest in memory may belong to a step not yet stored."""
        stored = sessions.get(db, self._ctx.session.id).progress
        progress = stored.model_dump(mode="json") | {"waiting_for": text}
        lease.update_session(db, self._ctx.session, progress=progress)

    def _charge(self, db: sa.Connection, spent: Spent, *, is_priced: bool = True) -> None:
        session = self._ctx.session
        lineage, cents = [*session.origin.callers, session.id], spent.cost_cents
        sessions.charge(
            db, lineage, spent.tokens, cents if is_priced else None, spent.cached_tokens
        )
        usage.add(db, session.repository.id, session.agent, spent)


def _spent(used: TokenUsage, cents: float | None) -> Spent:
    tokens = used.prompt + used.completion
    unpriced_tokens = tokens if cents is None else 0
    return Spent(0, tokens, cents or 0, used.cache_read, unpriced_tokens)


def _minus(spent: Spent, earlier: Spent) -> Spent:
    return Spent._make(now - before for now, before in zip(spent, earlier, strict=True))
