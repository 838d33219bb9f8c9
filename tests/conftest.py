import gc
import os
from functools import cache

import pytest
from hypothesis import settings

from repocrew.github import credentials
from tests.support.core import open_core
from tests.support.processes import forking

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "postgres"}
# Each of these tests runs whole commands, sandboxed programs or many pages.
SLOW_PATHS = (
    "tests/e2e/dashboard/",
    "tests/e2e/extensions/",
    "tests/e2e/operator/",
    "tests/e2e/python_agents/",
    "tests/evaluation/test_eval.py",
    "tests/playground/",
)


# At Python's default, the collector walks GitHub's schemas and every import again and again.
gc.set_threshold(50_000)
# Checking an RSA key takes 40 ms, and hundreds of clients load the same few keys.
credentials.load_pem_private_key = cache(credentials.load_pem_private_key)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait for a server, so one worker more than there are cores keeps them busy."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_itemcollected(item):
    """Mark tests as slow by their fixtures or their place, so that nobody has to remember to."""
    if SLOW_FIXTURES & set(item.fixturenames) or item.nodeid.startswith(SLOW_PATHS):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # The imported modules live as long as the run, so the collector need not walk them.
    gc.freeze()


@pytest.fixture(autouse=True)
def fork_processes():
    """The servers that tests share start earlier, so they cover a new interpreter's start."""
    with forking():
        yield


@pytest.fixture
async def core(tmp_path):
    async with open_core(tmp_path) as core:
        yield core
