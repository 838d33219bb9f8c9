"""How long a Python agent takes to reach its first call to the forge.

Both ends are the server's own records: the session entering the queue, which has a free slot, and
the call entering the transcript. So the time in the queue counts too.
"""

import asyncio
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.targets import report
from repocrew.store import transcripts
from tests.support.factory import factory, session_on_new_issue
from tests.support.site import running_site

WARM_RUNS = 20
FILES = factory("await tools.record_verdict(verdict='seen')", tools=["record_verdict"])


async def milliseconds_to_first_call(site, repo) -> float:
    session = await session_on_new_issue(site, repo)
    assert session.verdict == "seen", session.reason
    steps = await site.db.read(transcripts.steps_of, session.id)
    call = next(step for step in steps if step.content["kind"] == "call")
    return (call.created_at - session.created_at).total_seconds() * 1000


async def main(folder: Path) -> None:
    async with running_site(folder) as site:
        repo = await site.repo(FILES)
        cold, *warm = [await milliseconds_to_first_call(site, repo) for _ in range(1 + WARM_RUNS)]
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"first run: {cold:.0f} ms")
    median = statistics.median(warm)
    print(f"{WARM_RUNS} warm runs: median {median:.0f} ms, {min(warm):.0f} to {max(warm):.0f} ms")
    report("the warm median within 300 ms", median <= 300)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
