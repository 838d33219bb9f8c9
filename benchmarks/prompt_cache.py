"""How much of each request repeats the one before it, in a session that outgrows its window.

A vendor's prompt cache serves exactly that part, at about a tenth of the price.
"""

import asyncio
import itertools
from os.path import commonprefix

from benchmarks.rig import benchmark_site
from benchmarks.targets import report
from repocrew.simulator.model import call, say
from tests.support.api import Api
from tests.support.site import agent

TURNS = 60
TARGET = 0.85
# The window in tokens, and the lines of the file that each turn reads.
SIZES = ((128_000, 300), (32_000, 75))


def source(number, lines):
    return "".join(f"value_{number}_{n} = compute({n}, {number})\n" for n in range(lines))


async def measure(site, protocol, window, lines):
    name, turns = f"{protocol}-{window}", itertools.count(1)
    connector = {"base_url": site.model.url, "default_model": "scripted", "protocol": protocol}
    await Api(site).store("connector", "system", name=name, context_window=window, **connector)
    site.model.requests.clear()
    site.script(
        lambda _: call("read_file", path=f"{n}.py") if (n := next(turns)) < TURNS else say("Read.")
    )
    files = {f"{n}.py": source(n, lines) for n in range(1, TURNS)}
    repo = await site.repo(files, helper=agent(kind="chat", provider=name))
    await repo.open_issue("A question", "@helper read every file")
    await site.idle()

    [session] = await site.sessions(repo)
    prompts = [request.prompt_json.encode() for request in site.model.requests]
    assert (session.conclusion, len(prompts)) == ("success", TURNS), session.reason
    pairs = list(itertools.pairwise(prompts))
    reusable = sum(len(commonprefix(pair)) for pair in pairs) / sum(map(len, prompts))  # noqa: RUF071
    compactions = sum(not later.startswith(earlier) for earlier, later in pairs)
    assert compactions, "The session must outgrow its window."
    print(f"{protocol}, a window of {window:,}: {compactions} compactions")
    report(f"at least {TARGET:.0%} of prompt bytes reusable ({reusable:.1%})", reusable >= TARGET)


async def main():
    async with benchmark_site(delay_ms=0, REPOCREW_TOKEN_BUDGET_PER_SESSION="0") as site:
        for protocol, size in itertools.product(("chat", "responses", "anthropic"), SIZES):
            await measure(site, protocol, *size)


if __name__ == "__main__":
    asyncio.run(main())
