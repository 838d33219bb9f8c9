import asyncio
from datetime import timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from repocrew.github import GitHub, NoAccess, Unavailable
from tests.support.github_stub import INFO, REPO, reply

MINT = "/api/v3/app/installations/5/access_tokens"
EXPIRED = reply({"message": "Bad credentials"}, 401)


def tokens_used(stub):
    return [seen.headers["Authorization"].split()[1] for seen in stub.asked("GET", REPO)]


async def test_many_callers_share_one_token_narrowed_to_the_repository(repo, stub):
    await asyncio.gather(*(repo.info() for _ in range(20)))
    assert [seen.body for seen in stub.minted] == [{"repository_ids": [7]}]


async def test_each_repository_has_its_own_token_from_one_jwt(github, stub, private_key):
    for repo_id in (7, 8):
        await github.repo(5, repo_id, "acme/widgets").info()
    assert tokens_used(stub) == ["token-1", "token-2"]
    [signed] = {seen.headers["Authorization"].split()[1] for seen in stub.minted}
    public_key = load_pem_private_key(private_key.encode(), None).public_key()
    assert jwt.decode(signed, public_key, ["RS256"])["iss"] == "1"


async def test_a_token_about_to_expire_is_replaced(repo, stub):
    stub.token_life = timedelta(minutes=4)
    await repo.info()
    await repo.info()
    assert tokens_used(stub) == ["token-1", "token-2"]


async def test_requests_that_meet_a_401_share_one_new_token(repo, stub):
    async def only_new_tokens(request):
        stale = request.headers["Authorization"] == "Bearer token-1"
        return await (EXPIRED if stale else reply(INFO))(request)

    stub.on("GET", REPO, only_new_tokens)
    results = await asyncio.gather(*(repo.info() for _ in range(200)))
    assert {info.id for info in results} == {7}
    assert len(stub.minted) == 2


async def test_a_401_that_repeats_is_an_outage_and_no_refusal(repo, stub):
    stub.on("GET", REPO, EXPIRED)
    with pytest.raises(Unavailable, match="Bad credentials"):
        await repo.info()
    assert tokens_used(stub) == [f"token-{number}" for number in range(1, 17)]


@pytest.mark.parametrize("status", [403, 404, 422])
async def test_a_refused_token_does_not_pass_for_an_answer(repo, stub, status):
    stub.on("POST", MINT, reply({"message": "No"}, status))
    for question in (repo.role("maintainer"), repo.git.head("main")):
        with pytest.raises(NoAccess):
            await question


async def test_a_failure_to_get_a_token_is_not_remembered(repo, stub):
    stub.on("POST", MINT, reply({}, 403))
    with pytest.raises(NoAccess):
        await repo.info()
    stub.on("POST", MINT)
    assert (await repo.info()).id == 7


async def test_a_cancelled_caller_does_not_fail_those_who_wait_with_it(repo):
    first, second = asyncio.create_task(repo.info()), asyncio.create_task(repo.info())
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).id == 7


async def test_the_identity_is_fetched_once(github, stub):
    await asyncio.gather(github.identity(), github.identity())
    assert (await github.identity()).bot_login == "crew[bot]"
    assert len(stub.seen) == 1


async def test_a_bad_key_is_refused_at_once(stub):
    with pytest.raises(ValueError, match="private key"):
        GitHub(stub.url, 1, "not a key")


async def test_a_key_saved_on_windows_works(stub, private_key):
    async with GitHub(stub.url, 1, private_key.replace("\n", "\r\n")) as github:
        assert (await github.identity()).slug == "crew"
