"""Opt-in: a real model reviews a pull request on the simulator. This tests the loop, not the model.

REPOCREW_TEST_MODEL_URL=http://127.0.0.1:8080/v1 pytest -s tests/e2e/test_real_model.py

REPOCREW_TEST_MODEL_NAME and REPOCREW_TEST_MODEL_KEY are for endpoints that need them. Each test
runs over all three protocols; choose one with `-k chat`, `-k responses` or `-k anthropic`.
"""

import asyncio
import os
from functools import partial

import pytest

from repocrew.llm.connector import Connector
from repocrew.llm.models import Models
from repocrew.store import transcripts
from tests.support.site import agent

URL = os.environ.get("REPOCREW_TEST_MODEL_URL")
KEY = os.environ.get("REPOCREW_TEST_MODEL_KEY", "")
NAME = os.environ.get("REPOCREW_TEST_MODEL_NAME", "")
MINUTES = 20

pytestmark = [
    pytest.mark.skipif(not URL, reason="REPOCREW_TEST_MODEL_URL is not set"),
    pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"]),
]

BEFORE = "def mean(values):\n    return sum(values) / len(values)\n"
AFTER = "def mean(values):\n    return sum(values) / (len(values) - 1)\n"


async def ended_session(site, repo):
    """A small model on a processor can take far longer than `site.idle` waits."""
    async with asyncio.timeout(60 * (MINUTES + 1)):
        while True:
            if ended := [each for each in await site.sessions(repo) if each.reported]:
                return ended[0]
            await asyncio.sleep(0.5)


async def test_a_real_model_calls_a_tool_and_takes_its_result(protocol):
    connector = Connector(
        name="real", base_url=URL, api_key=KEY, protocol=protocol, timeout_seconds=0
    )
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    }
    function = {"name": "read_file", "description": "Reads a file.", "parameters": parameters}
    tools = [{"type": "function", "function": function}]
    messages = [{"role": "user", "content": "Read the file stats.py."}]

    async with Models() as models:
        [model] = await models.resolve_chain(connector, [NAME], hint=False, allow_private=True)
        ask = partial(models.complete, connector, model, allow_private=True, temperature=0)
        first = await ask(messages, tools)
        results = [{"role": "tool", "tool_call_id": c.id, "content": BEFORE} for c in first.calls]
        second = await ask([*messages, first.to_message(), *results], tools)

    print(first, second, sep="\n")
    assert (first.calls[0].name, first.calls[0].arguments) == ("read_file", {"path": "stats.py"})
    assert second.prompt_tokens > first.prompt_tokens


async def test_a_real_model_posts_a_review_or_fails_visibly(own_site, protocol):
    site = await own_site(
        OPENAI_BASE_URL=URL,
        OPENAI_API_KEY=KEY,
        REPOCREW_MODEL=NAME,
        REPOCREW_MODEL_PROTOCOL=protocol,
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
