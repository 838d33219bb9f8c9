import asyncio

import pytest

from tests.support.github_stub import INFO, REPO, reply

ADD_LABELS = f"{REPO}/issues/1/labels"
NO_THREADS = {"nodes": [], "pageInfo": {"hasNextPage": False, "endCursor": None}}


class Cancelled(Exception):
    pass


@pytest.fixture(autouse=True)
def routes(stub):
    stub.on("POST", ADD_LABELS, reply([]))
    threads = {"data": {"repository": {"pullRequest": {"reviewThreads": NO_THREADS}}}}
    stub.on("POST", "/api/graphql", reply(threads))


async def test_at_most_ninety_requests_of_an_installation_are_open(github, stub):
    full, released, open_requests = asyncio.Event(), asyncio.Event(), []

    async def slow(request):
        open_requests.append(request)
        if len(open_requests) == 90:
            full.set()
        await released.wait()
        return await reply(INFO)(request)

    for number in range(120):
        stub.on("GET", f"{REPO}{number}", slow)
    repos = [github.repo(5, 7, f"acme/widgets{number}") for number in range(120)]
    requests = asyncio.gather(*(repo.info() for repo in repos))
    await full.wait()
    await github.repo(6, 7, "acme/widgets").issues.add_labels(1, ["bug"])
    assert len(open_requests) == 90
    released.set()
    assert len(await requests) == 120


async def test_equal_reads_of_one_moment_go_as_one_for_each_installation(github, stub):
    repos = [github.repo(installation, 7, "acme/widgets") for installation in (5, 6) * 10]

    answers = await asyncio.gather(*(repo.info() for repo in repos))

    assert [each.default_branch for each in answers] == ["trunk"] * 20
    tokens = [each.headers["Authorization"] for each in stub.asked("GET", REPO)]
    assert len(tokens) == len(set(tokens)) == 2


async def test_past_the_burst_only_the_installations_writes_wait(connect, stub):
    github = connect(writes_per_minute=2)
    repo = github.repo(5, 7, "acme/widgets")
    await repo.issues.add_labels(1, ["first"])
    await repo.reviews.resolve("T")
    paced = asyncio.create_task(github.repo(5, 8, "acme/widgets").issues.add_labels(1, ["paced"]))
    await repo.info()
    await repo.reviews.threads(1)
    await github.repo(6, 7, "acme/widgets").issues.add_labels(1, ["other"])
    assert [seen.body["labels"] for seen in stub.asked("POST", ADD_LABELS)] == [
        ["first"],
        ["other"],
    ]
    assert paced.cancel()


async def test_an_installations_own_limit_is_shared_among_the_nodes(connect, stub):
    github = connect(writes_per_minute=80)
    github.write_limits.by_installation[5], github.write_limits.nodes = 2, 3
    await github.repo(5, 7, "acme/widgets").issues.add_labels(1, ["first"])
    paced = asyncio.create_task(github.repo(5, 7, "acme/widgets").issues.add_labels(1, ["paced"]))
    for _ in range(3):
        await github.repo(6, 7, "acme/widgets").issues.add_labels(1, ["other"])
    assert len(stub.asked("POST", ADD_LABELS)) == 4
    assert paced.cancel()


@pytest.mark.parametrize("status", [429, 502])
async def test_the_guard_is_asked_again_after_waiting(repo, stub, waits, status):
    async def check():
        if waits:
            raise Cancelled

    stub.on("POST", ADD_LABELS, reply({}, status), reply([]))
    with pytest.raises(Cancelled):
        await repo.guarded(check).issues.add_labels(1, ["bug"])
    assert len(stub.asked("POST", ADD_LABELS)) == 1


async def test_the_guard_stops_only_writes_and_only_in_its_view(repo, stub, waits):
    async def check():
        raise TimeoutError  # Must not be taken for the network's.

    guarded = repo.guarded(check)
    await guarded.info()
    await guarded.reviews.threads(1)
    for write in (guarded.reviews.resolve("T"), guarded.git.create_blob(b"")):
        with pytest.raises(TimeoutError):
            await write
    await repo.issues.add_labels(1, ["bug"])
    assert (len(stub.asked("POST", "/api/graphql")), waits) == (1, [])
