"""Programs that some tests need. Outside CI a missing one skips the test; in CI it fails it."""

import os
import shutil
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parents[1] / "node_modules"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def program(name, search_path=None):
    return shutil.which(name, path=search_path) or missing(f"the program {name}")


def node_package(name):
    folder = NODE_MODULES / name
    return folder if folder.is_dir() else missing(f"the npm package {name} (make test-packages)")
