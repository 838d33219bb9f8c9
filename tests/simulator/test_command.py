import asyncio
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

from repocrew.simulator.people import Person


async def simulate(*args):
    command = [sys.executable, "-m", "repocrew", "simulate", *map(str, args)]
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)


async def test_it_serves_until_stopped_and_tells_where(harness, tmp_path):
    env_file, webhook = tmp_path / "github.env", harness.simulator.webhook_url
    process = await simulate(
        "--port", 0, "--webhook-url", webhook, "--env-file", env_file, "--delay-ms", 200
    )
    try:
        await process.stdout.readline()
        env = dict(line.split("=", 1) for line in env_file.read_text().splitlines())
        url = env["GITHUB_API_URL"].removesuffix("/api/v3")
        await Person(harness.http, url, "maintainer").create_repo("calc")
        key = Path(env["GITHUB_PRIVATE_KEY_PATH"])
        app, started = replace(harness.app(key=key.read_text()), url=url), time.monotonic()
        (installation,) = await app.get("/app/installations")
        assert time.monotonic() - started >= 0.2
    finally:
        process.terminate()
        await process.communicate()

    assert env.keys() == harness.simulator.env.keys()
    assert installation["account"]["login"] == "maintainer"
    assert (process.returncode, key.exists()) == (0, False)


async def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, env_file = taken.getsockname()[1], tmp_path / "github.env"
        process = await simulate(
            "--port", port, "--webhook-url", f"http://127.0.0.1:{port}", "--env-file", env_file
        )
        _, complaint = await process.communicate()

    assert (process.returncode, env_file.exists()) == (1, False)
    assert b"already in use" in complaint and b"Traceback" not in complaint
