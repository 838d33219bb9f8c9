"""Reviews, answers, lessons, outcomes and schedules are shown as people read them."""

import re

import pytest

from repocrew.simulator.model import call, http_error, say
from repocrew.store import lessons, outcomes, schedules
from repocrew.store.database import now
from tests.support.api import Api, scope_of
from tests.support.site import agent

CODE = "def average(prices):\n    total = sum(prices)\n    return total / len(prices)\n"
FINDINGS = [
    {"path": "cart.py", "line": 3, "severity": "major", "body": "An **empty** list divides by 0."},
    {"path": "cart.py", "line": 1, "body": "<script>alert(1)</script> Rename this function."},
    {"path": "nowhere.py", "line": 1, "body": "A phantom."},
]


async def test_each_finding_stands_beside_its_code_and_a_dropped_one_has_its_reason(
    site, maintainer
):
    verdict = {"finding": 2, "keep": False, "reason": "The name is fine."}
    site.script(
        call("submit_review", body="See below.", comments=FINDINGS),
        judge=[call("judge_findings", verdicts=[verdict])],
    )
    repo = await site.repo(reviewer=agent(kind="review", triggers="{pull_request: true}"))
    await repo.push("topic", {"cart.py": CODE})
    await repo.open_pull("topic")
    await site.idle()
    [session] = await site.sessions(repo)

    page = await maintainer.get(f"/sessions/{session.id}")

    assert "1 kept, 2 dropped" in page.words and "Check of findings" in page.words
    step = page.text.partition('class="findings-step"')[2]
    kept, *dropped = re.findall(r"<article.*?</article>", step, re.DOTALL)[:3]
    assert "cart.py:3" in kept and "<strong>empty</strong>" in kept and "Dropped" not in kept
    assert re.search(r'class="flagged">.*return total / len\(prices\)', kept)
    assert all("Dropped:" in each for each in dropped)
    assert any("The name is fine." in each and "def average" in each for each in dropped)
    assert "<script>alert" not in page.text and '"line": ' not in page.words


async def test_an_answer_is_rendered(site, maintainer):
    site.script(say("It is **bold**:\n\n- one\n- `two`"))
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question")
    session = await Api(site).run(repo, "helper", number=1)

    page = await maintainer.get(f"/sessions/{session['id']}")

    assert "<strong>bold</strong>" in page.text and "<li><code>two</code></li>" in page.text
    assert "**bold**" not in page.text


async def test_outcomes_are_charted_even_if_nothing_was_spent(site, maintainer):
    repo = await site.repo()
    await Api(site).get("/settings", scope=scope_of(repo))
    fates = {("reviewer", "f1"): "addressed", ("reviewer", "f2"): "ignored"}
    await site.db.write(outcomes.record, repo.id, 1, now().date(), fates)

    words = (await maintainer.get(f"/usage?scope={scope_of(repo)}")).words

    assert "Addressed share of reviewer, by week" in words and "reviewer 1 (50%) 0 1" in words


@pytest.mark.slow
async def test_plans_compactions_caches_lessons_and_schedules_are_shown(
    site, maintainer, monkeypatch
):
    monkeypatch.setattr(site.model, "caches", True)
    repo = await site.repo(
        {"long.txt": f"{'word ' * 10}\n" * 250},
        reviewer=agent(kind="review", triggers="{pull_request: true}"),
        helper=agent(),
        night=agent(triggers='{schedule: "0 3 * * *"}'),
        stopped=agent(triggers="{schedule: daily}"),
    )

    async def words_at(path):
        page = await maintainer.get(path)
        assert page.status == 200 and "<img src=x" not in page.text
        return page.words

    site.script(call("submit_review", body="See below.", comments=FINDINGS))
    large = {f"{name}/data.py": f"{name} = {'1' * 60}\n" * 1_200 for name in "ab"}
    await repo.push("topic", {"cart.py": CODE, "<img src=x>.py": "a", "yarn.lock": "a", **large})
    await repo.open_pull("topic")
    await site.idle()
    [review] = await site.sessions(repo)
    words = await words_at(f"/sessions/{review.id}")
    plan = re.search(r"Review plan Passes: \d · files skipped: 1 (.*?) Skipped `yarn.lock`", words)
    assert all(each in plan[1] for each in ("Bundle 1", "Bundle 2", "<img src=x>.py", *large))

    replies = iter([*[call("read_file", path="long.txt")] * 5, say("Read five times.")])
    too_long = http_error(400, "This model's maximum context length is 10000 tokens.")
    site.model.respond = lambda request: (
        too_long if request.size > 40_000 else next(replies, say("Done."))
    )
    session = await Api(site).run(repo, "helper", number=1)
    words = await words_at(f"/sessions/{session['id']}")
    assert re.search(r"Context window [\d.]+k tokens", words)
    assert "Compacted Long messages are shortened" in words
    assert "A summary replaces 2 messages" in words and "replaces 0" not in words
    share = session["cached_tokens"] / session["usage"]["tokens"]
    assert share > 0 and f"({share:.0%} cached)" in words
    assert re.search(r"[1-9]\d?% cached", await words_at(f"/usage?scope={scope_of(repo)}"))

    lesson = lessons.Lesson(
        id=f"lesson-{repo.id}",
        repository_id=repo.id,
        agent="reviewer",
        subject="maintainer",
        text="Carts are never empty. <img src=x>",
        paths=("*.py",),
        url=f"{site.simulator.url}/{repo.full_name}/pull/1#discussion_r1",
    )
    await site.db.write(lessons.teach, lesson, 1)
    words = await words_at(f"/memory?scope={scope_of(repo)}&agent=@reviewer")
    assert lesson.text in words and "taught by maintainer in this thread · `*.py`" in words

    await site.db.write(schedules.update, repo.id, "stopped", failures=schedules.MAX_FAILURES)
    words = await words_at(f"/repos/{repo.full_name}")
    assert re.search(r"Next run \d{4}-\d\d-\d\d 03:00 UTC", words)
    assert "@night · custom Ready" in words and "@stopped · custom Schedule stopped" in words
    assert "Next run None: its schedule has stopped" in words
