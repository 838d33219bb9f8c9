"""The CPU that a session costs, against the first release. It needs the git history."""

import asyncio
import subprocess
import tempfile
from statistics import median

from benchmarks.crowd import one_run
from benchmarks.targets import report

RELEASE = "a7a41f1"
SESSIONS, RUNS = 200, 3


async def milliseconds_a_session(**settings):
    _, cpu, *_ = await one_run(SESSIONS, **settings)
    return 1000 * cpu / SESSIONS


async def main():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        # The two take turns, because a machine's speed drifts.
        runs = [
            (
                await milliseconds_a_session(),
                await milliseconds_a_session(PYTHONPATH=f"{folder}/src"),
            )
            for _ in range(RUNS)
        ]
    today, released = map(median, zip(*runs, strict=True))
    print(f"CPU a session: {today:.1f} ms today, {released:.1f} ms at {RELEASE}")
    report(f"at most twice the release's CPU ({today / released:.2f})", today <= 2 * released)


if __name__ == "__main__":
    asyncio.run(main())
