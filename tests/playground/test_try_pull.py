import aiohttp
import pytest

from repocrew.playground import PlaygroundError
from repocrew.playground.real_pull import PullAddress
from repocrew.simulator import Simulator
from repocrew.simulator.model import ScriptedModel, call, in_turns
from repocrew.simulator.people import Person
from tests.support.reviewing import calc, finding, reviewer
from tests.support.terminal import repocrew

GITHUB = "https://api.github.com"


@pytest.fixture
async def github(tmp_path):
    async with aiohttp.ClientSession() as http, Simulator(tmp_path / "github", "") as simulator:
        yield Person(http, simulator.url, "owner")


@pytest.fixture
async def model():
    def respond(request):
        if "judge_findings" in request.tool_names:
            return call("judge_findings", verdicts=[])
        return call("submit_review", body="One.", comments=[finding(20, "This is wrong.")])

    async with ScriptedModel(in_turns()) as model:
        model.respond = respond
        yield model


@pytest.mark.slow
async def test_a_private_pull_request_is_reviewed_and_left_untouched(github, model, copy):
    repo = await github.create_repo("shop", private=True)
    await repo.push("main", {"calc.py": calc(), "AGENTS.md": "Their rule."})
    await repo.push("change", {"calc.py": calc(20)})
    await repo.push("main", {"later.py": "LATER = 1\n"})
    url = (await repo.open_pull("change", "Round down", "As finance asked."))["html_url"]
    copy.write({".github/agents/mine.md": reviewer() + "\nMy own words.\n"})
    env = {"OPENAI_BASE_URL": model.url, "REPOCREW_MODEL": "scripted"}

    anonymous = await repocrew(copy.root, "try", "mine", "--pr", url, **env)
    tried = await repocrew(
        copy.root, "try", "mine", "--pr", f"{url}/files", GITHUB_TOKEN=github.token, **env
    )

    assert anonymous.code == 1
    assert "GITHUB_TOKEN" in anonymous.err
    assert tried.code == 0
    assert "mine notes on calc.py:20" in tried.out
    asked = model.requests[0].text
    for text in ("Round down", "As finance asked.", "wrong(20)", "My own words.", "Their rule."):
        assert text in asked
    assert "LATER" not in asked
    assert await repo.reviews(1) == await repo.comments(1) == []


@pytest.mark.slow
async def test_a_forks_pull_request_needs_no_token_and_no_working_copy(github, model, tmp_path):
    repo = await github.create_repo("shop")
    await repo.push("main", {"calc.py": calc()})
    fork = await repo.as_("stranger").fork()
    await fork.push("change", {"calc.py": calc(20)})
    url = (await repo.as_("stranger").open_pull("stranger:change"))["html_url"]
    env = {"OPENAI_BASE_URL": model.url, "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}

    tried = await repocrew(tmp_path, "try", "reviewer", "--pr", url, **env)

    assert tried.code == 0
    assert "reviewer notes on calc.py:20" in tried.out


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/o/r.js/pull/12",
        " github.com/o/r.js/pull/12/files#diff-1\n",
        "https://www.github.com/o/r.js/pull/12.diff?w=1",
    ],
)
def test_an_address_is_read_as_people_paste_it(url):
    address = PullAddress.parse(url)

    assert (address.urls.rest, address.full_name, address.number) == (GITHUB, "o/r.js", 12)


@pytest.mark.parametrize(
    "url", ["12", "https://github.com/o/r/issues/12", "https://a:99999/o/r/pull/1", "--all"]
)
def test_other_text_is_no_address(url):
    with pytest.raises(PlaygroundError, match="--pr takes a URL"):
        PullAddress.parse(url)


@pytest.mark.parametrize(
    ("host", "api_url", "gets_it"),
    [
        ("https://github.com", GITHUB, True),
        ("https://git.example", "https://git.example/api/v3", True),
        ("https://git.example", GITHUB, False),
        ("https://github.com", "https://git.example/api/v3", False),
        ("http://github.com", GITHUB, False),
    ],
)
def test_the_token_goes_only_to_the_configured_github(host, api_url, gets_it):
    assert PullAddress.parse(f"{host}/o/r/pull/1").may_get_token(api_url) is gets_it
