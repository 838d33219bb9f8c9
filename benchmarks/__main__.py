"""Runs the named benchmarks, or all, each in a process of its own."""

import os
import platform
import sys

from benchmarks.targets import MISSED, misses_of

ALL = (
    "versus_pr_agent",
    "versus_release",
    "crowd",
    "crowd_on_postgres",
    "fair_writes",
    "scaling",
    "schedules",
    "prompt_cache",
    "rate_limits",
    "many_sessions",
    "large_repository",
    "sandbox_setup",
    "agent_files",
    "python_agent",
)

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
misses = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    command = [sys.executable, "-u", "-m", f"benchmarks.{name}"]
    misses += [f"{MISSED} {name}: {miss}" for miss in misses_of(command)]
sys.exit("\n".join(["", *misses]) if misses else 0)
