"""`repocrew serve` with bad settings, and with none."""

import asyncio
import html
import json
import re
import stat

import aiohttp
import pytest
from dotenv import dotenv_values

from repocrew.simulator import Simulator
from tests.support.processes import start_repocrew
from tests.support.site import Server, eventually


@pytest.fixture(scope="module")
async def github(tmp_path_factory):
    async with Simulator(tmp_path_factory.mktemp("github"), "http://127.0.0.1:9/") as simulator:
        yield simulator


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_WEBHOOK_SECRET", ""),
        ("GITHUB_PRIVATE_KEY_PATH", "missing.pem"),
        ("REPOCREW_MAX_TURNS", "many"),
        ("REPOCREW_PRICES", "cheap"),
        ("DATABASE_URL", "sqlite:////proc/none/repocrew.sqlite"),
        ("REPOCREW_DATA_DIR", "/proc/none"),
    ],
)
async def test_a_bad_setting_stops_start_up_and_is_named(github, tmp_path, name, value):
    env = {**github.env, "PORT": "0", "OPENAI_BASE_URL": "http://127.0.0.1:9/v1", name: value}
    server = await start_repocrew("serve", "--host", "127.0.0.1", cwd=tmp_path, env=env)
    try:
        _, message = await asyncio.wait_for(server.communicate(), 90)
    finally:
        if server.returncode is None:
            server.kill()

    assert server.returncode == 1
    assert name in message.decode()
    assert "Traceback" not in message.decode()


async def test_without_credentials_it_registers_an_app_and_then_serves(github, tmp_path):
    (tmp_path / ".env").write_text("REPOCREW_MAX_TURNS=7\n")
    server = Server(tmp_path, {"GITHUB_API_URL": github.env["GITHUB_API_URL"]})
    await server.start()
    try:
        [path] = await eventually(lambda: re.findall(r"/register/\S+", server.log))
        assert "tunnel" in server.log
        async with aiohttp.ClientSession() as http:
            assert (await http.get(f"{server.url}/register/guess")).status == 503
            forged = await http.get(f"{server.url}{path}/done?code=1&state=guess")
            assert forged.status == 403
            page = await (await http.get(f"{server.url}{path}?org=a-company")).text()
            action, manifest = map(html.unescape, re.findall(r'(?:action|value)="(.+?)"', page)[:2])
            assert action.startswith(f"{github.url}/organizations/a-company/settings/apps/new?")
            assert json.loads(manifest)["hook_attributes"] == {"url": f"{server.url}/webhook"}
            assert json.loads(manifest)["public"] is False

            back = await http.post(action, data={"manifest": manifest}, allow_redirects=False)
            done = await http.get(back.headers["Location"], allow_redirects=False)

            assert done.headers["Location"].endswith("/installations/new")
            await eventually(lambda: "Listening" in server.log)
            assert (await http.post(f"{server.url}/webhook")).status == 401
            assert (await http.get(server.url + path, allow_redirects=False)).status != 200
    finally:
        await server.kill()

    saved = dotenv_values(tmp_path / ".env")
    assert saved["REPOCREW_MAX_TURNS"] == "7"
    assert saved["GITHUB_WEBHOOK_SECRET"] == github.env["GITHUB_WEBHOOK_SECRET"]
    for file in (tmp_path / ".env", tmp_path / ".repocrew" / "app.pem"):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
