"""What a reviewer is shown of AACR-Bench's pull requests, and what becomes of sloppy findings.

    python -m benchmarks.aacr positive_samples.json gofr-dev/gofr=path/to/clone ...

A real server reviews each pull request whose commits the clone has. A script stands in for the
model: it submits the reference comments a few lines off, a reworded double, and a phantom.
"""

import ast
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.rig import benchmark_site
from benchmarks.targets import report
from repocrew.simulator.model import call
from repocrew.store import transcripts
from repocrew.syntax.languages import grammar_of
from repocrew.syntax.parsing import outline_of
from tests.support.site import agent

SMALL_WINDOW = 16_000
REVIEWER = agent(kind="review", triggers="{pull_request: [opened]}")
PHANTOM = {"path": "no/such/file.py", "line": 3, "body": "This file leaks a handle."}
# Each row, and its target.
ROWS = {
    "Edited functions shown whole": 0.8,
    "Changed source files shown with a 16k window": 1,
    "Shifted findings put on the right line": 0.95,
    "Phantoms and doubles stopped": 1,
}
FUNCTIONS, FILES, LINES, STOPPED = ROWS
BLANK, MERGED = "Left out, as their line is blank or absent", "Merged with another reference"


class Change:
    """A pull request as two new commits that also hold the reviewer, in a repository of its own."""

    def __init__(self, folder, clone, sample):
        self.folder, self.sample = folder, sample
        subprocess.run(["git", "clone", "-q", "--bare", "--shared", clone, folder], check=True)
        target = sample["target_commit"]
        self.base = self._commit(self.git("merge-base", sample["source_commit"], target).strip())
        self.head = self._commit(target, "-p", self.base)
        listed = self.git("diff", "--name-only", "-z", "--diff-filter=AMR", self.base, self.head)
        self.paths = listed.split("\0")[:-1]

    def git(self, *arguments, text=None, **env):
        who = {f"GIT_{r}_{f}": "bench" for r in ("AUTHOR", "COMMITTER") for f in ("NAME", "EMAIL")}
        done = subprocess.run(
            ["git", "-C", self.folder, *arguments],
            input=text and text.encode(),
            env=os.environ | who | env,
            stdout=subprocess.PIPE,
            check=True,
        )
        return done.stdout.decode(errors="replace")

    def _commit(self, commit, *parent):
        blob = self.git("hash-object", "-w", "--stdin", text=REVIEWER).strip()
        self.git("read-tree", commit)
        self.git("update-index", "--add", "--cacheinfo", f"100644,{blob},.github/agents/bench.md")
        return self.git("commit-tree", *parent, "-m", "x", self.git("write-tree").strip()).strip()

    def lines(self, path, commit=None):
        return self.git("show", f"{commit or self.head}:{path}").split("\n")

    def added(self, path):
        """The numbers of the lines that the change adds to a file."""
        patch = self.git("diff", "-U0", self.base, self.head, "--", path)
        hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))?", patch, re.MULTILINE)
        return {n for at, count in hunks for n in range(int(at), int(at) + int(count or 1))}


async def function_spans(path, lines):
    """For Python and Go this does not use the parser that is being measured."""
    if path.endswith(".py"):
        nodes = ast.walk(ast.parse("\n".join(lines)))
        kinds = ast.FunctionDef | ast.AsyncFunctionDef
        return [(node.lineno, node.end_lineno) for node in nodes if isinstance(node, kinds)]
    if path.endswith(".go"):
        starts = [n for n, line in enumerate(lines) if re.match(r"func .*[^}]$", line)]
        return [(n + 1, lines.index("}", n) + 1) for n in starts]
    outline = await outline_of(path, "\n".join(lines))
    found = outline.definitions if outline else ()
    return [(each.start, each.end) for each in found if each.kind == "function" and each.name]


def shown_lines(requests):
    """For each file, the new lines that a pass was shown."""
    shown = {}
    for request in requests:
        for part in request.prompt.split("\n=== ")[1:]:
            numbers = re.findall(r"^(\d+) [ +]", part, re.MULTILINE)
            shown.setdefault(part.partition(" (")[0], set()).update(map(int, numbers))
    return shown


def sloppy_findings(change, rng, tally):
    """The reference comments with wrong numbers, and the right number of each by its body."""
    findings, right = [], {}
    for comment in change.sample["comments"]:
        path, is_new = comment["path"], comment["side"] == "right"
        line = min(comment["from_line"], comment["to_line"])
        exists = change.git("ls-tree", change.head if is_new else change.base, "--", path)
        lines = change.lines(path, None if is_new else change.base) if exists else []
        if not "".join(lines[line - 1 : line]).strip():
            tally[BLANK] += 1
            continue
        shift = rng.choice([n for n in range(-5, 6) if n and line + n > 0])
        right[comment["note"]] = line
        place = {"path": path, "line": line + shift, "side": comment["side"]}
        findings.append(place | {"body": comment["note"], "code": lines[line - 1]})
    return findings, right


def reworded(finding):
    """Every fourth word goes, and the two halves change places."""
    words = [word for n, word in enumerate(finding["body"].split(), 1) if n % 4]
    half = len(words) // 2
    return finding | {"body": " ".join(["Put another way:", *words[half:], *words[:half]])}


async def review(site, change, findings):
    """Gives the requests of the passes, and the stored result of the checks."""
    left = list(findings)

    def submit(request):
        comments, left[:] = list(left), []
        return call("submit_review", body="Read.", comments=comments)

    site.script(submit)
    site.model.requests.clear()
    repo = await site.maintainer.create_repo(f"case{change.head[:8]}")
    refs = f"{change.base}:refs/heads/main", f"{change.head}:refs/heads/change"
    await asyncio.to_thread(change.git, "push", "-q", repo.clone_url, *refs, **repo.git_env)
    await repo.open_pull("change")
    await site.idle()
    [session] = [each for each in await site.sessions(repo) if each.agent == "bench"]
    assert session.conclusion == "success", session.reason
    steps = await site.db.read(transcripts.steps_of, session.id)
    results = [each.content for each in steps if each.content["kind"] == "findings"]
    return [
        each for each in site.model.requests if each.system.startswith("You are bench")
    ], results


async def measure(change, usual, small, tally, hits):
    def count(row, is_hit):
        tally[row] += 1
        hits[row] += is_hit

    rng = random.Random(change.sample["githubPrUrl"])
    findings, right = sloppy_findings(change, rng, tally)
    extra = [PHANTOM, *(reworded(each) for each in findings[:1])]
    requests, [result] = await review(usual, change, findings + extra)
    kept = {each["finding"]["body"] for each in result["kept"]}
    placed = {
        e["finding"]["body"]: e["finding"]["line"] for e in result["kept"] + result["dropped"]
    }
    for body, line in right.items():
        count(LINES, placed.get(body) == line)
    tally[MERGED] += len(right.keys() - kept)
    for each in extra:
        count(STOPPED, each["body"] not in kept)
    shown, narrow = shown_lines(requests), shown_lines((await review(small, change, []))[0])
    for path in filter(grammar_of, change.paths):
        if not (added := change.added(path)):
            continue
        count(FILES, added <= narrow.get(path, set()))
        for start, end in await function_spans(path, change.lines(path)):
            span = set(range(start, end + 1))
            # A function that is new is in the diff anyway.
            if span & added and not span <= added:
                count(FUNCTIONS, span <= shown.get(path, set()))


def has_commits(clone, sample):
    command = ["git", "-C", clone, "merge-base", sample["source_commit"], sample["target_commit"]]
    return subprocess.run(command, capture_output=True).returncode == 0


async def main(samples, clones):
    async with (
        benchmark_site(delay_ms=0) as usual,
        benchmark_site(delay_ms=0, REPOCREW_CONTEXT_WINDOW=str(SMALL_WINDOW)) as small,
    ):
        for name, clone in clones.items():
            own = [each for each in samples if f"/{name}/pull/" in each["githubPrUrl"]]
            usable = [each for each in own if has_commits(clone, each)]
            tally, hits = Counter(), Counter()
            for sample in usable:
                with tempfile.TemporaryDirectory() as folder:
                    await measure(Change(folder, clone, sample), usual, small, tally, hits)
            print(f"{name}: {len(usable)} of {len(own)} pull requests")
            for row, target in ROWS.items():
                met = tally[row] and hits[row] >= target * tally[row]
                report(f"{row}: {hits[row]} of {tally[row]} (target {target:.0%})", met)
            print(f"References: {BLANK}: {tally[BLANK]}. {MERGED}: {tally[MERGED]}.")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    clones = dict(each.split("=", 1) for each in sys.argv[2:])
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text("utf-8")), clones))
