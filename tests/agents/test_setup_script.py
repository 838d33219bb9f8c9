import subprocess

import pytest

from repocrew.agents.files import SETUP_SCRIPT
from repocrew.agents.writing import write_starters

PYPROJECT = """\ufeff[project]\r
name = "a"\r
optional-dependencies = {tests = ["pytest"], docs = ["sphinx"], "x; rm" = []}\r
[dependency-groups]\r
dev = ["ruff"]\r
"""


def init(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return list(write_starters(root))


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": PYPROJECT}, "-e '.[tests]' --group dev\n"),
        ({"pyproject.toml": "not toml"}, "-e .\n"),
        ({"setup.py": ""}, "-e .\n"),
        (
            dict.fromkeys(
                ["requirements.txt", "requirements/test.txt", "requirements-docs.txt"], ""
            ),
            "--no-cache-dir -r requirements.txt -r requirements/test.txt\n",
        ),
        ({"pyproject.toml": PYPROJECT, "uv.lock": ""}, "uv sync --frozen"),
        ({"pyproject.toml": PYPROJECT, "poetry.lock": ""}, "poetry install"),
        ({"package.json": "{}"}, "npm install --no-package-lock"),
        ({"package.json": "{}", "package-lock.json": ""}, "npm ci"),
        ({"package.json": "{}", "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"package.json": "{}", "yarn.lock": ""}, "yarn install --frozen-lockfile"),
        ({"go.mod": "", "Cargo.toml": ""}, "go mod download\n\n# Rust\ncargo fetch\n"),
    ],
)
def test_init_drafts_a_script_for_the_project(tmp_path, files, command):
    init(tmp_path, files)
    assert command in (tmp_path / SETUP_SCRIPT).read_text()
    subprocess.run(["bash", "-n", tmp_path / SETUP_SCRIPT], check=True)


def test_an_unknown_project_gets_no_script(tmp_path):
    init(tmp_path, {"pyproject.toml": "[tool.ruff]"})
    assert not (tmp_path / SETUP_SCRIPT).exists()


def test_an_existing_script_is_kept(tmp_path):
    *_, result = init(tmp_path, {"go.mod": "", SETUP_SCRIPT: "mine"})
    assert result.skipped
    assert (tmp_path / SETUP_SCRIPT).read_text() == "mine"
