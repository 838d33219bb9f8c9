"""The dashboard's queries give the same answers on SQLite and Postgres."""

import asyncio

from repocrew.sessions.transcripts.note_erasure import erase_from_transcripts
from repocrew.store import bad_signatures, repositories, sessions, transcripts
from repocrew.store.migrations import migrate
from repocrew.store.models import Origin, Standing
from repocrew.text.incoming import as_data
from repocrew.web.dashboard.submissions import FormResult, submit_once
from tests.support.events import REPOSITORY, definition, event, issue

ORIGIN = Origin(
    event=event("opened", item=issue(body='a\0b "rerun_of":1}')),
    trigger="mention",
    standing=Standing(person="maintainer"),
)


async def add_session(db, **changes):
    await db.write(migrate)
    await db.write(repositories.remember, REPOSITORY)
    return await db.write(sessions.add, definition(), ORIGIN.model_copy(update=changes), 8)


async def test_a_form_sent_several_times_at_once_is_handled_once(db):
    await db.write(migrate)
    handled = []

    async def handle():
        handled.append(True)
        await asyncio.sleep(0.05)
        return FormResult(location="/sessions/7")

    answers = await asyncio.gather(*(submit_once(db, "key", handle) for _ in range(3)))

    assert handled == [True]
    assert {each.headers["Location"] for each in answers} == {"/sessions/7"}


async def test_reruns_and_delegates_are_told_apart(db):
    first = await add_session(db)
    await add_session(db)
    rerun = await add_session(db, rerun_of=first)
    delegate = await add_session(db, rerun_of=first, callers=(rerun,))
    await db.write(sessions.update, delegate, tokens=5, cost_cents=0.5)

    assert await db.read(sessions.reruns_of, await db.read(sessions.get, first)) == [rerun]
    assert await db.read(sessions.delegates_spending, [first, rerun]) == {rerun: (5, 0.5)}


async def test_bad_signatures_add_up_and_an_uninstalled_repository_can_come_back(db):
    await add_session(db)
    assert await db.read(bad_signatures.recent) is None
    for _ in range(2):
        await db.write(bad_signatures.add_one)
    assert (await db.read(bad_signatures.recent)).count == 2

    await db.write(repositories.mark_uninstalled, [REPOSITORY.id])
    assert await db.read(repositories.recently_active, "system") == []
    await db.write(repositories.remember, REPOSITORY)
    assert await db.read(repositories.recently_active, "system") == [REPOSITORY]


async def test_an_erased_lesson_leaves_a_prompt_and_the_same_words_in_code_stay(db):
    def prompt(lesson):
        blocks = as_data("lessons", f"- all paths: {lesson}"), as_data("diff", "1 +hint: tabs é")
        return {"kind": "prompt", "system": "a\0b", "user": "\n".join(blocks)}

    session_id = await add_session(db)
    await db.write(transcripts.append, session_id, 0, prompt("tabs é"))

    await erase_from_transcripts(db, REPOSITORY.id, "tabs é")

    [step] = await db.read(transcripts.steps_of, session_id)
    assert step.content == prompt("(erased)")
