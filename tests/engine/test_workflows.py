import asyncio
from types import SimpleNamespace

import pytest

from repocrew.engine.metrics import Metrics
from repocrew.engine.workers import until_done
from repocrew.engine.workflows import Workflows, retry_through_outages
from repocrew.github import Unavailable
from repocrew.sessions.lease import Superseded
from repocrew.store.database import DatabaseUnavailable


def failing(*errors):
    left = list(errors)

    async def work():
        if left:
            raise left.pop(0)

    return work, left


async def test_outages_are_ridden_out():
    work, left = failing(Unavailable(502, "Bad gateway"), DatabaseUnavailable("down"))
    assert await retry_through_outages(work) is None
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
async def test_what_ends_work_that_is_out_of_retries(error, reason):
    work, _ = failing(error)
    assert await retry_through_outages(work, hours=0) == reason


@pytest.mark.parametrize("error", [KeyError("a bug"), asyncio.CancelledError()])
async def test_a_workflow_that_raises_is_run_again_unless_the_node_stops(error):
    work, left = failing(error, error)
    await until_done(work, is_stopping=lambda: False)
    assert left == []

    work, left = failing(error, error)
    with pytest.raises(type(error)):
        await until_done(work, is_stopping=lambda: True)
    assert left == [error]


@pytest.mark.parametrize(
    ("is_owner", "is_winding_down", "runs"), [(True, False, 2), (False, False, 1), (True, True, 1)]
)
async def test_only_the_owner_of_a_workflow_takes_a_lost_lease_back(
    is_owner, is_winding_down, runs
):
    outcomes = [False, True]

    async def run(session_id, round_):
        return outcomes.pop(0)

    async def workflows(workflow_ids, executor_id):
        return workflow_ids if is_owner else []

    runner = SimpleNamespace(run=run, is_winding_down=is_winding_down)
    queues = SimpleNamespace(workflows=workflows)
    await Workflows("node", None, queues, None, runner, None, Metrics(None, None), None).run_round(
        1, 1, 0
    )

    assert 2 - len(outcomes) == runs
