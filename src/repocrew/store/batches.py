"""Sends database work to a thread in batches, as the hand-off costs more than most queries."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[[sa.Connection], Any]
Outcome = tuple[Any, Exception | None]

# A burst of deliveries fits in one batch, so that dispatching does not delay their answers.
MAX_BATCH = 1_000


class BatchQueue:
    def __init__(self, run: Callable[[Sequence[Work]], list[Outcome]], name: str) -> None:
        self._run = run
        self._thread = ThreadPoolExecutor(1, name)
        self._waiting: deque[tuple[Work, asyncio.Future[Any]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    def submit(self, work: Work) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _drain(self) -> None:
        while self._waiting:
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
            batch = {future: work for work, future in taken if not future.cancelled()}
            try:
                outcomes = await asyncio.wrap_future(
                    self._thread.submit(self._run, [*batch.values()])
                )
            except Exception as error:  # noqa: BLE001 - each caller gets it
                outcomes = [(None, error)] * len(batch)
            for future, (result, failure) in zip(batch, outcomes, strict=True):
                if future.cancelled():
                    continue
                if failure is None:
                    future.set_result(result)
                else:
                    future.set_exception(failure)


class BatchReader(BatchQueue):
    def __init__(self, engine: sa.Engine) -> None:
        super().__init__(partial(_read_batch, engine), "database-read")


def _read_batch(engine: sa.Engine, batch: Sequence[Work]) -> list[Outcome]:
    with engine.connect() as db:
        # `info` stays with the pooled connection, so clear the cache before a writer gets it.
        info = db.info
        info["results"] = {}
        try:
            return [outcome_of(db, work) for work in batch]
        finally:
            info.pop("results", None)


def outcome_of(db: sa.Connection, work: Work) -> Outcome:
    """Run the work, and return its result or its exception."""
    try:
        return work(db), None
    except StopIteration as error:  # A future cannot hold this exception.
        return None, RuntimeError(repr(error))
    except Exception as error:
        if db.invalidated:  # The connection is lost, so the whole batch fails.
            raise
        return None, error


def cached_per_batch(
    query: Callable[Concatenate[sa.Connection, P], T],
) -> Callable[Concatenate[sa.Connection, P], T]:
    """Run a query once for all the reads of a batch. They share its result, so none may change it.

    The result is fresh enough, since every read was waiting before the batch began.
    """

    @wraps(query)
    def shared(db: sa.Connection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        results: dict[object, T] = db.info.get("results", {})
        if (key := (query, repr(args), repr(kwargs))) not in results:
            results[key] = query(db, *args, **kwargs)
        return results[key]

    return shared
