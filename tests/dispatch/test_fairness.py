import asyncio

import pytest

from repocrew.dispatch import fairness


@pytest.mark.parametrize(("hold_seconds", "running"), [(60, 20), (0, 50)])
async def test_a_flood_waits_only_for_itself_and_not_for_ever(monkeypatch, hold_seconds, running):
    monkeypatch.setattr(fairness, "HOLD_SECONDS", hold_seconds)
    monkeypatch.setattr(fairness, "CONCURRENT_DELIVERIES", 20)
    limiter, started, done = fairness.DispatchLimiter(), [], asyncio.Event()

    async def dispatch(repository):
        async with limiter.slot(repository):
            started.append(repository)
            await done.wait()

    everything = asyncio.gather(*map(dispatch, ["busy"] * 50 + ["quiet"]))
    for _ in range(20):
        await asyncio.sleep(0)
    assert (started.count("busy"), started.count("quiet")) == (running, 1)
    done.set()
    await everything
    assert len(started) == 51
