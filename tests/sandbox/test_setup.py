"""Installing dependencies with the network open, and using them after it has closed."""

import pytest

from repocrew.sandbox import BoundSecret, Egress
from tests.support.package_index import package_index, source_only, wheel

TOKEN = "index-token-0123456789"


@pytest.fixture
async def index(serve):
    return await serve(package_index(wheel("tiny"), source_only("unbuilt"), token=TOKEN))


@pytest.fixture
def install(sh, index):
    secrets = [BoundSecret("INDEX_TOKEN", TOKEN, [index.host])]
    egress = Egress(any_host=True, allow_private=True, secrets=secrets, read_only=True)
    address = f"export PIP_INDEX_URL=https://token:$INDEX_TOKEN@{index.host}/simple/"
    return lambda script, **options: sh(f"{address}; {script}", egress=egress, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "python"),
    [
        ("pip install tiny", "python"),
        ("python -m venv .venv && .venv/bin/pip install tiny", ".venv/bin/python"),
    ],
    ids=["home", "venv"],
)
async def test_what_is_installed_serves_later_commands(sandbox, sh, install, setup, python):
    folder = sandbox.folder("session")
    installed = await install(setup, folder=folder)
    assert installed.ok, installed.output
    use = f"{python} -c 'import tiny; print(tiny.ANSWER)'; grep -rl {TOKEN} /work ~"
    assert (await sh(use, folder=folder)).output == "42\n"


async def test_a_source_only_package_is_named(install):
    outcome = await install("pip install --only-binary :all: unbuilt")
    assert "No matching distribution found for unbuilt" in outcome.output


async def test_the_index_wants_its_token(sh, index):
    egress = Egress([index.host], allow_private=True)
    outcome = await sh(f"pip install --no-input -i {index.url}/simple/ tiny", egress=egress)
    assert "No matching distribution found for tiny" in outcome.output
    assert index.requests


async def test_pip_shows_why_a_host_is_refused(sh, index):
    egress = Egress(allow_private=True)
    outcome = await sh(f"pip install --retries 1 -i {index.url}/simple/ tiny", egress=egress)
    assert "egress list" in outcome.output
