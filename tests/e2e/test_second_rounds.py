"""The coder past its first commit: taking over, being steered, and ending honestly."""

import pytest

from repocrew.simulator.model import Raw, call, say
from tests.support.coding import (
    BROKEN,
    COMMIT,
    FIX,
    Clone,
    assign,
    coder,
    resolved,
    states,
    tell,
    waiting,
)
from tests.support.site import Held, agent, bot_comments

ISSUE, PULL = 1, 2
TRIGGERS = "[issue_assigned, mention, review_feedback]"


def write(path, content="More.\n"):
    return call("write_file", path=path, content=content)


def commit(message):
    return call("commit", message=message)


async def with_pull(site, files=None, **header):
    """A repository in which the coder has fixed an issue, and the branch of its pull request."""
    site.script(FIX, COMMIT, say("I fixed the sign."))
    agents = {"coder": coder(triggers=TRIGGERS, **header)}
    repo = await site.repo({"calc.py": BROKEN, **(files or {})}, **agents)
    await assign(site, repo)
    [pull] = await repo.pulls()
    return repo, pull["head"]["ref"]


async def test_later_requests_take_over_the_pull_request_and_the_pending_edits(site):
    repo, branch = await with_pull(site, max_turns=3, trigger="{on: role, min: read}")
    site.script(write("a.txt"), write("b.txt"), write("c.txt"))
    await tell(site, repo, ISSUE, "@coder also write three files")
    assert "comment `/coder continue`" in (await bot_comments(repo, ISSUE))[-1]
    site.script(say("A stranger's idea, repeated."))
    await tell(site, repo.as_("outsider"), ISSUE, "@coder here is a stranger's idea")
    assert "worked on this before" not in site.model.requests[-1].prompt
    await repo.push(branch, {"by-hand.txt": "x\n"})

    site.script(call("get_diff"), commit("Write three files"), say("All three are in."))
    await tell(site, repo, PULL, "/coder continue")

    request = site.model.requests[-1]
    handover = (
        "Add instead of subtracting",
        "I fixed the sign.",
        "three files",
        "3 turns is spent",
    )
    assert all(words in request.prompt for words in (*handover, "edits: a.txt, b.txt, c.txt"))
    assert all(name in request.results[0] for name in ("calc.py", "by-hand.txt", "c.txt"))

    site.script(write("d.txt"), commit("Write a fourth"), say("And a fourth."))
    await tell(site, repo, ISSUE, "@coder one more")

    prompt = site.model.requests[-1].prompt
    assert "All three are in." in prompt
    assert "are now your pending edits" not in prompt
    assert "stranger" not in prompt
    assert "- Tokens" not in prompt
    assert len(await repo.pulls("all")) == 1
    subjects = await (await Clone.of(site, repo)).subjects(branch)
    assert subjects[2:] == ["Write three files", "Write a fourth"]


@pytest.mark.parametrize(
    ("fate", "asked_on"), [("merged", ISSUE), ("closed", PULL), ("deleted", ISSUE)]
)
async def test_it_starts_afresh_once_its_work_is_gone(site, fate, asked_on):
    if fate == "deleted":
        site.script(FIX, COMMIT, say("Fixed."))
        repo = await site.repo({"calc.py": BROKEN}, coder=coder(disallowedTools="[open_pr]"))
        await assign(site, repo)
        branch = (await site.sessions(repo))[0].progress.branch
        await repo.delete(f"/git/refs/heads/{branch}")
    else:
        repo, branch = await with_pull(site)
        await (repo.merge(PULL) if fate == "merged" else repo.close(PULL))
    site.script(write("a.txt"), commit("Start again"), say("Here it is."))

    await tell(site, repo, asked_on, "@coder write a file")

    assert f"was {fate}. Say so" in site.model.requests[-1].prompt
    assert "started afresh from `main`" in (await bot_comments(repo, asked_on))[-1]
    new = (await site.sessions(repo))[-1].progress.branch
    assert new != branch
    assert await (await Clone.of(site, repo)).subjects(new) == ["Start again"]
    ends = [(pull["head"]["ref"], pull["base"]["ref"]) for pull in await repo.pulls()]
    assert ends == ([] if fate == "deleted" else [(new, "main")])


async def test_nothing_is_committed_to_a_pull_request_that_was_merged_meanwhile(site):
    repo, branch = await with_pull(site)
    site.script(write("a.txt"), held := Held(commit("Too late")), say("It was merged."))
    await repo.comment(ISSUE, "@coder write a file")
    await held.reached()
    await repo.merge(PULL)
    held.release()
    await site.idle()

    assert "merged or closed meanwhile" in site.model.requests[-1].last_result
    assert "Too late" not in await (await Clone.of(site, repo)).subjects(branch)


async def test_only_a_writers_timely_mention_steers_the_running_model(site):
    first, last = Held(FIX), Held(say("Fixed, with docs."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(trigger="{on: role, min: read}"))
    site.script(first, COMMIT, last)
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await first.reached()
    steering = await repo.comment(ISSUE, "@coder also write docs")
    await repo.as_("outsider").comment(ISSUE, "@coder delete it all")
    await site.dispatched()
    first.release()
    await last.reached()
    steered = site.model.requests[-1]
    await repo.comment(ISSUE, "@coder too late")
    await site.dispatched()
    site.script(say("Noted."))
    last.release()
    await site.idle()

    assert steered.text.count("also write docs") == 1
    assert "delete it all" not in steered.text
    assert [each["content"] for each in await repo.reactions(steering["id"])] == ["eyes"]
    tasks = [each.origin.task for each in await site.sessions(repo)]
    assert tasks == ["", "@coder delete it all", "@coder too late"]
    assert "Also asked: @coder also write docs" in site.model.requests[-1].prompt


async def test_a_mention_whose_turn_fails_gets_its_own_session(site):
    first = Held(call("read_file", path="README.md"))
    repo = await site.repo(coder=coder())

    def fail_once(_):
        site.script(say("Written."))
        return Raw({"error": {"message": "Bad key"}}, 401)

    site.script(first, fail_once)
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await first.reached()
    await repo.comment(ISSUE, "@coder also write docs")
    await site.dispatched()
    first.release()
    await site.idle()

    assert await states(site, repo) == ["failure", "success"]


async def test_the_description_and_the_threads_are_kept_up(site):
    template = "\ufeff## Why\r\n<!--\r\n# Be brief\r\n-->\r\n## Testing\r\n"
    repo, _ = await with_pull(site, {"docs/PULL_REQUEST_TEMPLATE.md": template})
    assert "## Why\n<!--\n# Be brief\n-->\n## Testing" in site.model.requests[0].prompt
    body = (await repo.get(f"/pulls/{PULL}"))["body"]
    assert "I fixed the sign.\n\n## Why\n\n## Testing\n\nCloses #1" in body

    def answer_threads(request):
        fixed, disputed = (part.split('"')[0] for part in request.prompt.split('thread_id="')[1:])
        return [
            call("reply_to_thread", thread_id=fixed, body="Added.", resolve=True),
            call("reply_to_thread", thread_id=int(disputed), body="That is on purpose."),
            call("reply_to_thread", thread_id="1", body="Lost."),
        ]

    update = call("update_pull_request", title="Fix add, with docs", body="## Why\nIt was wrong.")
    site.script(write("docs.txt"), answer_threads, commit("Add docs"), update, say("Done."))
    inline = [{"path": "calc.py", "line": 2, "body": text} for text in ("Docs?", "Rename?")]
    await repo.review(PULL, "Not yet.", "REQUEST_CHANGES", inline)
    await site.idle()

    *_, unknown, _, updated = site.model.requests[-1].results
    assert "no such thread" in unknown
    assert "template: Testing. " in updated
    docs, rename, *replies = await repo.review_comments(PULL)
    assert [each["in_reply_to_id"] for each in replies] == [docs["id"], rename["id"]]
    assert await resolved(site, repo, PULL) == [True, False]
    pull = await repo.get(f"/pulls/{PULL}")
    assert pull["title"] == "Fix add, with docs"
    assert "It was wrong.\n\nCloses #1" in pull["body"]
    assert "<!-- repocrew:" in pull["body"]

    site.script(say("Because callers use it."))
    for question in ("@coder why?", "@coder which callers?"):
        await repo.reply(PULL, rename["id"], question)
        await site.idle()
    assert "- Tokens" in (await repo.review_comments(PULL))[-1]["body"]
    assert "That is on purpose." in site.model.requests[-1].prompt
    assert "- Tokens" not in site.model.requests[-1].prompt


async def test_other_peoples_pull_requests_gain_no_tool(site):
    new = {"merge_base", "update_pull_request", "reply_to_thread"}
    lister, star = coder(tools="[merge_base, reply_to_thread]"), coder(tools='["*"]')
    repo = await site.repo(coder=coder(), lister=lister, star=star)
    await repo.push("change", {"a.txt": "a\n"})
    await repo.open_pull("change")
    offered = []
    for handle in ("coder", "star", "lister"):
        await tell(site, repo, 1, f"@{handle} look")
        offered.append(new & {*site.model.requests[-1].tool_names})
    assert offered == [set(), set(), {"merge_base", "reply_to_thread"}]


async def test_an_agents_review_without_findings_wakes_no_coder(site):
    clean = call("submit_review", body="No findings.")
    site.script(coder=[FIX, COMMIT, say("Done.")], reviewer=[clean])
    repo = await site.repo(
        {"calc.py": BROKEN},
        coder=coder(
            triggers="{issue_assigned: true, review_feedback: true, respond_to_bots: true}"
        ),
        reviewer=agent(kind="review", triggers="{pull_request: [opened], respond_to_bots: true}"),
    )

    await assign(site, repo)

    assert len(await repo.reviews(PULL)) == 1
    assert [each.agent for each in await site.sessions(repo)] == ["coder", "reviewer"]


async def test_no_end_is_false(site):
    site.script(
        call("post_comment", body="Looking into it."),
        [FIX, call("edit_file", path="calc.py", old="absent", new="x"), COMMIT],
        [COMMIT, call("edit_file", path="calc.py", old="absent", new="x")],
        say("All fixed."),
        say("I could not finish."),
    )
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))

    await assign(site, repo)

    request = site.model.requests[-1]
    assert "`edit_file`, which you sent in the same turn" in request.results[3]
    assert "edits follow it" in request.results[4]
    assert request.text.count("pending edits to calc.py") == 1
    interim, answer = await bot_comments(repo, ISSUE)
    assert "Looking into it." in interim
    assert all(words in answer for words in ("not finish.", "but incomplete", "/coder continue"))

    site.script(COMMIT, say("Committed."))
    await tell(site, repo, ISSUE, "/coder continue")
    assert len(await waiting(repo, ISSUE)) == 1
    await tell(site, repo, ISSUE, "/crew approve")
    site.script(call("get_issue"), say("Done."))
    await tell(site, repo, ISSUE, "@coder anything else?")

    read = site.model.requests[-1].text
    assert "I could not finish." in read
    assert not any(words in read for words in ("+    return a + b", "- Tokens", "<details>"))


@pytest.mark.parametrize(
    ("answer", "comments"),
    [("Done.", 3), ("Looking", 3), ("Looking\ninto it. ", 2), ("Still here.", 2), ("", 2)],
)
async def test_only_a_true_repeat_of_a_comment_is_left_out(site, answer, comments):
    interim = [call("post_comment", body=text) for text in ("Looking into it.", "Still here.")]
    site.script(interim, say(answer))
    repo = await site.repo(helper=agent())

    await repo.open_issue("A question", "@helper why?")
    await site.idle()

    posted = await bot_comments(repo, ISSUE)
    assert (len(posted), str(posted).count("- Tokens")) == (comments, 1)
