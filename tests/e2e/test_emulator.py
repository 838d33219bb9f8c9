"""Against `emulate`, a stand-in for GitHub that others wrote. It serves no git and no diffs."""

import asyncio
import base64
import json
from pathlib import Path

import aiohttp
import pytest

from repocrew.github import GitHub
from repocrew.github.git import TreeEdit
from repocrew.simulator.hub import AppSecrets
from repocrew.simulator.model import ScriptedModel, in_turns, say
from repocrew.simulator.people import Person, Repository
from tests.support.programs import node_package, program
from tests.support.site import Server, agent, bot_comments, eventually, free_port

SCRIPT = Path(__file__).parents[1] / "support/emulator.mjs"
APP_ID, INSTALLATION_ID = 7, 100


def seed(credentials, webhook_url):
    writable = ("contents", "issues", "pull_requests", "checks")
    app = {
        "app_id": APP_ID,
        "slug": "repocrew",
        "name": "repocrew",
        "private_key": credentials.pem,
        "permissions": {"metadata": "read", **dict.fromkeys(writable, "write")},
        "events": ["issues", "issue_comment"],
        "webhook_url": webhook_url,
        "webhook_secret": credentials.webhook_secret,
        "installations": [
            {
                "installation_id": INSTALLATION_ID,
                "account": "maintainer",
                "repository_selection": "all",
            }
        ],
    }
    return {
        "tokens": {"user:maintainer": {"login": "maintainer", "scopes": ["repo"]}},
        "github": {
            "users": [{"login": "maintainer"}],
            "repos": [{"owner": "maintainer", "name": "calc", "auto_init": True}],
            "apps": [app],
        },
    }


@pytest.fixture
async def emulated(tmp_path):
    """A server that is set up for the emulator but not started, and the maintainer's repository."""
    node_package("emulate")
    credentials, port = AppSecrets(), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {
        "GITHUB_APP_ID": str(APP_ID),
        "GITHUB_PRIVATE_KEY": credentials.pem,
        "GITHUB_WEBHOOK_SECRET": credentials.webhook_secret,
        "GITHUB_API_URL": url,
    }
    server = Server(tmp_path, env)
    arguments = str(port), str(free_port()), json.dumps(seed(credentials, f"{server.url}/webhook"))
    emulator = await asyncio.create_subprocess_exec(
        program("node"), SCRIPT, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await emulator.stdout.readline() == b"listening\n"
        async with aiohttp.ClientSession() as http:
            maintainer = Person(http, url, "maintainer")
            found = await maintainer.get("/repos/maintainer/calc")
            yield server, Repository(maintainer, found["full_name"], found["id"])
    finally:
        await server.kill()
        emulator.kill()
        await emulator.wait()


async def test_the_app_signs_in_and_answers_a_mention(emulated):
    server, repo = emulated
    helper = base64.b64encode(agent("Answer in verse.", kind="chat").encode()).decode()
    await repo.put("/contents/.github/agents/helper.md", message="Add a helper", content=helper)
    async with ScriptedModel(in_turns(say("An answer."))) as model:
        server.env |= {"OPENAI_BASE_URL": model.url, "REPOCREW_MODEL": "scripted"}
        await server.start()
        await repo.open_issue("A question")

        await repo.comment(1, "@helper why?")

        try:
            [answer] = await eventually(lambda: bot_comments(repo, 1), "the answer")
        finally:
            print(server.log)
    assert "An answer." in answer
    assert "Answer in verse." in model.requests[0].system


async def test_a_commit_is_made_through_the_git_data_api(emulated):
    server, repo = emulated
    url, key = server.env["GITHUB_API_URL"], server.env["GITHUB_PRIVATE_KEY"]
    async with GitHub(url, APP_ID, key) as github:
        git = github.repo(INSTALLATION_ID, repo.id, repo.full_name).git
        parent = await git.commit(await git.head("main"))
        edits = [
            TreeEdit(path="calc.py", content="x = 1\n"),
            TreeEdit(path="logo.bin", sha=await git.create_blob(b"\xff\x00")),
        ]
        commit = await git.create_commit(
            "Add files", await git.create_tree(parent.tree, edits), [parent.sha]
        )
        await git.create_branch("agents/coder/1", commit.sha)

    assert await repo.read("calc.py", "agents/coder/1") == b"x = 1\n"
    assert await repo.read("logo.bin", "agents/coder/1") == b"\xff\x00"
    assert await repo.read("README.md", "agents/coder/1") == await repo.read("README.md", "main")
