"""The faults of `doctor` that a working installation cannot be brought to have."""

from types import SimpleNamespace

import pytest

from repocrew.simulator import Simulator
from repocrew.web.registration import manifest
from tests.support.api import repocrew
from tests.support.github_stub import APP, Stub, reply

NEEDED = manifest("", "")["default_permissions"]
EVENTS = manifest("", "")["default_events"]


@pytest.fixture
async def doctor(tmp_path, aiohttp_server):
    """Runs it, with no program in reach, for an App that is registered as it is told."""
    stub = Stub()
    url = str((await aiohttp_server(stub.app)).make_url("/api/v3"))

    async def run(permissions, events, accepted, level="FAULT", **settings):
        installation = {"id": 1, "account": {"login": "acme"}, "permissions": accepted}
        stub.on("GET", "/api/v3/app", reply(APP | {"permissions": permissions, "events": events}))
        stub.on("GET", "/api/v3/app/installations", reply([installation]))
        output = await repocrew(place, "doctor", code=1, **settings)
        lines = (line.split(maxsplit=2) for line in output.splitlines())
        return [(line[1], line[2]) for line in lines if line[:1] == [level]]

    async with Simulator(tmp_path / "github", "") as simulator:
        env = simulator.env | {"GITHUB_API_URL": url, "PATH": str(tmp_path)}
        place = SimpleNamespace(folder=tmp_path, server=SimpleNamespace(env=env, url=""))
        yield run


async def test_missing_permissions_events_and_sandbox_are_each_named(doctor):
    weak = {"contents": "read", "issues": "write", "pull_requests": "admin", "metadata": "read"}

    faults = await doctor(weak, [each for each in EVENTS if each != "check_run"], weak)

    assert [part for part, _ in faults] == ["GitHub", "GitHub", "models", "sandbox"]
    permissions, events, _, sandbox = (text for _, text in faults)
    assert "permissions: actions: read, checks: write, contents: write. Check" in permissions
    assert 'events: check_run. Check "Permissions & events"' in events
    assert "REPOCREW_ALLOW_COMMANDS=false" in sandbox


async def test_permissions_count_only_once_an_owner_has_accepted_them(doctor):
    accepted = NEEDED | {"checks": "read"}

    faults = await doctor(NEEDED, EVENTS, accepted, REPOCREW_ALLOW_COMMANDS="false")

    assert [part for part, _ in faults] == ["GitHub", "models"]
    assert faults[0][1].startswith("acme has not accepted checks: write.")


async def test_an_older_app_is_told_which_event_to_add(doctor):
    older = [each for each in EVENTS if each != "release"]

    notes = await doctor(NEEDED, older, NEEDED, level="note")

    [text] = [text for _, text in notes if "` event" in text]
    assert "`release` event, `release_published` never fires. Add it under" in text
