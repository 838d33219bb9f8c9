import asyncio
import hmac
import socket

import aiohttp
import pytest

from repocrew.simulator.git import GitFailed
from tests.simulator.harness import commit_files, refused, tip


async def test_a_delivery_is_signed_and_a_failed_one_is_not_retried(harness, repo):
    harness.answer = 500
    await repo.open_issue("Once")
    await harness.simulator.settle()
    harness.answer = 202

    ((headers, body),) = harness.received
    secret = harness.simulator.env["GITHUB_WEBHOOK_SECRET"].encode()
    assert headers["X-Hub-Signature-256"] == "sha256=" + hmac.digest(secret, body, "sha256").hex()
    guid = headers["X-GitHub-Delivery"]
    await repo.person.redeliver(guid)
    logged = {"guid": guid, "event": "issues", "action": "opened"}
    assert (await repo.person.deliveries())[-2:] == [logged | {"status": s} for s in (500, 202)]
    assert harness.received[1][1] == body


async def test_the_apps_log_holds_what_found_no_webhook(harness, repo):
    listening = harness.simulator.webhook_url
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        harness.simulator.webhook_url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        await repo.open_issue("Missed")
        await harness.simulator.settle()
    harness.simulator.webhook_url, app = listening, harness.app()

    log = await app.get("/app/hook/deliveries", per_page=1)
    await app.post(f"/app/hook/deliveries/{log[0]['id']}/attempts")

    expected = [("issues", 0), ("push", 202), ("installation", 202)]
    assert [(each["event"], each["status_code"]) for each in log] == expected
    assert await harness.kinds() == ["issues.opened"]


async def test_one_act_can_send_several_deliveries(harness, repo, pull):
    await repo.open_issue("Full", labels=["bug"], assignees=["maintainer"])
    assert await harness.kinds() == ["issues.opened", "issues.labeled", "issues.assigned"]

    comments = [{"path": "calc.py", "line": line, "body": "Hm"} for line in (10, 43)]
    review = await repo.review(pull["number"], comments=comments)
    submitted, created = "pull_request_review.submitted", "pull_request_review_comment.created"
    sent = await harness.new_deliveries()
    assert [kind for kind, _ in sent] == [submitted, created, created]
    assert (sent[0][1]["review"]["state"], sent[0][1]["review"]["body"]) == (
        "commented",
        None,
    )

    reply = await repo.reply(pull["number"], sent[1][1]["comment"]["id"], "Yes")
    assert await harness.kinds() == [submitted, created]
    assert reply["pull_request_review_id"] != review["id"]


async def test_an_edit_says_what_was_there_and_who_changed_it(harness, repo, pull):
    comment = await repo.as_("outsider").comment(pull["number"], "Before")
    await repo.patch(f"/issues/comments/{comment['id']}", body="After")
    await repo.patch(f"/issues/comments/{comment['id']}", body="After")

    _, (kind, edit) = await harness.new_deliveries()

    assert (kind, edit["changes"]) == ("issue_comment.edited", {"body": {"from": "Before"}})
    assert (edit["sender"]["login"], edit["comment"]["user"]["login"]) == ("maintainer", "outsider")
    assert "pull_request" in edit["issue"]


async def test_the_apps_own_commit_is_announced_like_a_push(harness, repo, bot, pull):
    sha = await commit_files(bot, pull["head"]["sha"], {"new": "a", "logo.png": None})
    await bot.patch("/git/refs/heads/topic", sha=sha)

    (_, push), (kind, synchronize) = await harness.new_deliveries()

    assert (push["head_commit"]["added"], push["head_commit"]["removed"]) == (["new"], ["logo.png"])
    assert (kind, synchronize["before"]) == ("pull_request.synchronize", pull["head"]["sha"])
    assert synchronize["pull_request"]["head"]["sha"] == synchronize["after"] == sha
    assert (push["sender"]["login"], push["sender"]["type"]) == ("repocrew[bot]", "Bot")
    assert (await repo.get(f"/git/ref/pull/{pull['number']}/head"))["object"]["sha"] == sha


@pytest.mark.parametrize("after_write", [False, True])
@pytest.mark.parametrize("status", [502, 0])
async def test_a_fault_strikes_before_or_after_the_write(repo, bot, pull, status, after_write):
    await repo.person.fault("POST", r"/comments$", status, after_write=after_write)

    await repo.comment(pull["number"], "A person's")
    with refused(status) if status else pytest.raises(aiohttp.ClientConnectionError):
        await bot.comment(pull["number"], "First")
    await bot.comment(pull["number"], "Second")

    bodies = [comment["body"] for comment in await repo.comments(pull["number"])]
    assert bodies == ["A person's", *["First"] * after_write, "Second"]
    request = {"method": "POST", "path": f"/api/v3{repo.path}/issues/{pull['number']}/comments"}
    assert (await repo.person.requests())[-2:] == [request | {"status": s} for s in (status, 201)]


@pytest.mark.parametrize("status", [403, 429])
async def test_a_rate_limit_says_how_long_to_wait(harness, repo, bot, status):
    await repo.person.fault("GET", "^/repos/", status, count=2)

    answers = [await harness.fetch(bot, "") for _ in range(3)]

    assert [(a.status, a.headers.get("Retry-After")) for a in answers] == [
        (status, "1"),
        (status, "1"),
        (200, None),
    ]


async def test_a_held_request_is_logged_before_it_is_answered(repo, bot, pull):
    await repo.person.fault("POST", "comments", hold_ms=700, after_write=True)

    posting = asyncio.create_task(bot.comment(pull["number"], "Held"))
    while not await repo.comments(pull["number"]):
        await asyncio.sleep(0.01)

    assert (await repo.person.requests())[-1]["status"] is None
    assert (await posting)["body"] == "Held"


async def test_a_fault_strikes_git_too_until_it_is_cleared(repo, bot):
    await repo.person.fault("GET", "/info/refs", 503, count=100)
    with pytest.raises(GitFailed, match="503"):
        await bot.push("topic", {"a": "a"})

    await repo.person.delete("/_sim/faults")
    await bot.push("topic", {"a": "a"})

    assert all(each["path"].startswith("/api/") for each in await repo.person.requests())


async def test_a_fault_that_makes_no_sense_is_refused(repo):
    for fault in ({"path": "(", "status": 500}, {"path": "a"}, {"status": 500, "cuont": 2}):
        with refused(422):
            await repo.person.post("/_sim/faults", **fault)


async def test_a_workflow_run_has_the_pusher_as_actor_and_a_log(harness, repo, bot, pull):
    await bot.patch(
        "/git/refs/heads/topic", sha=await commit_files(bot, await tip(repo, "topic"), {"a": "a"})
    )

    run = await repo.finish_workflow("topic", log="one\nboom")
    (job,) = (await bot.get(f"/actions/runs/{run['id']}/jobs"))["jobs"]
    link = (await harness.fetch(bot, f"/actions/jobs/{job['id']}/logs")).headers["Location"]
    path = link.removeprefix(harness.simulator.url)

    assert (await harness.new_deliveries())[-1][1]["sender"]["login"] == "repocrew[bot]"
    assert [each["number"] for each in run["pull_requests"]] == [pull["number"]]
    assert (await harness.raw(None, "GET", path)).payload.endswith(b"Z boom\n")
    assert (await harness.raw(None, "GET", path + "0")).status == 403
    assert (await bot.get("/actions/runs", head_sha=pull["head"]["sha"]))["total_count"] == 0
