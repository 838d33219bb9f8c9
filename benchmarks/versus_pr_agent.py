"""repocrew and PR-Agent review the same pull requests, one after the other, in one run.

PR-Agent is installed into .venv/pr-agent, with the `python3.12` on the PATH or in $PYTHON312.
With `--behind`, the default branch moves on first, so repocrew must fetch each head with git.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

from benchmarks.rig import (
    Posts,
    benchmark_site,
    held_deliveries,
    memory_mib,
    send_at_once,
)
from benchmarks.targets import report
from repocrew.simulator.model import call, say
from tests.support.site import eventually, free_port

PEER = "pr-agent[github]==0.49.0"
PEER_HOME = Path(os.environ.get("PR_AGENT_ENV", Path(sys.prefix) / "pr-agent"))
WARM_UPS, ONE_BY_ONE, AT_ONCE = 2, 7, 20
VERDICT = "The limit is off by one"

PEER_REVIEW = f"""\
review:
  estimated_effort_to_review_[1-5]: |
    2
  relevant_tests: |
    No
  key_issues_to_review:
    - relevant_file: |
        src/module0.py
      issue_header: |
        Possible Bug
      issue_content: |
        {VERDICT}.
      start_line: 8
      end_line: 8
  security_concerns: |
    No
"""
OUR_REVIEW = call(
    "submit_review",
    body="One defect.",
    comments=[{"path": "src/module0.py", "line": 8, "body": f"{VERDICT}."}],
)
OUR_VERDICT = call("judge_findings", verdicts=[{"finding": 1, "keep": True, "reason": "It is."}])


@dataclass
class Figures:
    warm_seconds: float
    github_requests: int
    model_request_kb: float
    burst_seconds: float
    slowest_answer_seconds: float
    idle_mib: float
    final_mib: float


def modules(change=None):
    """Five files. A change gives each two hunks."""

    def function(index):
        limit = f"limit + {change}" if change and index in (1, 8) else "limit"
        return (
            f"def step_{index}(values, limit):\n"
            f"    kept = [value for value in values if value is not None]\n"
            f"    return sum(value * {index} for value in kept if value < {limit})\n\n\n"
        )

    return {f"src/module{n}.py": "".join(map(function, range(10))) for n in range(5)}


async def open_pulls(site, repo, changes):
    async with held_deliveries(site.simulator, "pull_request") as deliveries:
        for change in changes:
            await repo.push(f"change-{change}", modules(change))
            pull = await repo.open_pull(f"change-{change}", f"Raise the limits by {change}")
            # GitHub has a diff ready; the simulator computes it when first asked.
            await repo.get(f"/pulls/{pull['number']}/files")
            await repo.get(f"/compare/{pull['base']['sha']}...{pull['head']['sha']}")
    return deliveries


async def quiet(site):
    """Waits until the App has made no request for two seconds, and gives its count so far."""
    count = -1
    while count != (count := len(await site.maintainer.requests())):
        await asyncio.sleep(2)
    return count


def children(process):
    """Our parser runs in a process of its own, whose memory counts too."""
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [SimpleNamespace(pid=pid) for each in lists for pid in each.read_text().split()]


async def measure(site, process, url, repo, rest_seconds=0):
    await asyncio.sleep(3)
    idle = memory_mib(process)
    site.simulator.webhook_url = url
    posts = Posts(site.simulator, VERDICT)
    changes = range(1, WARM_UPS + ONE_BY_ONE + AT_ONCE + 1)
    deliveries = await open_pulls(site, repo, changes)
    if "--behind" in sys.argv:
        await repo.push("main", {"README.md": "# The default branch has moved on\n"})
    seconds, requests = [], []
    for count, delivery in enumerate(deliveries[:-AT_ONCE], start=1):
        before, start = await quiet(site), time.perf_counter()
        await send_at_once(url, [delivery])
        seconds.append(await posts.reach(count) - start)
        requests.append(await quiet(site) - before)
    await asyncio.sleep(rest_seconds)
    start = time.perf_counter()
    answers = await send_at_once(url, deliveries[-AT_ONCE:])
    burst = await posts.reach(len(deliveries)) - start
    await quiet(site)
    return Figures(
        warm_seconds=statistics.median(seconds[WARM_UPS:]),
        github_requests=statistics.median(requests[WARM_UPS:]),
        model_request_kb=sum(each.size for each in site.model.requests) / len(deliveries) / 1000,
        burst_seconds=burst,
        slowest_answer_seconds=max(answers),
        idle_mib=idle,
        final_mib=sum(map(memory_mib, [process, *children(process)])),
    )


async def ours(effort):
    # The tests' site lifts the pacing of writes; here it is as users have it.
    async with benchmark_site(REPOCREW_GITHUB_WRITES_PER_MINUTE="80") as site:
        site.script(OUR_REVIEW, judge=[OUR_VERDICT])
        starter = (files("repocrew.agents") / "starters" / "reviewer.md").read_text()
        reviewer = starter.replace("kind: review\n", f"kind: review\nreview: {effort}\n")
        repo = await site.repo(modules(), reviewer=reviewer)
        # The burst's writes fit in a minute's limit, but not together with the earlier ones.
        url = f"{site.server.url}/webhook"
        return await measure(site, site.server.process, url, repo, rest_seconds=60)


def install_peer():
    if not (PEER_HOME / "bin" / "uvicorn").exists():
        subprocess.check_call([os.environ.get("PYTHON312", "python3.12"), "-m", "venv", PEER_HOME])
        subprocess.check_call([PEER_HOME / "bin" / "pip", "install", "--quiet", PEER])


def peer_environment(site):
    [tokenizers] = PEER_HOME.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    stays_local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS")
    stays_local += ("BLOG_POSTS", "POLICY_TEMPLATES")
    return {
        "GITHUB__BASE_URL": site.env["GITHUB_API_URL"],
        "GITHUB__APP_ID": site.env["GITHUB_APP_ID"],
        "GITHUB__PRIVATE_KEY": Path(site.env["GITHUB_PRIVATE_KEY_PATH"]).read_text(),
        "GITHUB__WEBHOOK_SECRET": site.env["GITHUB_WEBHOOK_SECRET"],
        "GITHUB_APP__PR_COMMANDS": '["/review"]',
        "CONFIG__MODEL": "gpt-4o",
        "CONFIG__FALLBACK_MODELS": "[]",
        "OPENAI__KEY": "unused",
        "OPENAI__API_BASE": site.model.url,
        "OPENAI_BASE_URL": site.model.url,
        # The rest keeps it from calling any other host.
        "TIKTOKEN_CACHE_DIR": str(tokenizers),
        **{f"LITELLM_LOCAL_{name}": "True" for name in stays_local},
        "OTEL_SDK_DISABLED": "true",
        "OTEL__IS_ENABLED": "false",
        "LANGFUSE_TRACING_ENABLED": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HF_HUB_OFFLINE": "1",
        "DO_NOT_TRACK": "1",
    }


async def theirs():
    async with benchmark_site() as site:
        await site.server.kill()
        site.model.respond = lambda request: say(PEER_REVIEW)
        repo, port, log = await site.repo(modules()), free_port(), site.folder / "peer.log"
        with log.open("w") as output:
            peer = await asyncio.create_subprocess_exec(
                *(PEER_HOME / "bin" / "python", "-m", "uvicorn", "pr_agent.servers.github_app:app"),
                *("--host", "127.0.0.1", "--port", str(port)),
                env=peer_environment(site),
                cwd=site.folder,
                stdout=output,
                stderr=output,
            )
        try:
            await eventually(lambda: "Uvicorn running" in log.read_text(), "PR-Agent to start")
            url = f"http://127.0.0.1:{port}/api/v1/github_webhooks"
            return await measure(site, peer, url, repo)
        except (AssertionError, TimeoutError):
            print(log.read_text()[-5000:])
            raise
        finally:
            peer.kill()
            await peer.wait()


async def main():
    install_peer()
    quick, standard, them = await ours("quick"), await ours("standard"), await theirs()
    print(f"{'':26}{'quick':>10}{'standard':>10}{'PR-Agent':>10}")
    for name in vars(them):
        print(
            f"{name:26}",
            *(f"{getattr(each, name):10.2f}" for each in (quick, standard, them)),
            sep="",
        )
    warm, burst = them.warm_seconds / quick.warm_seconds, them.burst_seconds / quick.burst_seconds
    report(f"quick: a warm review 8 times as fast ({warm:.1f})", warm >= 8)
    report(f"quick: {AT_ONCE} at once 20 times as fast ({burst:.1f})", burst >= 20)
    warm = them.warm_seconds / standard.warm_seconds
    report(f"standard: a warm review 5 times as fast ({warm:.1f})", warm >= 5)
    report("standard: at most 10 GitHub requests", standard.github_requests <= 10)
    slowest = max(quick.slowest_answer_seconds, standard.slowest_answer_seconds)
    report("every delivery answered within 1 s", slowest < 1)
    idle, final = standard.idle_mib / them.idle_mib, standard.final_mib / them.final_mib
    report(f"idle memory under 0.7 ({idle:.2f})", idle < 0.7)
    report(f"memory after the runs under 0.6 ({final:.2f})", final < 0.6)


if __name__ == "__main__":
    asyncio.run(main())
