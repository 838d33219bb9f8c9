"""Runs a private PostgreSQL server for tests, on a loopback port."""

import asyncio
import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

from tests.support.programs import program
from tests.support.site import free_port

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


class Postgres:
    def __init__(self, folder):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        search_path = os.pathsep.join([*map(str, debians), os.environ["PATH"]])
        self._programs = Path(program("initdb", search_path)).resolve().parent
        self._folder = folder
        self._port = free_port()
        self._numbers = itertools.count(1)

    async def initialise(self):
        await self._run("initdb", "-D", "data", "-U", "crew", "-A", "trust", "-E", "UTF8", "-N")

    async def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off -c max_connections=200"
        await self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    async def stop(self):
        """Stop the server abruptly, as a crash would."""
        if (self._folder / "data/postmaster.pid").exists():
            await self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    async def new_database(self):
        name = f"crew{next(self._numbers)}"
        await self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "crew", name)
        return f"postgresql://crew@127.0.0.1:{self._port}/{name}"

    async def _run(self, name, *arguments):
        process = await asyncio.create_subprocess_exec(
            self._programs / name,
            *arguments,
            cwd=self._folder,
            env={"LC_ALL": "C"},
            user=USER,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        assert process.returncode == 0, output.decode()


@contextlib.asynccontextmanager
async def running_postgres():
    # The `nobody` user cannot enter pytest's temporary folder, so use another.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if USER:
            shutil.chown(folder, USER)
        postgres = Postgres(Path(folder))
        await postgres.initialise()
        try:
            await postgres.start()
            yield postgres
        finally:
            await postgres.stop()
