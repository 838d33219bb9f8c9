import re
import shutil
import signal

import aiohttp
from aiohttp import web

from repocrew.simulator.model import ScriptedModel, http_error, say
from tests.support.terminal import files_in, finish, repocrew, start


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)


async def test_it_tells_the_story_without_a_sandbox_and_leaves_the_users_setup_alone(tmp_path):
    home, scratch, programs = (tmp_path / name for name in ("home", "scratch", "programs"))
    for folder in (home, scratch, programs):
        folder.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    (home / ".env").write_text(
        f"DATABASE_URL=sqlite:///{home}/real.sqlite\nGITHUB_PRIVATE_KEY=not-a-key\nPORT=none\n"
        "REPOCREW_ENABLED=false\nREPOCREW_ALLOWED_OWNERS=acme\nGITHUB_APP_ID=77\n"
    )
    before = files_in(home)

    demo = await repocrew(
        home, "demo", PATH=str(programs), TMPDIR=str(scratch), REPOCREW_DATA_DIR=str(home / "data")
    )

    assert (demo.code, demo.err) == (0, "")
    assert in_order(
        demo.out,
        "the model is scripted",
        "Commands are off",
        "triage labels #1 as bug",
        "helper comments on #1",
        "reviewer notes on bill.py:11",
        "+    share, left = divmod(cents, people)",
        "maintainer comments on #1",
        "coder opens pull request #3",
        "No commands were run",
        "reviewer reviews #3",
        "CI fails",
        "Note the fix in the changelog",
        "The changelog entry is right",
        "CI passes",
        "Refuse a bill that nobody pays",
        "It is in the same pull request",
    )
    assert "<!--" not in demo.out
    assert "<details>" not in demo.out
    assert files_in(home) == before
    assert list(scratch.iterdir()) == []


async def test_keep_serves_the_filled_installation_until_interrupted(tmp_path, aiohttp_server):
    proxy = await aiohttp_server(web.Application())
    env = {"TMPDIR": str(tmp_path), "http_proxy": str(proxy.make_url(""))}
    process = await start(tmp_path, "demo", "--keep", **env)
    try:
        shown = (await process.stdout.readuntil(b"Ctrl-C")).decode()
        url, token = re.search(r"Dashboard: (\S+)\nAdmin token: (\S+)", shown).groups()
        sessions = f"{url}/api/v1/repos/maintainer/bill/sessions"
        async with aiohttp.request(
            "GET", sessions, headers={"Authorization": f"Bearer {token}"}
        ) as response:
            listed = (await response.json())["sessions"]
    finally:
        process.send_signal(signal.SIGINT)
        demo = await finish(process)

    assert url.startswith("http://127.0.0.1:")
    assert {each["agent"] for each in listed} == {"triage", "helper", "reviewer", "coder"}
    assert demo.code == 0
    assert list(tmp_path.iterdir()) == []


async def test_a_configured_model_may_go_its_own_way_but_must_answer(tmp_path):
    async with ScriptedModel(lambda _: say("I \x1b[2Jwould [red]rather[/red] not.")) as model:
        connector = {"OPENAI_BASE_URL": model.url, "REPOCREW_MODEL": "own"}
        unwilling = await repocrew(tmp_path, "demo", **connector)
        model.respond = lambda _: http_error(401, "Wrong key")
        refused = await repocrew(tmp_path, "demo", **connector)

    assert unwilling.code == 0
    assert "scripted" not in unwilling.out
    assert "would [red]rather[/red] not." in unwilling.out
    assert "\x1b" not in unwilling.out
    assert in_order(unwilling.out, "went without", "a pull request from the coder")
    assert refused.code == 1
    assert "Wrong key" in refused.out


async def test_a_scripted_story_that_goes_wrong_fails(tmp_path):
    # Only the app names its repository by --git-dir, so the people's git still works.
    git = tmp_path / "git"
    git.write_text(
        f'#!/bin/sh\ncase "$1" in --git-dir=*) exit 1; esac\nexec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)

    demo = await repocrew(tmp_path, "demo", PATH=str(tmp_path))

    assert demo.code == 1
    assert in_order(demo.out, "should have had", "a pull request from the coder")
