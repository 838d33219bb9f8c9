from datetime import date

import pytest

from repocrew.store import lessons, memories, outcomes
from repocrew.store.lessons import Lesson
from repocrew.store.migrations import migrate
from repocrew.store.scopes import SYSTEM


@pytest.fixture
async def store(db):
    await db.write(migrate)
    return db


def lesson(text, thread="t"):
    where = {"repository_id": 1, "agent": "reviewer", "paths": ("*.py",), "url": "u"}
    return Lesson(id=thread, subject="maintainer", text=text, **where)


async def test_only_newer_feedback_replaces_a_lesson_or_brings_it_back(store):
    async def teach(text, reply_id):
        is_kept = await store.write(lessons.teach, lesson(text), reply_id)
        return is_kept, [each.text for each in await store.read(lessons.read, 1, "reviewer")]

    assert await teach("Reaction.", 0) == (True, ["Reaction."])
    assert await teach("Reply.", 2**40) == (True, ["Reply."])
    assert await teach("Reaction.", 0) == (True, ["Reply."])
    await store.write(memories.erase, "t")
    assert await teach("Reply.", 2**40) == (False, [])
    assert await teach("Later reply.", 2**40 + 1) == (True, ["Later reply."])
    assert await store.read(lessons.read, 2, "reviewer") == []


async def test_the_oldest_lesson_is_dropped_at_the_limit(store, monkeypatch):
    monkeypatch.setattr(lessons, "MAX_LESSONS", 2)
    for name in "abc":
        await store.write(lessons.teach, lesson(name, name), 0)

    assert [each.text for each in await store.read(lessons.read, 1, "reviewer")] == ["c", "b"]


async def test_outcomes_are_counted_by_week_and_a_second_closing_replaces_the_first(store):
    sunday, monday = date(2026, 3, 8), date(2026, 3, 9)
    await store.write(outcomes.record, 1, 1, sunday, {("a", "f1"): "ignored"})
    await store.write(outcomes.record, 1, 2, sunday, {("a", "f1"): "ignored"})
    again = {("a", "f1"): "addressed", ("b", "f1"): "dismissed"}
    await store.write(outcomes.record, 1, 2, monday, again)

    assert await store.read(outcomes.by_week, [SYSTEM], sunday, monday) == {
        (date(2026, 3, 2), "a"): {"ignored": 1},
        (monday, "a"): {"addressed": 1},
        (monday, "b"): {"dismissed": 1},
    }
    assert len(await store.read(outcomes.by_week, [SYSTEM], sunday, sunday)) == 1
