import pytest

from tests.support.programs import program


@pytest.fixture(autouse=True)
def needs_sandbox():
    program("bwrap")
