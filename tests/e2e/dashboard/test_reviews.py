"""Reviews, answers, lessons and outcomes are shown as people read them."""

import re

from repocrew.simulator.model import call, say
from repocrew.store import outcomes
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
