import pytest

from repocrew.engine.jobs import persist
from repocrew.github import Unavailable
from repocrew.sessions.lifecycle import Superseded
from repocrew.store.database import DatabaseUnavailable


def failing(*errors):
    left = list(errors)

    async def job():
        if left:
            raise left.pop(0)

    return job, left


async def test_outages_are_ridden_out():
    job, left = failing(Unavailable(502, "Bad gateway"), DatabaseUnavailable("down"))
    assert await persist(job) is None
    assert left == []


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (Unavailable(502, "Bad gateway"), "repocrew gave up after trying for 0 hours."),
        (KeyError("a bug"), "repocrew hit an internal error (KeyError)."),
        (Superseded(), None),
        # Giving up could not be stored either.
        (DatabaseUnavailable("down"), None),
    ],
)
async def test_what_ends_a_job_whose_patience_is_spent(error, reason):
    job, _ = failing(error)
    assert await persist(job, patience_hours=0) == reason
