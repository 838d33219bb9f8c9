"""How soon a session's first command starts, without and with the cached result of `setup.sh`.

The project is this repository, and the dependencies are those of its `requirements.txt`. They are
downloaded before the clock starts, which favours the first session.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.targets import report
from repocrew.agents.files import SETUP_SCRIPT
from repocrew.sandbox import Sandbox
from repocrew.workspace.commands import CommandFolder
from repocrew.workspace.objects import ObjectStores
from repocrew.workspace.workspace import Workspace

PROJECT = Path(__file__).parent.parent
SETUP = """set -euo pipefail
python -m venv ~/.local
~/.local/bin/pip install --quiet --no-index --find-links {wheels} -r requirements.txt
"""
# It prints when it started, and fails unless the dependencies are there.
COMMAND = "date +%s.%N; python -c 'import aiohttp, dbos'"


def commit(origin, path, text):
    def git(*arguments):
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
        return subprocess.check_output(["git", "-C", origin, *identity, *arguments], text=True)

    (origin / path).parent.mkdir(parents=True, exist_ok=True)
    (origin / path).write_text(text)
    git("add", path)
    git("commit", "--quiet", "--message", f"Write {path}")
    return git("rev-parse", "HEAD").strip()


async def seconds_to_first_command(sandbox, objects, sha, name):
    folder = CommandFolder(sandbox, name, Workspace(objects, sha), sha)
    asked = time.time()
    result = await folder.run(COMMAND, timeout=600)
    await folder.remove()
    if not (result.setup.ok and result.outcome.ok):
        sys.exit(result.text)
    return float(result.outcome.output.split()[0]) - asked


async def main(folder):
    origin, wheels = folder / "origin", folder / "wheels"
    subprocess.run(["git", "clone", "--quiet", PROJECT, origin], check=True)
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", wheels]
    subprocess.run([*download, "-r", origin / "requirements.txt"], check=True)

    async def remote(_renew):
        return origin.as_uri(), {}

    objects = ObjectStores(folder / "objects").open(1, remote)
    sandbox = Sandbox(folder / "sandboxes", read_only=[wheels])
    await sandbox.probe()
    if sandbox.unavailable:
        sys.exit(f"There is no sandbox here: {sandbox.unavailable}")
    sha = commit(origin, SETUP_SCRIPT, SETUP.format(wheels=wheels))
    first = await seconds_to_first_command(sandbox, objects, sha, "first")
    sha = commit(origin, "NEWS.md", "The default branch has moved on.\n")
    second = await seconds_to_first_command(sandbox, objects, sha, "second")

    [entry] = (folder / "sandboxes").glob("snapshot-*")
    megabytes = int(sandbox.folder(entry.name).read_stamp().split()[0]) / 2**20
    print(f"{len(list(wheels.iterdir()))} packages; the cached folder has {megabytes:.0f} MiB")
    print(f"first session {first:.1f} s, second {second:.1f} s: {first / second:.1f} times sooner")
    report("the second session's first command starts 10 times sooner", first >= 10 * second)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary).chmod(0o755)  # The sandbox's user must reach the wheels.
        asyncio.run(main(Path(temporary)))
