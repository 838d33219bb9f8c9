"""Commands in the real sandbox, through the real server."""

from pathlib import Path

import pytest

from repocrew.simulator.model import call, say
from tests.support.coding import BROKEN, COMMIT, FIX, assign, coder, needs_sandbox, states, tell
from tests.support.package_index import package_index, wheel
from tests.support.site import ADMIN_TOKEN, MODEL_KEY, eventually
from tests.support.tls import Authority, tls_server


@pytest.fixture(autouse=True)
async def _sandbox():
    await needs_sandbox()


def run(command):
    return call("run_command", command=command)


def folders(site):
    return list((site.folder / "data" / "sandboxes").glob("session-*"))


async def test_the_server_is_out_of_a_commands_reach(site):
    key, database = site.env["GITHUB_PRIVATE_KEY_PATH"], site.folder / "data" / "repocrew.sqlite"
    connect = f"import socket; socket.create_connection(('127.0.0.1', {site.server.port}), 5)"
    site.script(
        run("env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'"),
        run(f"head -c 20 {key} {database}"),
        run(f'python -c "{connect}"'),
        say("Done."),
    )
    repo = await site.repo(coder=coder())

    await assign(site, repo)

    environment, files, port = site.model.requests[-1].results
    assert "HOME=/home/sandbox" in environment
    for word in ("GITHUB_", "OPENAI_", "REPOCREW_", ADMIN_TOKEN, MODEL_KEY):
        assert word not in environment
    assert Path(key).exists()
    assert database.exists()
    assert files.count("No such file") == 2
    assert "Connection refused" in port


async def test_setup_installs_a_package_and_then_the_network_closes(own_site, tmp_path):
    authority = Authority(tmp_path)
    site = await own_site(SSL_CERT_FILE=str(authority.file), REPOCREW_ALLOW_PRIVATE_NETWORKS="true")
    async with tls_server(authority, package_index(wheel("tiny"), wheel("other"))) as index:
        install = f"pip install --retries 0 --index-url {index.url}/simple/"
        use = run("python -c 'import tiny, calc; print(calc.add(tiny.ANSWER, 1))'")
        site.script(FIX, use, run(f"{install} other"), COMMIT, say("Done."))
        files = {"calc.py": BROKEN, ".gitignore": "__pycache__/\n"}
        files[".github/agents/setup.sh"] = f"{install} tiny\r\n"
        repo = await site.repo(files, coder=coder())

        await assign(site, repo)

    _, used, refused, _ = site.model.requests[-1].results
    assert "Exit code 0.\n43" in used
    assert "Exit code 1." in refused
    assert not any("other" in request.target for request in index.requests)
    assert [file["filename"] for file in await repo.get("/pulls/2/files")] == ["calc.py"]
    assert "print(calc.add(tiny.ANSWER, 1))'` (exit code 0)" in (await repo.get("/pulls/2"))["body"]
    assert folders(site) == []


async def test_a_runaway_command_is_stopped_and_the_session_goes_on(site):
    site.script(
        FIX,
        run("yes"),
        run("for i in $(seq 2000); do sleep 100 & done; wait"),
        run("python -c \"open('huge', 'wb').truncate(2**34)\""),
        COMMIT,
        say("Done."),
    )
    repo = await site.repo({"calc.py": BROKEN, ".gitignore": "huge\n"}, coder=coder())

    await assign(site, repo)

    _, printing, forking, filling, _ = site.model.requests[-1].results
    assert "output limit" in printing
    assert len(printing) < 30_000
    assert "process" in forking
    assert "too large" in filling or "disk limit" in filling
    assert [file["filename"] for file in await repo.get("/pulls/2/files")] == ["calc.py"]
    assert await states(site, repo) == ["success"]


async def test_a_session_cancelled_in_its_first_command_leaves_no_folder(site):
    site.script(run("touch started; sleep 600"))
    repo = await site.repo(coder=coder())
    await repo.open_issue("A task", labels=["agent:coder"])
    await eventually(lambda: any(any(each.rglob("started")) for each in folders(site)))

    await tell(site, repo, 1, "/crew cancel")

    assert await states(site, repo) == ["cancelled"]
    assert folders(site) == []
