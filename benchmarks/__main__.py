"""Runs the named benchmarks, or all, each in a process of its own."""

import os
import platform
import subprocess
import sys

ALL = (
    "versus_pr_agent",
    "crowd",
    "crowd_on_postgres",
    "scaling",
    "many_sessions",
    "large_repository",
    "agent_files",
    "python_agent",
)

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
codes = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    codes.append(subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]))
sys.exit(any(codes))
