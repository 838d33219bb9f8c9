"""Whether many sessions live through a long run of 429s that give no `Retry-After`."""

import asyncio
import re
import time
from collections import Counter

from benchmarks.rig import Posts, benchmark_site
from benchmarks.targets import report
from repocrew.simulator.model import http_error, say
from tests.support.site import agent

SESSIONS, OUTAGE_SECONDS, MOST_FAILURES = 40, 90, 5
SETTINGS = {"REPOCREW_MODEL_WAIT_SECONDS": "600", "REPOCREW_MAX_CONCURRENT_SESSIONS": "0"}


async def main():
    async with benchmark_site(**SETTINGS) as site:
        refused, first_request = Counter(), []

        def reply(request):
            first_request[:] = first_request or [time.perf_counter()]
            if time.perf_counter() - first_request[0] > OUTAGE_SECONDS:
                return say("At last.")
            refused[re.search(r"Question \d+", request.prompt)[0]] += 1
            return http_error(429, "Too many requests.")

        site.script(reply)
        repo = await site.repo(helper=agent(kind="chat"))
        answers = Posts(site.simulator, "At last.")
        for number in range(SESSIONS):
            await repo.open_issue(f"Question {number}", "@helper why?")
        late = await answers.reach(SESSIONS) - first_request[0] - OUTAGE_SECONDS
        await site.idle()
        succeeded = sum(each.conclusion == "success" for each in await site.sessions(repo))

    print(f"{refused.total()} failed requests; the last answer came {late:.0f} s after the 429s")
    report(f"all {SESSIONS} sessions succeed ({succeeded})", succeeded == SESSIONS)
    most = max(refused.values())
    report(f"at most {MOST_FAILURES} failed requests a session ({most})", most <= MOST_FAILURES)


if __name__ == "__main__":
    asyncio.run(main())
