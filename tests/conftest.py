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
# These tests run a whole server, which costs each of them about a second.
END_TO_END = ("tests/e2e/", "tests/evaluation/test_eval.py", "tests/playground/")
# Of those, `make test` runs the ones that follow the main path of an event.
MAIN_PATH = (
    "tests/e2e/test_approval_answers.py",
    "tests/e2e/test_commits.py",
    "tests/e2e/test_exact_writes.py",
    "tests/e2e/test_github_cases.py",
    "tests/e2e/test_main_jobs.py",
    "tests/e2e/test_model_protocols.py",
    "tests/e2e/test_outsiders.py",
    "tests/e2e/test_reviews.py",
    "tests/e2e/test_stored_databases.py",
    "tests/e2e/test_tools.py",
    "tests/e2e/test_triggers.py",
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
    off_main_path = item.nodeid.startswith(END_TO_END) and not item.nodeid.startswith(MAIN_PATH)
    if off_main_path or SLOW_FIXTURES & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # The imported modules live as long as the run, so the collector need not walk them.
    gc.freeze()


@pytest.fixture(autouse=True)
def fork_processes():
    with forking():
        yield


@pytest.fixture
async def core(tmp_path):
    async with open_core(tmp_path) as core:
        yield core
