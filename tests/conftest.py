import gc
import os
from contextlib import nullcontext
from functools import cache

import pytest
from hypothesis import settings

from repocrew.github import credentials
from tests.support.processes import forking

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "postgres"}


# At Python's default, the collector walks GitHub's schemas and every import again and again.
gc.set_threshold(50_000)
# Checking an RSA key takes 40 ms, and hundreds of clients load the same few keys.
credentials.load_pem_private_key = cache(credentials.load_pem_private_key)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait for a server, so one worker more than there are cores keeps them busy."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_itemcollected(item):
    """Mark the tests that use the browser or Postgres, so that nobody has to remember to."""
    if SLOW_FIXTURES & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def fork_processes(request):
    """Quick tests fork their processes. Slow tests and shared servers start new interpreters."""
    with nullcontext() if request.node.get_closest_marker("slow") else forking():
        yield
