"""What a buildpack does: install `requirements.txt` into a clean copy, and run the `Procfile`."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from repocrew.simulator import Simulator
from repocrew.simulator.model import ScriptedModel, in_turns, say
from tests.support.coding import BROKEN, CALC, COMMIT, FIX, assign, coder, tell, waiting
from tests.support.dashboard import api, visiting
from tests.support.postgres import running_postgres
from tests.support.programs import program
from tests.support.site import Server, Site, eventually

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


class Dyno(Server):
    """Each start gets a new copy of the source, and nothing else that an earlier one wrote."""

    async def start(self):
        home = self.folder / "app"
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(self.folder / "slug", home, symlinks=True)
        command = (home / "Procfile").read_text().removeprefix("web:").strip()
        with self._log.open("a") as log:
            self.process = await asyncio.create_subprocess_shell(
                f"exec {command} --host 127.0.0.1",
                cwd=home,
                env=self.env | {"HOME": str(home)},
                stdout=log,
                stderr=log,
            )
        await eventually(self._is_up, "the server to start")


def build(folder):
    """Copies the files that git knows, and returns the folder of the new environment's programs."""
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, listing.split("\0")):
        if os.path.lexists(ROOT / name):
            (folder / "slug" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "slug" / name, follow_symlinks=False)
    programs = folder / "python" / "bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    install = ["install", "--quiet", "--no-compile", "-r", "requirements.txt"]
    subprocess.run([program("nice"), *pip, *install], cwd=folder / "slug", check=True)
    return programs


async def test_a_session_outlives_the_disk(tmp_path):
    async with (
        running_postgres() as postgres,
        aiohttp.ClientSession() as http,
        Simulator(tmp_path / "github", "") as simulator,
        ScriptedModel(in_turns(say("Done."))) as model,
    ):
        settings = {
            "PATH": f"{await asyncio.to_thread(build, tmp_path)}:{os.environ['PATH']}",
            # Hosts give the URL with this older scheme, and the key on one line.
            "DATABASE_URL": (await postgres.new_database()).replace("postgresql:", "postgres:"),
            "GITHUB_PRIVATE_KEY": Path(simulator.env["GITHUB_PRIVATE_KEY_PATH"])
            .read_text()
            .replace("\n", "\\n"),
            "GITHUB_PRIVATE_KEY_PATH": "",
            "REPOCREW_DATA_DIR": "",
            "REPOCREW_SECRET_KEY": "a-key-that-outlives-the-disk",
        }
        site = Site(tmp_path, http, simulator, model, settings)
        site.server = Dyno(tmp_path, site.env)
        simulator.webhook_url = f"{site.server.url}/webhook"
        try:
            await site.server.start()
            site.script(FIX, COMMIT, say("Done."))
            repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))
            await assign(site, repo)
            assert await waiting(repo, 1)

            assert await site.server.stop() == 0
            await site.server.start()
            await tell(site, repo, 1, "/crew approve all")

            [pull] = await repo.pulls()
            assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
            assert (await api(site, "GET", "/openapi.json"))["info"]["version"]
            async with visiting(site.server.url) as operator:
                await operator.sign_in()
                assert (await operator.get("/sessions/1")).status == 200
            assert "Traceback" not in site.server.log
        finally:
            await site.server.kill()
            site.db.close()
