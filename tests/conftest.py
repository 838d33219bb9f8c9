from contextlib import nullcontext

import pytest
from hypothesis import settings

from tests.support.processes import forking

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "postgres"}


def pytest_itemcollected(item):
    """Mark the tests that use the browser or Postgres, so that nobody has to remember to."""
    if SLOW_FIXTURES & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def fork_processes(request):
    """Quick tests fork their processes. Slow tests and shared servers start new interpreters."""
    with nullcontext() if request.node.get_closest_marker("slow") else forking():
        yield
