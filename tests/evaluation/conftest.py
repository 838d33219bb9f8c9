import pytest

from tests.support.working_copy import WorkingCopy


@pytest.fixture
def copy(tmp_path):
    return WorkingCopy(tmp_path / "my project")
