"""Who may answer a request for approval, how, and what comes of it."""

import asyncio
from datetime import timedelta

import pytest

from repocrew.simulator.model import call, say
from repocrew.store import repositories, tables
from repocrew.store.database import now
from tests.support.coding import (
    BROKEN,
    CALC,
    COMMIT,
    FIX,
    Clone,
    assign,
    branch_names,
    coder,
    states,
    tell,
    waiting,
)
from tests.support.site import Held, bot_comments, is_minimized

MORE = call("write_file", path="notes.txt", content="More.\n")
PUSH = call("push_fix", message="Fix")


def backdate(db, session_id, days):
    request = tables.approvals.update().where(tables.approvals.c.session_id == session_id)
    db.execute(request.values(requested_at=now() - timedelta(days=days)))


@pytest.fixture
async def repo(site):
    site.script(FIX, COMMIT, say("Fixed."))
    return await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))


async def test_only_a_fresh_command_from_an_allowed_person_approves(site):
    site.script(FIX, COMMIT, say("Fixed."))
    definition = coder(approval="diffs", allowed_callers="[maintainer, outsider, 'other[bot]']")
    repo = await site.repo({"calc.py": BROKEN}, coder=definition)
    colleague = await repo.add_collaborator("colleague")
    bot = await repo.add_collaborator("other[bot]")
    await repo.open_issue("add is wrong")
    early = await repo.comment(1, "/crew approve")
    await tell(site, repo, 1, "/crew assign coder")

    for who in (repo.as_("outsider"), bot, colleague):
        await who.comment(1, "/crew approve")
    for text in ("> /crew approve", "```\n/crew approve\n```", "Do not /crew approve"):
        await repo.comment(1, text)
    for command in ("approve 000000", "approve `000000`", "approve zzzz", "reject 0a0a0a no"):
        await repo.comment(1, f"/crew {command}")
    harmless = await repo.comment(1, "Hm.")
    for comment in (early, harmless):
        await repo.patch(f"/issues/comments/{comment['id']}", body="/crew approve\n\nEdited.")
    await site.idle()
    assert await states(site, repo) == ["waiting_approval"]
    assert await branch_names(repo) == {"main"}

    await tell(site, repo, 1, "Good.\n\n/crew approve - looks right")
    assert await states(site, repo) == ["success"]


async def test_an_approval_from_before_the_request_does_nothing_however_late_it_arrives(site, repo):
    held = Held(COMMIT)
    site.script(FIX, held, say("Fixed."))
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await held.reached()
    await site.dispatched()
    url, site.simulator.webhook_url = site.simulator.webhook_url, ""
    try:
        await repo.comment(1, "/crew approve")
        await site.simulator.settle()
    finally:
        site.simulator.webhook_url = url
    lost = [each["guid"] for each in await site.maintainer.deliveries() if not each["status"]]
    held.release()
    await site.idle()

    await site.maintainer.redeliver(lost[-1])
    await site.idle()

    assert await states(site, repo) == ["waiting_approval"]


async def test_ten_approvals_at_once_run_one_call(site, repo):
    after = Held(MORE)
    site.script(FIX, COMMIT, after, COMMIT, say("Fixed."))
    await assign(site, repo)

    await asyncio.gather(*(repo.comment(1, "/crew approve") for _ in range(10)))
    after.release()
    await site.idle()

    [branch] = await branch_names(repo) - {"main"}
    assert await (await Clone.of(site, repo)).subjects(branch) == [COMMIT.arguments["message"]]
    assert await states(site, repo) == ["waiting_approval"]
    decided, request = [c for c in await repo.comments(1) if c["user"]["type"] == "Bot"]
    assert "Approved by `maintainer`" in decided["body"]
    for comment, collapsed in ((decided, True), (request, False)):
        assert await is_minimized(site, comment) is collapsed


async def test_several_requests_are_told_apart_by_id_and_a_note_reaches_the_model(site):
    site.script(FIX, COMMIT, say("Fixed."))
    definition = coder(approval="diffs")
    repo = await site.repo({"calc.py": BROKEN}, coder=definition, fixer=definition)
    await assign(site, repo)
    await tell(site, repo, 1, "/crew assign fixer")
    (_, first), (_, second) = await waiting(repo, 1)

    await tell(site, repo, 1, "/crew approve")
    question = (await bot_comments(repo, 1))[-1]
    assert first in question
    assert second in question
    assert await states(site, repo) == ["waiting_approval"] * 2

    await tell(site, repo, 1, f"/crew reject `{second}`  Use `sum()`, please.\nIt is Clearer.")
    assert site.model.requests[-1].last_result.endswith(
        "not run. Use `sum()`, please.\nIt is Clearer."
    )
    await tell(site, repo, 1, f"/crew approve {second}")
    assert await states(site, repo) == ["waiting_approval", "success"]

    await tell(site, repo, 1, f"/crew approve {first.upper()}")
    [pull] = await repo.pulls()
    assert pull["head"]["ref"].startswith("agents/coder/")


async def test_buttons_answer_only_their_own_request(site):
    site.script(FIX, PUSH, MORE, PUSH, say("Done."))
    definition = coder(approval="diffs", tools="[edit_file, write_file, push_fix]")
    repo = await site.repo({"calc.py": BROKEN}, coder=definition)
    reader = await repo.add_collaborator("reader", "pull")
    head = await repo.push("change", {"a.txt": "a\n"})
    await repo.open_pull("change")
    await tell(site, repo, 1, "@coder fix it")

    async def press(run, button, who=repo):
        await who.person.click(run["id"], button)
        await site.idle()

    [first] = await repo.check_runs(head)
    assert first["conclusion"] == "action_required"
    assert "+    return a + b" in first["output"]["summary"]
    await site.db.write(repositories.update_item, repo.id, 1, bot_streak=3)
    await press(first, "approve", reader)
    assert await repo.read("calc.py", "change") == BROKEN.encode()
    await press(first, "approve")
    await press(first, "approve")
    assert await site.db.read(repositories.bot_streak, repo.id, 1) == 0
    assert await states(site, repo) == ["waiting_approval"]
    await press((await repo.check_runs(head))[-1], "reject")

    runs = [(run["name"], run["conclusion"]) for run in await repo.check_runs(head)]
    # The rejected edit is still pending, so the session is incomplete.
    assert runs == [("coder", "action_required")] * 2 + [("coder", "neutral")]
    files = await (await Clone.of(site, repo)).files("change")
    assert files["calc.py"][1] == CALC.encode()
    assert "notes.txt" not in files


async def test_closing_the_item_withdraws_the_request(site, repo):
    await assign(site, repo)

    await repo.close(1)
    await site.idle()
    await tell(site, repo, 1, "/crew approve")

    assert await states(site, repo) == ["rejected"]
    assert await waiting(repo, 1) == []
    assert await branch_names(repo) == {"main"}


@pytest.mark.slow
async def test_a_waiting_session_holds_no_slot_and_outlives_its_server_for_a_week(own_site):
    site = await own_site(REPOCREW_MAX_CONCURRENT_SESSIONS="1")
    site.script(FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))
    await assign(site, repo)
    await assign(site, repo)
    assert await states(site, repo) == ["waiting_approval"] * 2

    await site.server.kill()
    await site.db.write(backdate, session_id=2, days=7)
    await site.db.write(backdate, session_id=1, days=6)
    await site.server.start()
    await site.maintainer.expire_tokens()
    await tell(site, repo, 1, "/crew approve")

    [pull] = await repo.pulls()
    assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
    assert [request.turn for request in site.model.requests] == [0, 1, 0, 1, 2]
    assert await states(site, repo) == ["success", "timed_out"]
