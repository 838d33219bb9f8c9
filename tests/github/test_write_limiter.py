import asyncio
import random
from collections import Counter

import pytest

from repocrew.github import Refused, optional_writes, write_limiter
from repocrew.github.write_limiter import WriteLimiter, WriteLimits

BUSY, QUIET = 1, 2


class Installation:
    """A limiter on a clock that the test moves."""

    def __init__(self, per_minute=80, nodes=1):
        self.now = 0
        self.limits = WriteLimits(per_minute)
        self.limits.nodes = nodes
        self.limiter = WriteLimiter(self.limits, 5, lambda: self.now)
        self.sent = []
        self.tasks = []

    async def write(self, repository, seconds=0):
        async with self.limiter.slot(repository):
            end = self.now + seconds
            while self.now < end:
                await asyncio.sleep(0)
            self.sent.append((self.now, repository))

    async def queue(self, repository, count, seconds=0):
        self.tasks += [asyncio.create_task(self.write(repository, seconds)) for _ in range(count)]
        await self.advance(0)

    async def advance(self, seconds):
        self.now += seconds
        for _ in range(250):
            await asyncio.sleep(0)

    def most_within(self, seconds):
        times = [at for at, _ in self.sent]
        return max(sum(start <= at < start + seconds for at in times) for start in times)

    def counts(self):
        return Counter(repository for _, repository in self.sent)


@pytest.fixture
async def installation(monkeypatch):
    monkeypatch.setattr(write_limiter, "RECHECK_SECONDS", 0)
    made = []
    yield lambda *args, **options: made.append(Installation(*args, **options)) or made[-1]
    for each in made:
        for task in each.tasks:
            task.cancel()
        await asyncio.gather(*each.tasks, return_exceptions=True)


async def test_no_window_holds_more_than_the_limit(installation):
    site, rng = installation(), random.Random(7)
    for _ in range(70):
        await site.queue(rng.randrange(12), rng.randrange(30), seconds=rng.choice([0, 0, 9]))
        await site.advance(rng.uniform(1, 20))
    assert 70 < site.most_within(60) <= 80
    assert 480 < len(site.sent) <= 500


@pytest.mark.parametrize("per_minute", [1, 2, 7, 200])
async def test_an_operators_limit_is_reached_and_never_passed(installation, per_minute):
    site = installation(per_minute)
    for repository in range(6):
        await site.queue(repository, per_minute * 2)
    for _ in range(12):
        await site.advance(25)
    assert 0.9 * per_minute <= site.most_within(60) <= per_minute
    assert len(site.sent) >= 4.5 * per_minute


async def test_a_limit_of_0_holds_back_nothing(installation):
    site = installation(0, nodes=3)
    await site.queue(BUSY, 1000)
    with optional_writes():
        await site.queue(BUSY, 1000)
    assert site.most_within(1) == 2000


async def test_optional_writes_do_not_queue_behind_results(installation):
    site = installation()
    await site.queue(BUSY, 65)
    site.now += 60
    with optional_writes(), pytest.raises(Refused, match="Skipped"):
        await site.write(BUSY)


async def test_a_quiet_repository_writes_at_once_beside_a_busy_one(installation):
    site = installation()
    await site.queue(BUSY, 600)
    for _ in range(10):
        before = site.counts()[QUIET]
        await site.queue(QUIET, 3)
        assert site.counts()[QUIET] == before + 3
        await site.advance(60)
    assert site.counts()[BUSY] > 370


async def test_busy_repositories_come_to_equal_shares(installation):
    site = installation()
    await site.queue(1, 300)
    await site.queue(2, 300)
    site.sent.clear()
    await site.advance(60)
    await site.advance(60)
    assert min(site.counts().values()) > 50


async def test_optional_writes_leave_most_of_a_window_to_results(installation):
    site = installation()
    with optional_writes(), pytest.raises(Refused, match="Skipped"):
        for _ in range(200):
            await site.write(BUSY)
    assert len(site.sent) == 80 // 3 + 1
    await site.queue(BUSY, 200)
    with optional_writes():
        await site.write(QUIET)
    assert site.counts() == {BUSY: 64, QUIET: 1}


async def test_the_hour_frees_its_slots_too(installation):
    site = installation()
    await site.queue(BUSY, 450)
    for _ in range(8):
        await site.advance(60)
    assert len(site.sent) == 400
    await site.advance(3600 - 8 * 60)
    assert len(site.sent) == 450


async def test_nodes_that_outnumber_the_limit_take_longer_turns(installation):
    site = installation(2, nodes=4)
    await site.queue(BUSY, 3)
    for _ in range(4):
        await site.advance(60)
    assert [at for at, _ in site.sent] == [0, 120, 240]


async def test_a_changed_limit_reaches_writes_that_wait(installation):
    site = installation(1)
    await site.queue(BUSY, 3)
    site.tasks[1].cancel()
    site.limits.by_installation[5] = 0
    await site.advance(1)
    assert [at for at, _ in site.sent] == [0, 1]
