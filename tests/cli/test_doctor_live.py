"""`repocrew doctor --live`, against the simulator."""

import asyncio
import json
import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import aiohttp
import pytest

from repocrew.cli.maintenance.live.probes import PROBES
from repocrew.simulator import Simulator
from repocrew.simulator.hub import APP_EVENTS, APP_PERMISSIONS
from repocrew.simulator.people import Person
from repocrew.web.registration import manifest
from tests.support.api import repocrew
from tests.support.live_doctor import assert_tidy, faults_in
from tests.support.processes import start_repocrew
from tests.support.site import eventually

DECLARED = manifest("", "")


@pytest.fixture(scope="module")
async def github(tmp_path_factory):
    """A simulator whose webhooks go to a port on which no server listens."""
    folder = tmp_path_factory.mktemp("doctor")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        async with (
            aiohttp.ClientSession() as http,
            Simulator(folder / "github", f"http://127.0.0.1:{port}/webhook") as simulator,
        ):
            env = simulator.env | {"PORT": str(port), "PATH": os.environ["PATH"]}
            server = SimpleNamespace(env=env, url="")
            yield SimpleNamespace(
                folder=folder, server=server, maintainer=Person(http, simulator.url, "maintainer")
            )


@pytest.fixture
async def repo(github):
    made = await github.maintainer.create_repo(f"scratch-{uuid4().hex[:6]}", org="acme")
    await made.push("main", {"README.md": "Scratch\n"})
    yield made
    await github.maintainer.patch("/_sim/app", permissions=APP_PERMISSIONS, events=APP_EVENTS)
    await github.maintainer.delete("/_sim/faults")


async def report_of(github, repo, code):
    arguments = ("doctor", "--live", repo.full_name, "--yes", "--json")
    return json.loads(await repocrew(github, *arguments, code=code))


async def test_it_passes_with_what_the_manifest_asks_for_and_tells_no_secret(github, repo):
    await github.maintainer.patch(
        "/_sim/app", permissions=DECLARED["default_permissions"], events=DECLARED["default_events"]
    )
    report = await report_of(github, repo, code=0)

    passed = {each["part"] for each in report["checks"] if each["level"] == "ok"}
    assert report["ok"] and passed >= {probe.name for probe in PROBES}
    assert "No server is running" in report["checks"][-1]["text"]
    env = github.server.env
    key = Path(env["GITHUB_PRIVATE_KEY_PATH"]).read_text().splitlines()[1]
    for secret in (env["GITHUB_WEBHOOK_SECRET"], env["GITHUB_CLIENT_SECRET"], key, "ghs_", "eyJ"):
        assert secret not in json.dumps(report)
    [inline, _] = await repo.review_comments(1)
    assert "```suggestion" in inline["body"]
    [person] = (await repo.get("/pulls/1"))["requested_reviewers"]
    assert (await repo.get("/issues/2"))["assignees"] == [person]
    await assert_tidy(repo)


@pytest.mark.slow
@pytest.mark.parametrize("name", DECLARED["default_permissions"])
async def test_a_missing_permission_is_named(github, repo, name):
    others = {key: level for key, level in APP_PERMISSIONS.items() if key != name}
    await github.maintainer.patch("/_sim/app", permissions=others)

    faults = faults_in(await report_of(github, repo, code=1))

    assert f"lacks {name}:" in faults["access"] or name == "metadata"
    assert all(name in text for text in faults.values()), faults
    # No request of ours needs it: it only lets GitHub send an event.
    assert len(faults) > 1 or name == "merge_queues"
    await assert_tidy(repo)


@pytest.mark.slow
async def test_it_goes_on_after_a_fault_and_says_what_it_left(github, repo):
    await repo.add_ruleset("deletion")
    denial = "Resource not accessible by integration"
    await github.maintainer.fault("POST", "/reviews$", 403, message=denial)

    report = await report_of(github, repo, code=1)

    faults, levels = faults_in(report), {each["part"]: each["level"] for each in report["checks"]}
    assert faults.keys() == {"review", "clean-up"}
    assert "Check the permission pull_requests: write" in faults["review"]
    assert "delete the branch repocrew-doctor-" in faults["clean-up"]
    assert (levels["reply"], levels["search"]) == ("note", "ok")
    assert await repo.get("/issues") == []


@pytest.mark.slow
async def test_it_notifies_no_stranger_and_reports_a_refused_dismissal(github, repo):
    await (await repo.add_collaborator("former")).push("main", {"NEWS": "Left\n"})
    await repo.delete("/collaborators/former")
    await github.maintainer.fault("PUT", "/dismissals$", 403, message="Forbidden")

    report = await report_of(github, repo, code=1)

    levels = {each["part"]: each["level"] for each in report["checks"]}
    assert faults_in(report).keys() == {"dismiss"}
    assert levels["reviewer"] == levels["assignee"] == "note"


@pytest.mark.slow
@pytest.mark.parametrize("write", ["/git/refs$", "/issues$"])
async def test_ctrl_c_during_a_write_leaves_nothing_open(github, repo, write):
    await github.maintainer.fault("POST", write, after_write=True, hold_ms=500)
    doctor = await start_repocrew(
        "doctor", "--live", repo.full_name, "--yes", cwd=github.folder, env=github.server.env
    )
    try:

        async def is_held():
            last = (await github.maintainer.requests() or [{"path": ""}])[-1]
            return last["path"].endswith(repo.path + write[:-1]) and last["method"] == "POST"

        await eventually(is_held)
        doctor.send_signal(signal.SIGINT)
        output, errors = await asyncio.wait_for(doctor.communicate(), 60)
    finally:
        if doctor.returncode is None:
            doctor.kill()

    assert (doctor.returncode, b"interrupted" in output, errors) == (1, True, b"")
    await assert_tidy(repo)


@pytest.mark.parametrize("answer", ["n\n", ""])
async def test_it_writes_nothing_without_consent(github, repo, answer):
    before = await github.maintainer.requests()
    output = await repocrew(github, "doctor", "--live", repo.full_name, stdin=answer, code=1)
    assert "a pull request" in output
    assert await github.maintainer.requests() == before


async def test_a_wrong_or_empty_repository_is_explained(github):
    await repocrew(github, "doctor", "--live", "no-slash", code=2)
    missing = SimpleNamespace(full_name="acme/missing")
    assert "not installed" in faults_in(await report_of(github, missing, code=1))["access"]
    empty = await github.maintainer.create_repo("empty")
    assert "Push a commit" in faults_in(await report_of(github, empty, code=1))["read"]
