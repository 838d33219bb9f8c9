import asyncio
import time
from dataclasses import replace

import pytest
from aiohttp import web

from repocrew.github import GitHubError, NotFound, Refused, Unavailable
from tests.support.github_stub import INFO, REPO, hang_up, never_answer, reply

LABELS = f"{REPO}/labels"
ADD_LABELS = f"{REPO}/issues/1/labels"
GRAPHQL = "/api/graphql"
SECONDARY = {"message": "You have exceeded a secondary rate limit."}


async def test_requests_name_the_api_version(repo, stub):
    await repo.info()
    assert {seen.headers["X-GitHub-Api-Version"] for seen in stub.seen} == {"2022-11-28"}


async def test_an_unchanged_answer_comes_from_the_cache(repo, stub):
    stub.on("GET", REPO, reply(INFO, etag='"a"'), reply(b"", 304))
    assert await repo.info() == await repo.info()
    assert [seen.headers.get("If-None-Match") for seen in stub.asked("GET", REPO)] == [None, '"a"']


async def test_installations_do_not_share_cached_answers(github, stub):
    stub.on("GET", REPO, reply(INFO, etag='"a"'))
    for installation in (5, 6):
        await github.repo(installation, 7, "acme/widgets").info()
    assert not any("If-None-Match" in seen.headers for seen in stub.seen)


async def test_a_cached_full_page_does_not_hide_a_new_one(repo, stub):
    names = [f"label-{number}" for number in range(100)]

    async def listing(request):
        if "page" in request.query:
            return web.json_response([{"name": name} for name in names[100:]])
        if "If-None-Match" in request.headers:
            return web.Response(status=304)
        link = {"Link": f'<{request.url}&page=2>; rel="next"'} if names[100:] else {}
        page = [{"name": name} for name in names[:100]]
        return web.json_response(page, headers={"ETag": '"a"', **link})

    stub.on("GET", LABELS, listing)
    await repo.labels()
    names.append("new")
    assert [label.name for label in await repo.labels()] == names


async def test_a_link_to_another_host_is_not_followed_there(repo, stub, start_stub):
    other = await start_stub()
    link = f'<{other.url}/labels?after=a%2Bb%3D>; rel="next"'
    stub.on("GET", LABELS, reply([{"name": "a"}], link=link), reply([{"name": "b"}]))
    assert [label.name for label in await repo.labels()] == ["a", "b"]
    assert stub.seen[-1].query == {"after": "a+b="}
    assert other.seen == []


@pytest.mark.parametrize("status", [301, 302, 307])
async def test_a_write_to_a_renamed_repository_stays_a_write(repo, stub, status):
    moved = "/api/v3/repositories/7/issues/1/labels"
    stub.on("POST", ADD_LABELS, reply({}, status, location=stub.url + moved))
    stub.on("POST", moved, reply([]))
    await repo.issues.add_labels(1, ["bug"])
    [seen] = stub.asked("POST", moved)
    assert (seen.body, seen.headers["Authorization"]) == ({"labels": ["bug"]}, "Bearer token-1")


async def test_a_redirect_out_of_the_api_is_refused(repo, stub, start_stub):
    other = await start_stub()
    stub.on("GET", REPO, reply({}, 301, location=other.url + REPO))
    with pytest.raises(Refused, match="GITHUB_API_URL"):
        await repo.info()
    assert other.seen == []


async def test_a_redirect_loop_ends(repo, stub):
    stub.on("GET", REPO, reply({}, 301, location=REPO))
    with pytest.raises(Refused, match="too often"):
        await repo.info()


async def test_a_log_is_downloaded_without_the_token(repo, stub, start_stub):
    storage = await start_stub()
    log = b"".join(b"line %d\r\n" % number for number in range(300_000)) + b"caf\xe9\n"
    storage.on("GET", "/a%2Fb", reply(log))
    link = f"{storage.url}/a%2Fb?sig=x%2By"
    stub.on("GET", f"{REPO}/actions/jobs/3/logs", reply(b"", 302, location=link))
    assert await repo.actions.log(3) == (log.decode(errors="replace"), False)
    assert "Authorization" not in storage.seen[0].headers
    assert storage.seen[0].query == {"sig": "x+y"}


async def test_a_log_of_one_endless_line_is_bounded(repo, stub):
    stub.on("GET", f"{REPO}/actions/jobs/3/logs", reply(b"x" * 20 * 2**20 + b"end"))
    tail, is_cut = await repo.actions.log(3)
    assert (len(tail), tail[-3:], is_cut) == (16 * 2**20, "end", True)


async def test_a_read_outlasts_errors_and_dropped_connections(repo, stub):
    failures = [reply(b"<html>Unicorn</html>", 502), hang_up, hang_up, reply({}, 503)]
    stub.on("GET", REPO, *failures, reply(INFO))
    assert (await repo.info()).id == 7


async def test_a_silent_connection_is_given_up_and_tried_again(connect, stub, retry_policy):
    stub.on("GET", REPO, never_answer, reply(INFO))
    github = connect(retry_policy=replace(retry_policy, timeout=0.5))
    assert (await github.repo(5, 7, "acme/widgets").info()).id == 7


async def test_retries_back_off_and_end(repo, stub, waits):
    stub.on("GET", REPO, reply({"message": "Down"}, 503))
    with pytest.raises(Unavailable, match="Down") as failure:
        await repo.info()
    assert (failure.value.status, len(stub.asked("GET", REPO))) == (503, 8)
    assert waits == pytest.approx([0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8], rel=0.25)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (lambda: reply(SECONDARY, 403, retry_after=7, x_ratelimit_remaining=40), 7),
        (lambda: reply(SECONDARY, 403, x_ratelimit_remaining=40, x_ratelimit_reset=2**40), 60),
        (lambda: reply(b"", 429), 60),
        (lambda: reply({}, 429, retry_after="soon"), 60),
        (
            lambda: reply(
                {}, 403, x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 900
            ),
            900,
        ),
    ],
)
async def test_a_rate_limit_is_waited_out(repo, stub, waits, limit, seconds):
    stub.on("GET", REPO, limit(), reply(INFO))
    await repo.info()
    await repo.info()
    assert waits == [pytest.approx(seconds, abs=2)]


async def test_a_rate_limit_holds_its_own_installation_only(connect, stub, retry_policy):
    held, released = asyncio.Event(), asyncio.Event()

    async def sleep(seconds):
        held.set()
        await released.wait()

    github = connect(retry_policy=replace(retry_policy, sleep=sleep))
    limited, free = (github.repo(installation, 7, "acme/widgets") for installation in (5, 6))
    stub.on("GET", REPO, reply({}, 429), reply(INFO))
    first = asyncio.create_task(limited.info())
    await held.wait()
    second = asyncio.create_task(limited.info())
    await free.info()
    assert len(stub.asked("GET", REPO)) == 2
    released.set()
    assert await first == await second


async def test_a_missing_permission_is_an_error_at_once(repo, stub, waits):
    denial = {"message": "Resource not accessible by integration"}
    stub.on("GET", REPO, reply(denial, 403, x_ratelimit_remaining=40, x_ratelimit_reset=2**40))
    with pytest.raises(Refused, match="not accessible"):
        await repo.info()
    assert waits == []


@pytest.mark.parametrize(
    ("errors", "said"),
    [
        (["Line could not be resolved"], "Line could not be resolved"),
        ("Too many", "Too many"),
        ([{"field": "name", "code": "invalid"}, {"message": "Too long"}], "name invalid; Too long"),
    ],
)
async def test_a_422_says_what_was_wrong(repo, stub, errors, said):
    stub.on("POST", ADD_LABELS, reply({"message": "Validation Failed", "errors": errors}, 422))
    with pytest.raises(Refused) as refusal:
        await repo.issues.add_labels(1, ["bug"])
    assert refusal.value.status == 422
    assert str(refusal.value).endswith(f"Validation Failed: {said}")


async def test_graphql_errors_are_sorted_like_the_rest(repo, stub, waits):
    limited, missing, forbidden = (
        reply({"errors": [{"type": kind, "message": "Why"}]})
        for kind in ("RATE_LIMITED", "NOT_FOUND", "FORBIDDEN")
    )
    stub.on("POST", GRAPHQL, limited, missing, forbidden)
    with pytest.raises(NotFound, match="Why"):
        await repo.reviews.resolve("T")
    with pytest.raises(Refused, match="Why"):
        await repo.reviews.resolve("T")
    assert waits == [pytest.approx(60, abs=2)]


async def test_text_that_is_not_utf8_passes_both_ways(repo, stub):
    stub.on("GET", LABELS, reply(b'[{"name": "caf\xe9"}]'))
    stub.on("POST", ADD_LABELS, reply([]))
    assert (await repo.labels())[0].name == "caf\ufffd"
    await repo.issues.add_labels(1, ["half \ud83d"])
    assert stub.seen[-1].body == {"labels": ["half ?"]}


async def test_a_page_that_is_not_githubs_is_named_as_such(repo, stub):
    stub.on("GET", REPO, reply(b"<html>Sign in to the proxy</html>"))
    with pytest.raises(GitHubError, match="not what GitHub sends"):
        await repo.info()


async def test_a_rate_limit_that_names_no_time_is_waited_out_ever_longer(repo, stub, waits):
    stub.on("GET", REPO, *[reply(SECONDARY, 403)] * 5, reply(INFO))
    await repo.info()
    assert waits == pytest.approx([60, 120, 240, 480, 480], abs=2)


async def test_a_query_that_github_could_not_finish_is_retried(repo, stub):
    broken = {"errors": [{"message": "Something went wrong while executing your query."}]}
    stub.on("POST", GRAPHQL, reply(broken), reply({"data": {}}))
    await repo.reviews.resolve("T")
    assert len(stub.asked("POST", GRAPHQL)) == 2


async def test_an_expired_log_is_not_found(repo, stub):
    stub.on("GET", f"{REPO}/actions/jobs/3/logs", reply({"message": "Gone"}, 410))
    with pytest.raises(NotFound):
        await repo.actions.log(3)


async def test_a_refusal_names_the_permission_that_github_asks_for(repo, stub):
    stub.on("GET", LABELS, reply({}, 403, x_accepted_github_permissions="issues=read"))
    with pytest.raises(Refused, match="it needs issues=read"):
        await repo.labels()
