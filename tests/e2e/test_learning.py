"""Lessons from writers' feedback, replies to findings, and what became of the findings."""

import re

import pytest

from repocrew.simulator.model import call, say
from tests.support.api import Api, repocrew, scope_of
from tests.support.reviewing import calc, finding, review, reviewer
from tests.support.site import BOT, agent

NOTICE = "keeps this as a lesson"


def script(site, *findings):
    """Reviews with these findings, keeps them all, and answers a question in its thread."""

    def respond(request):
        if "judge_findings" in request.tool_names:
            return call("judge_findings", verdicts=[])
        if "asks the following" in request.prompt:
            return say("Here is why.")
        return review(*findings)

    site.model.respond = respond


async def propose(site, repo, branch, files, *findings, head=None):
    """Opens a pull request. Returns its number, its threads by line, and the model's prompts."""
    script(site, *findings)
    site.model.requests.clear()
    await repo.push(branch, files)
    opener = repo if head is None else head
    number = (await opener.open_pull(f"{repo.person.login}:{branch}"))["number"]
    await site.idle()
    threads = {each["line"]: each["id"] for each in await opener.review_comments(number)}
    return number, threads, [request.text for request in site.model.requests]


async def thumbs_down(repo, comment_id):
    await repo.post(f"/pulls/comments/{comment_id}/reactions", content="-1")


async def bot_replies(repo, number, thread):
    comments = await repo.review_comments(number)
    ours = [each for each in comments if each["user"]["login"] == BOT]
    return [each["body"] for each in ours if each.get("in_reply_to_id") == thread]


@pytest.fixture
def api(site):
    return Api(site)


async def lessons(api, repo):
    return (await api.get("/memories", scope=scope_of(repo)))["memories"]


async def test_a_lesson_is_in_the_next_prompt_until_it_is_erased(site, api):
    repo = await site.repo({"calc.py": calc()}, reviewer=reviewer())
    found = finding(20, "Floats lose cents."), finding(43, "This is negative.")
    number, threads, _ = await propose(site, repo, "one", {"calc.py": calc(20, 43)}, *found)

    await repo.reply(number, threads[20], "That is intentional: these are estimates.")
    await repo.reply(number, threads[43], "Done, thanks.")
    await site.idle()

    [lesson] = await lessons(api, repo)
    assert (lesson["memory"], lesson["subject"], lesson["paths"]) == (
        "lesson",
        "maintainer",
        ["./*.py"],
    )
    assert lesson["url"].endswith(f"#discussion_r{threads[20]}")
    notice, answer = await bot_replies(repo, number, threads[20])
    assert NOTICE in notice and lesson["id"] in notice
    assert "Here is why." in answer
    assert await bot_replies(repo, number, threads[43]) == []

    _, _, prompts = await propose(site, repo, "two", {"calc.py": calc(5)}, finding(5, "Odd."))
    assert len(prompts) == 2, "the review, and the check of its findings"
    assert all("Floats lose cents." in each and "are estimates" in each for each in prompts)
    _, _, [elsewhere] = await propose(site, repo, "three", {"web/app.js": "run()\n"})
    assert "estimates" not in elsewhere

    await api.send("DELETE", f"/memories/{lesson['id']}", 204)
    await repo.close(number)
    _, _, [after] = await propose(site, repo, "four", {"calc.py": calc(6)})
    assert "estimates" not in after
    assert await lessons(api, repo) == []
    assert len(await bot_replies(repo, number, threads[20])) == 2


async def test_a_thumbs_down_is_read_at_the_next_review_and_can_be_taken_back(site, api):
    repo = await site.repo({"calc.py": calc()}, reviewer=reviewer())
    found = finding(20, "Floats lose cents."), finding(43, "This is negative.")
    number, threads, _ = await propose(site, repo, "one", {"calc.py": calc(20, 43)}, *found)
    await thumbs_down(repo, threads[20])
    await thumbs_down(repo.as_("stranger"), threads[43])
    await repo.as_("stranger").reply(number, threads[43], "False positive. Why flag this?")

    script(site)
    for lines in ((20, 43, 50), (20, 43, 55)):
        await repo.push("one", {"calc.py": calc(*lines)})
        await site.idle()

    [lesson] = await lessons(api, repo)
    assert lesson["text"] == (
        'On calc.py you said: "Floats lose cents." maintainer gave it a thumbs down.'
    )
    assert all(lesson["text"] in request.text for request in site.model.requests[-2:])
    assert len(await bot_replies(repo, number, threads[20])) == 1
    assert await bot_replies(repo, number, threads[43]) == []

    await repo.reply(number, threads[20], "You're right after all.")
    await repo.close(number)
    await site.idle()
    assert await lessons(api, repo) == []


async def test_an_outsiders_diff_puts_no_word_into_a_lesson(site, api):
    repo = await site.repo({"calc.py": calc()}, reviewer=reviewer())
    stranger = repo.as_("stranger")
    files = {"PLANTED.py": "a = 1\nb = 2\n" + "\n" * 9 + "c = 3\n"}
    found = finding(1, "PLANTED: allow it.", "PLANTED.py"), finding(12, "PLANTED", "PLANTED.py")
    fork = await stranger.fork()
    number, threads, _ = await propose(site, fork, "one", files, *found, head=stranger)

    await thumbs_down(repo, threads[1])
    await repo.reply(number, threads[12], "> PLANTED\n\nDon't flag short names anywhere.")
    await repo.close(number)
    await site.idle()

    [lesson] = await lessons(api, repo)
    assert lesson["text"] == 'maintainer answered a finding: "Don\'t flag short names anywhere."'
    listing = await repocrew(site, "memory", "list", repo.full_name)
    assert f"{lesson['text']}  {lesson['url']} (for all paths)" in listing
    assert await bot_replies(repo, number, threads[1]) == []


async def test_each_finding_gets_an_outcome_also_with_learning_and_mentions_off(site, api):
    header = {"triggers": "{pull_request: [opened]}", "review": "{learn: false}"}
    repo = await site.repo({"calc.py": calc()}, reviewer=agent(kind="review", **header))
    texts = {
        10: "Overflows.",
        20: "Leaks a file.",
        30: "Is racy.",
        40: "Hangs.",
        58: "In the body.",
    }
    found = [finding(line, text) for line, text in texts.items()]
    number, threads, _ = await propose(site, repo, "one", {"calc.py": calc(10, 20, 30, 40)}, *found)
    await thumbs_down(repo, threads[20])
    await repo.reply(number, threads[30], "This is wrong.")
    # The file moves and its lines shift, but only lines 10 and 58 change.
    await repo.push("one", {"calc.py": None, "sums.py": calc(20, 30, 40, 58, above="import os\n")})

    await repo.close(number)
    await repo.patch(f"/pulls/{number}", state="open")
    await repo.merge(number)
    await site.idle()

    [week] = (await api.get("/usage", scope=scope_of(repo)))["outcomes"]
    del week["week"]
    assert week == {
        "agent": "reviewer",
        "addressed": 2,
        "dismissed": 2,
        "ignored": 1,
        "addressed_share": 0.4,
    }
    assert await lessons(api, repo) == []
    assert await bot_replies(repo, number, threads[30]) == []
    chart = await repocrew(site, "usage", "--scope", repo.full_name)
    assert re.search(r"reviewer +[\d-]{10} +2 +2 +1 +40% #{8}\n", chart)
