"""How the file tools fare on a repository of 50,000 files, against one of 5,000."""

import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.targets import report
from repocrew.workspace.objects import ObjectStores
from repocrew.workspace.workspace import Workspace

SMALL, LARGE = 5_000, 50_000
PATTERN = r"def needle_\d+"


def path_of(number):
    return f"package{number // 2500}/module{number // 50}/file{number}.py"


def build(folder, count):
    """A bare repository of distinct files of 60 lines; one in a thousand matches the pattern."""
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
    rng = random.Random(0)
    command = ["git", "-C", folder, "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
        importer.stdin.write("commit refs/heads/main\ncommitter bench <> 0 +0000\ndata 0\n")
        for number in range(count):
            text = "".join(f"value_{n} = compute({rng.getrandbits(40)})\n" for n in range(60))
            text += f"def needle_{number}(): pass\n" if number % 1000 == 0 else ""
            importer.stdin.write(f"M 100644 inline {path_of(number)}\ndata {len(text)}\n{text}\n")


async def milliseconds(call, runs):
    times = []
    for run in range(runs):
        started = time.perf_counter()
        await call(run)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def peak_megabytes():
    # Unlike getrusage's figure, this one is not inherited from the parent process.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


async def measure(origin, count):
    async def remote(_renew):
        return origin.as_uri(), {}

    sha = subprocess.check_output(["git", "-C", origin, "rev-parse", "main"], text=True).strip()
    objects = ObjectStores(origin.with_suffix(".objects")).open(1, remote)
    workspace = Workspace(objects, sha, {}, [".github/workflows/"])

    async def git_grep(_):
        command = ["git", "-C", origin, "grep", "-InP", PATTERN, sha]
        assert subprocess.check_output(command).count(b"\n") == count // 1000

    async def search(_):
        assert len((await workspace.search(PATTERN)).split("\n")) == count // 1000

    timed = {
        "first read, with the fetch": (lambda _: workspace.read(path_of(0)), 1),
        "edit": (lambda run: workspace.edit(path_of(run * 97), "value_0 ", "first "), 20),
        "warm read": (lambda run: workspace.read(path_of(run * 89)), 50),
        "list by glob": (lambda _: workspace.list("**/file7.py"), 3),
        "search": (search, 5),
        "git grep of the same commit": (git_grep, 5),
    }
    figures = {f"{name} (ms)": await milliseconds(*how) for name, how in timed.items()}
    figures["peak memory of Python (MB)"] = peak_megabytes()
    return figures


def in_fresh_process(root, count):
    origin = root / f"{count}.git"
    build(origin, count)
    command = [sys.executable, "-m", "benchmarks.large_repository", origin, str(count)]
    return json.loads(subprocess.check_output(command))


def main():
    with tempfile.TemporaryDirectory() as root:
        small, large = (in_fresh_process(Path(root), count) for count in (SMALL, LARGE))
    print(f"{'files (medians; 20 edits pending)':36}{SMALL:>10,}{LARGE:>10,}")
    for name in large:
        print(f"{name:36}{small[name]:>10.1f}{large[name]:>10.1f}")
    ratio = large["search (ms)"] / large["git grep of the same commit (ms)"]
    growth = large["peak memory of Python (MB)"] - small["peak memory of Python (MB)"]
    report("warm read under 50 ms", large["warm read (ms)"] < 50)
    report(f"search within twice git grep ({ratio:.2f} times)", ratio <= 2)
    report(f"memory within 5 MB of the small repository's ({growth:+.1f} MB)", growth < 5)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        print(json.dumps(asyncio.run(measure(Path(sys.argv[1]), int(sys.argv[2])))))
