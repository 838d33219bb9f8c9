import uuid

import pytest

from tests.support.api import Api


@pytest.fixture
def api(site):
    return Api(site)


@pytest.fixture
def org():
    """A name of its own, since what is stored at org scope outlives a test."""
    return f"org-{uuid.uuid4().hex[:8]}"
