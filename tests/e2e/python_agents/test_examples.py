"""The examples of docs/python-agents.md, as they are written there."""

import json
import re
import subprocess
from pathlib import Path

from repocrew.simulator.model import call, say
from tests.support.api import Api
from tests.support.factory import FACTORY
from tests.support.site import bot_comments
from tests.support.terminal import repocrew

PAGE = Path(__file__).parents[3] / "docs" / "python-agents.md"
SORTER, THANKER, GUIDE = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


async def test_the_sorter_labels_an_outsiders_issue_and_records_its_verdict(site):
    site.script(say('{"kind": "bug"}'))
    repo = await site.repo({FACTORY: SORTER})

    await repo.as_("outsider").open_issue("It crashes", "With a segfault.")
    await site.idle()

    [session], [request] = await site.sessions(repo), site.model.requests
    assert (session.conclusion, session.verdict) == ("success", "bug"), session.reason
    assert session.origin.standing.restricted
    assert session.tokens > 0
    assert [label["name"] for label in (await repo.get("/issues/1"))["labels"]] == ["bug"]
    assert "With a segfault." in request.prompt
    assert "Sorts new issues." in request.system
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == ["kind"]
    [receipt] = await bot_comments(repo, 1)
    assert "Verdict: bug" in receipt


async def test_the_sorter_is_checked_and_tried_in_a_working_copy(site, tmp_path):
    site.script(say('{"kind": "question"}'))
    (tmp_path / FACTORY).parent.mkdir(parents=True)
    (tmp_path / FACTORY).write_text(SORTER)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    model = {"OPENAI_BASE_URL": site.model.url, "REPOCREW_MODEL": "scripted"}

    checked = await repocrew(tmp_path, "check", "--json")
    tried = await repocrew(tmp_path, "try", "sorter", "--prompt", "How do I start?", **model)

    [listed] = json.loads(checked.out)["agents"]
    assert (listed["handle"], listed["path"], listed["errors"]) == ("sorter", FACTORY, [])
    assert tried.code == 0
    assert re.search(r"label\w* .*question", tried.out)
    assert "Verdict: question" in tried.out


async def test_the_api_and_the_agent_file_check_show_the_sorter(site):
    repo = await site.repo({FACTORY: SORTER})
    head = await repo.push("change", {FACTORY: SORTER.replace('"label",', '"label", "close",')})
    broken = await repo.push("broken", {FACTORY: SORTER.replace("tools=", "colour=1, tools=")})
    await repo.open_pull("change")
    await repo.open_pull("broken")
    await site.idle()

    [listed] = (await Api(site).get(f"{repo.path}/agents"))["agents"]
    [passed], [failed] = await repo.check_runs(head), await repo.check_runs(broken)
    assert (listed["handle"], listed["tools"]) == ("sorter", ["label", "record_verdict"])
    assert "| `sorter` | tools | `close` |" in passed["output"]["summary"]
    assert failed["conclusion"] == "failure"
    assert f"{FACTORY}:11: Unknown key" in failed["output"]["summary"]


async def test_the_thanker_heeds_a_rejection_and_an_approval(site):
    repo = await site.repo({FACTORY: THANKER})
    for number, verb, reply, pulls in [(1, "reject", "Left as", 0), (2, "approve", "Thanked.", 1)]:
        await repo.open_issue("Thanks")
        for comment in ("@thanker", f"/crew {verb}" + " all" * pulls):
            await repo.comment(number, comment)
            await site.idle()
        assert any(reply in each for each in await bot_comments(repo, number))
        assert len(await repo.pulls()) == pulls
    [pull] = await repo.pulls()
    assert await repo.read("THANKS", pull["head"]["sha"]) == b"maintainer\n"


async def test_the_guide_lets_the_model_use_a_forge_tool_and_a_function(site):
    site.script(
        [call("read_file", path="README.md"), call("owner_of", area="moon"), call("close")],
        call("owner_of", area="docs"),
        say("Ask the writers."),
    )
    repo = await site.repo({FACTORY: GUIDE})
    await repo.open_issue("A question")
    await repo.comment(1, "An earlier remark.")

    await repo.comment(1, "@guide who knows the docs?")
    await site.idle()

    last = site.model.requests[-1]
    readme, wrong, not_offered, owner = last.results
    assert last.tool_names == ["read_file", "owner_of"]
    assert "An earlier remark." in last.prompt
    assert "who knows the docs?" in last.prompt
    assert "# A project" in readme
    assert '$.area must be one of ["parser", "docs"]' in wrong
    assert "no such tool" in not_offered
    assert owner == "writers"
    [reply] = await bot_comments(repo, 1)
    assert "Ask the writers." in reply
