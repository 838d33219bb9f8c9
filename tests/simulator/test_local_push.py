"""The shortcut with which other tests push must have the effects of a real push."""

import pytest

from repocrew.simulator.git import GitFailed
from tests.support.pushing import LocalPerson


def local_maintainer(harness):
    return LocalPerson(harness.http, harness.simulator.url, "maintainer", harness.simulator)


async def effects_of_pushing(harness, repo):
    await repo.push("main", {"run.sh": "1", "old": "1"}, modes={"run.sh": "100755"})
    await repo.push("topic", {"run.sh": "2", "old": None})
    await repo.open_pull("topic")
    await harness.new_deliveries()
    head = await repo.push("topic", {'docs/"ü".md': b"\0"}, message="Add a page")
    (_, push), (kind, update) = await harness.new_deliveries()
    assert head == push["after"] == update["pull_request"]["head"]["sha"]
    varying = ("id", "url", "timestamp")
    [commit] = [{k: v for k, v in each.items() if k not in varying} for each in push["commits"]]
    return kind, commit, push["pusher"], push["forced"], update["pull_request"]["commits"]


async def test_it_makes_the_commits_and_deliveries_of_a_real_push(harness):
    real = await harness.person("maintainer").create_repo("real")
    local = await local_maintainer(harness).create_repo("local")

    assert await effects_of_pushing(harness, local) == await effects_of_pushing(harness, real)


async def test_it_is_refused_where_a_real_push_is(harness):
    repo = await local_maintainer(harness).create_repo("calc")
    await repo.push("main", {"a": "1"})

    with pytest.raises(GitFailed, match="403"):
        await repo.as_("outsider").push("main", {"a": "2"})
