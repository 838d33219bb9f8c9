import pytest

from repocrew.workspace.objects import ObjectStores
from repocrew.workspace.workspace import Workspace
from tests.support.origin import Origin

PROTECTED_PATHS = (".github/workflows/", ".{github,claude,cursor}/agents/", "/AGENTS.md")


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin")


@pytest.fixture
def stores(tmp_path):
    return ObjectStores(tmp_path / "objects")


@pytest.fixture
def objects(stores, origin):
    return stores.open(1, origin.remote)


@pytest.fixture
def workspace_of(origin, objects):
    return lambda files: Workspace(objects, origin.commit(files), {}, PROTECTED_PATHS)
