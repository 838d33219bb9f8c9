"""Makes a form take effect once, however often it is sent, and carries its notice to the next page.

Each page has a random id. The same values sent from the same page to the same address are a
repeat, and get the first one's result.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from typing import Literal

from aiohttp import web
from pydantic import BaseModel
from yarl import URL

from repocrew.store import submissions
from repocrew.store.database import Database
from repocrew.web.dashboard.rendering import redirect
from repocrew.web.operations.errors import Conflict

NOTICE_PARAMETER = "notice"
POLL_SECONDS = 0.1
# The slowest form is a connector's test, which waits up to four minutes for the model.
WAIT_SECONDS = 250


class FormResult(BaseModel, frozen=True):
    """Where an accepted form leads, and what that page says about it."""

    location: str
    notice: str = ""
    tone: Literal["good", "warn", "bad"] = "good"


def submission_key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


async def submit_once(
    db: Database, key: str, handle: Callable[[], Awaitable[FormResult | web.Response]]
) -> web.Response:
    """`handle` returns a page if it refuses the form, which may then be sent again."""
    if earlier := await _claim_or_wait(db, key):
        return _redirect(key, earlier)
    result = None
    try:
        result = await handle()
    finally:
        if isinstance(result, FormResult):
            await db.write(submissions.complete, key, result.model_dump())
        else:
            await db.write(submissions.release, key)
    return _redirect(key, result) if isinstance(result, FormResult) else result


async def result_of(db: Database, key: str) -> FormResult | None:
    stored = await db.read(submissions.result_of, key)
    return FormResult.model_validate(stored) if stored else None


async def _claim_or_wait(db: Database, key: str) -> FormResult | None:
    """Returns None once this request holds the claim, or else the earlier request's result."""
    for _ in range(int(WAIT_SECONDS / POLL_SECONDS)):
        if await db.write(submissions.claim, key):
            return None
        if result := await result_of(db, key):
            return result
        await asyncio.sleep(POLL_SECONDS)
    raise Conflict("This form was sent before, and its result is unknown. Check before you retry.")


def _redirect(key: str, result: FormResult) -> web.Response:
    query = {NOTICE_PARAMETER: key} if result.notice else {}
    return redirect(str(URL(result.location).update_query(query)))
