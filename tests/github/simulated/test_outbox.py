"""What the outbox remembers of a write that GitHub has refused."""

from contextlib import closing

import pytest

from repocrew.github import NotFound, Refused
from repocrew.posting.outbox import Outbox
from repocrew.store import writes
from repocrew.store.database import Database
from repocrew.store.migrations import migrate


@pytest.fixture
async def db(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/db.sqlite")) as db:
        await db.write(migrate)
        yield db


async def test_a_refused_write_is_forgotten_but_not_one_whose_look_was_refused(
    db, repo, home, pull, maintainer
):
    outbox = Outbox(db, repo, "owner")
    write = outbox.intent("comment", pull.number)
    await maintainer.fault("POST", "/comments$", 422)
    with pytest.raises(Refused):
        await outbox.comment(write, "Hi")
    assert await db.read(writes.find, write.key) is None

    await maintainer.fault("POST", "/comments$", 502, after_write=True)
    await maintainer.fault("GET", "/comments$", 404, count=2)
    for _ in range(2):
        with pytest.raises(NotFound):
            await outbox.comment(write, "Hi")
    posted = await outbox.comment(write, "Hi")

    assert [each["id"] for each in await home.comments(pull.number)] == [posted.id]
