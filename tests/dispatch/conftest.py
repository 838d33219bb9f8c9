import pytest

from tests.support.core import open_core


@pytest.fixture
async def core(tmp_path):
    async with open_core(tmp_path) as core:
        yield core
