"""How long `repocrew check` takes, start-up included, and how that grows with the files."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.targets import report
from repocrew import load_agents

RUNS = 7
BODY = (
    "## Process\n\n" + "Read the change, and report what would go wrong if it were merged.\n" * 120
)
# One of each dialect, with the invalid YAML and the editor-only tools that real files have.
SHAPES = {
    ".github/agents/{}.md": (
        "---\nkind: review\ntriggers:\n  pull_request: [opened, synchronize]\n"
        "  paths: ['src/**']\n  mention: true\nmax_turns: 12\n---\n" + BODY
    ),
    ".github/agents/{}.agent.md": (
        "---\ndescription: Plans changes\nmodel: GPT-4.1\ntools: ['codebase', 'edit/editFiles',"
        " 'problems', 'execute/runInTerminal', 'web/fetch', 'vscodeAPI']\n---\n" + BODY
    ),
    ".claude/agents/{}.md": (
        "---\ndescription: Use it for: reviews. <example>user: look</example>\n"
        "tools: Read, Grep, Glob, Bash\nmodel: sonnet\n---\n" + BODY
    ),
    ".codex/agents/{}.toml": f'sandbox_mode = "read-only"\ndeveloper_instructions = """{BODY}"""\n',
}


def generate(root: Path, count: int) -> None:
    shapes = list(SHAPES.items())
    for number in range(count):
        pattern, text = shapes[number % len(shapes)]
        file = root / pattern.format(f"agent-{number}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    found = load_agents(root)
    assert len(found.agents) == count and not found.errors


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    print(f"Medians of {RUNS} runs, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print("agents  check (s)  check --json (s)  reading alone (ms per agent)")
    for count in (1, 56, 112, 224, 448):
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder), count)
            command = [sys.executable, "-m", "repocrew", "check", folder]
            run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
            table = median_seconds(partial(run, command))
            as_json = median_seconds(partial(run, [*command, "--json"]))
            each = median_seconds(partial(load_agents, folder)) / count * 1000
        print(f"{count:6}  {table:9.2f}  {as_json:16.2f}  {each:28.2f}")
        if count == 224:
            report("224 agents within 1 s", max(table, as_json) <= 1)


if __name__ == "__main__":
    main()
