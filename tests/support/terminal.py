"""Runs `repocrew` as a process, with no settings but those given."""

import asyncio
import os
from dataclasses import dataclass

from tests.support.processes import start_repocrew
from tests.support.site import PATIENCE_SECONDS


@dataclass
class Finished:
    code: int
    out: str
    err: str


async def start(folder, *arguments, **env):
    return await start_repocrew(*arguments, cwd=folder, env={"PATH": os.environ["PATH"], **env})


async def finish(process, typed=""):
    try:
        out, err = await asyncio.wait_for(process.communicate(typed.encode()), 3 * PATIENCE_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
    print(out.decode(), err.decode())
    assert b"Traceback" not in err
    return Finished(process.returncode, out.decode(), err.decode())


async def repocrew(folder, *arguments, typed="", **env):
    return await finish(await start(folder, *arguments, **env), typed)


def files_in(folder):
    """Return each file's bytes and modification time, to show that none was touched."""
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}
