"""Packages come from an index that wants a token, and secrets stay outside the sandbox."""

import pytest

from tests.e2e.conftest import watched
from tests.support.api import Api, scope_of
from tests.support.factory import factory, session_on_new_issue
from tests.support.package_index import package_index, source_only, wheel
from tests.support.site import bot_comments, running_site
from tests.support.tls import Authority, tls_server

pytestmark = pytest.mark.slow

TOKEN = "token-of-the-private-index"
ANSWERS, NEWER = wheel("answers"), wheel("answers", "ANSWER = 43\n", "2.0")
# Reversed, so that redaction would not hide the token.
USES_THE_PACKAGE = factory(f"""
    import answers, pathlib
    installed = pathlib.Path(answers.__file__).parent
    seen = repr([os.environ, *(p.read_bytes() for p in installed.rglob("*") if p.is_file())])
    assert {TOKEN[::-1]!r}[::-1] not in seen
    assert not os.access(installed, os.W_OK)
    return f"The answer is {{answers.ANSWER}}."
""")


@pytest.fixture(scope="module")
async def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    authority = Authority(folder)
    env = {
        "SSL_CERT_FILE": str(authority.file),
        "REPOCREW_ALLOW_PRIVATE_NETWORKS": "true",
        "REPOCREW_INSTALL_SECRETS": "INDEX_TOKEN",
    }
    handler = package_index(ANSWERS, NEWER, source_only("unbuilt"), token=TOKEN)
    async with tls_server(authority, handler) as index, running_site(folder, **env) as site:
        yield site, index


@pytest.fixture
def site(installation):
    with watched(installation[0]) as site:
        yield site


@pytest.fixture
def index(installation):
    installation[1].requests.clear()
    return installation[1]


async def repo_with_token(site, index, files):
    repo = await site.repo(files)
    await site.idle()
    await Api(site).store(
        "secret", scope_of(repo), name="INDEX_TOKEN", value=TOKEN, hosts=[index.host]
    )
    return repo


def requirements(index, line):
    return {"requirements.txt": f"-i https://ci:${{INDEX_TOKEN}}@{index.host}/simple/\n{line}\n"}


async def answer(site, repo):
    session = await session_on_new_issue(site, repo)
    assert session.conclusion == "success", session.reason
    return (await bot_comments(repo, session.number))[0]


async def test_a_package_is_installed_once_for_each_state_of_the_list(site, index):
    repo = await repo_with_token(site, index, USES_THE_PACKAGE | requirements(index, "answers<2"))
    assert "The answer is 42." in await answer(site, repo)
    assert index.requests[-1].target.endswith(ANSWERS.filename)
    index.requests.clear()

    assert "The answer is 42." in await answer(site, repo)
    await repo.push("main", {"README.md": "Changed."})
    assert "The answer is 42." in await answer(site, repo)
    assert index.requests == []

    await repo.push("main", requirements(index, "answers"))
    assert "The answer is 43." in await answer(site, repo)


async def test_a_lock_is_installed_as_it_is_even_for_an_outsiders_issue(site, index):
    def lock(sha256):
        text = f"""
            [[package]]
            name = "project"
            source = {{ virtual = "." }}
            dependencies = [{{ name = "answers" }}]
            [[package]]
            name = "answers"
            version = "1.0"
            wheels = [{{ url = "{index.url}/files/{ANSWERS.filename}", hash = "sha256:{sha256}" }}]
        """
        return {"uv.lock": text}

    repo = await repo_with_token(site, index, USES_THE_PACKAGE | lock(NEWER.sha256))
    session = await session_on_new_issue(site, repo)
    assert session.reason.startswith("uv.lock: ")
    assert ANSWERS.sha256 in session.reason

    await repo.push("main", lock(ANSWERS.sha256))
    assert "The answer is 42." in await answer(site, repo.as_("outsider"))


async def test_a_source_only_package_is_refused_by_name(site, index):
    repo = await repo_with_token(site, index, USES_THE_PACKAGE | requirements(index, "unbuilt"))

    session = await session_on_new_issue(site, repo)

    assert session.conclusion == "failure"
    assert "no wheel of `unbuilt`" in session.reason
    assert [request.target for request in index.requests] == ["/simple/unbuilt/"]


async def test_a_missing_token_is_named(site, index):
    repo = await site.repo(USES_THE_PACKAGE | requirements(index, "answers"))

    await session_on_new_issue(site, repo)

    [comment] = await bot_comments(repo, 1)
    assert "install_secrets" in comment
    assert "`INDEX_TOKEN` is missing" in comment


async def test_the_code_uses_a_secret_by_its_placeholder_unless_an_outsider_started_it(site, index):
    body = f"""
        from urllib.request import Request, urlopen
        if "INDEX_TOKEN" not in os.environ:
            return f"No secret. Proxy: {{os.environ.get('HTTPS_PROXY')}}."
        assert os.environ["INDEX_TOKEN"] != {TOKEN[::-1]!r}[::-1]
        headers = {{"Authorization": "Bearer " + os.environ["INDEX_TOKEN"]}}
        return f"Status {{urlopen(Request('{index.url}/simple/answers/', None, headers)).status}}."
    """
    files = factory(body, secrets=["INDEX_TOKEN"], egress=[index.host])
    repo = await repo_with_token(site, index, files)

    assert "Status 200." in await answer(site, repo)
    assert "No secret. Proxy: None." in await answer(site, repo.as_("outsider"))
