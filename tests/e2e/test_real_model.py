"""Opt-in: a real model reviews a pull request on the simulator. This tests the loop, not the model.

REPOCREW_TEST_MODEL_URL=http://127.0.0.1:8080/v1 pytest -s tests/e2e/test_real_model.py

REPOCREW_TEST_MODEL_NAME and REPOCREW_TEST_MODEL_KEY are for endpoints that need them.
"""

import asyncio
import os

import pytest

from repocrew.store import transcripts
from tests.support.site import agent

URL = os.environ.get("REPOCREW_TEST_MODEL_URL")
MINUTES = 20

BEFORE = "def mean(values):\n    return sum(values) / len(values)\n"
AFTER = "def mean(values):\n    return sum(values) / (len(values) - 1)\n"


async def ended_session(site, repo):
    """A small model on a processor can take far longer than `site.idle` waits."""
    async with asyncio.timeout(60 * (MINUTES + 1)):
        while True:
            if ended := [each for each in await site.sessions(repo) if each.reported]:
                return ended[0]
            await asyncio.sleep(0.5)


@pytest.mark.skipif(not URL, reason="REPOCREW_TEST_MODEL_URL is not set")
async def test_a_real_model_posts_a_review_or_fails_visibly(own_site):
    site = await own_site(
        OPENAI_BASE_URL=URL,
        OPENAI_API_KEY=os.environ.get("REPOCREW_TEST_MODEL_KEY", ""),
        REPOCREW_MODEL=os.environ.get("REPOCREW_TEST_MODEL_NAME", ""),
        REPOCREW_MAX_SESSION_MINUTES=str(MINUTES),
    )
    reviewer = agent(
        "Review the diff.",
        kind="review",
        triggers="{pull_request: [opened]}",
        tools="[submit_review]",
        max_turns=4,
        temperature=0,
    )
    repo = await site.repo({"stats.py": BEFORE}, reviewer=reviewer)
    head = await repo.push("change", {"stats.py": AFTER})

    await repo.open_pull("change", "Tidy mean")
    session = await ended_session(site, repo)

    reviews, [check] = await repo.reviews(1), await repo.check_runs(head)
    for step in (await site.db.read(transcripts.steps_of, session.id))[1:]:
        print("step:", step.content)
    for post in [*reviews, *await repo.review_comments(1)]:
        print("posted:", post.get("state") or f"{post['path']}:{post['line']}", post["body"])
    print("check:", check["conclusion"], check["output"]["summary"])
    if session.conclusion == "success":
        assert [review["commit_id"] for review in reviews] == [head]
    else:
        assert check["conclusion"] in {"failure", "neutral", "timed_out"}
        assert "Stopped: " in check["output"]["summary"]
