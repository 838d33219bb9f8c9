"""The `repocrew agent files` check."""

from tests.support.site import agent
from tests.support.starts import ON_PULLS, pull_from_fork, pull_request

HELPER = ".github/agents/helper.md"


async def check_of(site, repo, head):
    await site.idle()
    [check] = await repo.check_runs(head)
    assert check["name"] == "repocrew agent files"
    annotations = await repo.get(f"/check-runs/{check['id']}/annotations")
    places = [(a["path"], a["start_line"], a["annotation_level"]) for a in annotations]
    return check["conclusion"], check["output"]["summary"], places


async def test_errors_stand_on_their_lines_and_powers_in_a_table(site):
    repo = await site.repo(
        helper=agent(tools="[read_file, create_issue]"), long_broken=agent(kind="nonsense")
    )
    loose = ".claude/agents/loose.md"
    mistakes = {
        HELPER: agent(kind="chat", tools="[reed_file]"),
        loose: agent(colour_="x", tools="Read"),
    }

    conclusion, summary, places = await check_of(
        site, repo, await pull_request(repo, files=mistakes)
    )
    assert conclusion == "failure"
    assert f"{HELPER}:3: " in summary
    assert places == [(HELPER, 3, "failure"), (loose, 2, "warning")]

    stronger = agent(
        tools="[read_file, commit]",
        triggers="[issue_opened]",
        approval="none",
        secrets="[DEPLOY_KEY]",
        egress="[example.com]",
    )
    head = await repo.push("change", {HELPER: stronger, loose: None})
    conclusion, summary, places = await check_of(site, repo, head)
    assert (conclusion, places) == ("success", [])
    assert summary.splitlines()[2:] == [
        "| `helper` | tools | `commit` | `create_issue` |",
        "| `helper` | triggers | `issue_opened` | `mention` |",
        "| `helper` | approval | `none` | `commits` |",
        "| `helper` | secrets | `DEPLOY_KEY` |  |",
        "| `helper` | egress | `example.com` |  |",
    ]


async def test_it_appears_only_when_agents_change_also_through_a_link(site):
    repo = await site.repo({"prompts/helper.md": agent(tools="[read_file]")})
    await repo.push("main", {HELPER: "../../prompts/helper.md"}, modes={HELPER: "120000"})

    unrelated = await pull_request(repo, "code", {"a.py": "", ".github/agents/README.md": "Hello"})
    linked = await pull_request(repo, "prompt", {"prompts/helper.md": agent(tools="[commit]")})

    _, summary, _ = await check_of(site, repo, linked)
    assert "| `helper` | tools | `commit` | `read_file` |" in summary
    assert await repo.check_runs(unrelated) == []


async def test_a_forks_files_are_parsed_and_never_run(site, tmp_path):
    repo, trace = await site.repo(), tmp_path / "ran"
    factory = (
        f"open({str(trace)!r}, 'w')\n"
        "from repocrew.sdk import agent\n"
        "@agent(on=['pull.opened'], trigger={'on': 'everyone'}, budget={'max_tokens': 9})\n"
        "async def coded(ctx): ...\n"
    )
    files = {".github/agents/factory.py": factory, HELPER: agent(triggers=ON_PULLS)}

    _, head = await pull_from_fork(repo, files)

    conclusion, summary, _ = await check_of(site, repo, head)
    assert conclusion == "success"
    assert "| `coded` | triggers | `pull_request:opened` |" in summary
    assert "| `helper` | tools |" in summary
    assert await site.sessions(repo) == []
    assert not trace.exists()


async def test_an_outsider_cannot_have_any_number_of_files_read(site):
    repo = await site.repo()

    _, head = await pull_from_fork(repo, {f".github/agents/a{n}.md": f"{n}" for n in range(51)})

    assert (await check_of(site, repo, head))[0] == "action_required"
    asked = [each["path"] for each in await site.maintainer.requests()]
    assert not any(f"{repo.path}/git/blobs/" in path for path in asked)

    await repo.close(1)
    await repo.patch("/issues/1", state="open")
    await site.idle()
    assert (await repo.check_runs(head))[-1]["conclusion"] == "success"


async def test_an_owners_home_repository_has_both_its_kinds_checked(site):
    repo = await site.maintainer.create_repo(".github", org="checked")
    await repo.push("main", {"README.md": "Hello"})
    paths = [HELPER, "shared-agents/shared.md"]

    head = await pull_request(repo, files=dict.fromkeys(paths, agent(kind="nonsense")))

    assert (await check_of(site, repo, head))[2] == [(path, 2, "failure") for path in paths]
