"""How a benchmark says whether it met a target, and how the runner hears of a miss."""

import subprocess

MISSED = "MISSED:"


def report(target: str, met: bool) -> None:
    print("met:   " if met else MISSED, target)


def misses_of(command: list[str]) -> list[str]:
    """Runs a benchmark and passes its output on. One that fails has missed too."""
    misses = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as benchmark:
        for line in benchmark.stdout or ():
            print(line, end="", flush=True)
            if line.startswith(MISSED):
                misses.append(line.removeprefix(MISSED).strip())
    if benchmark.returncode:
        misses.append(f"it exited with {benchmark.returncode}")
    return misses
