"""Agents come from the default branch, in any dialect, and cheaply."""

import pytest

from repocrew.agents.toolset import KIND_DEFAULTS, READING
from tests.support.site import agent, agent_of, bot_comments
from tests.support.starts import ON_PULLS, Starts, last_request, pull_request

EDITS = {"write_file", "edit_file", "delete_file", "rename_file", "commit", "open_pull_request"}

DIALECTS = {
    ".claude/agents/test-writer.md": (
        "---\nname: test-writer\n"
        "description: Use this agent when: tests are missing. <example>user: cover it</example>\n"
        "tools: Read, Grep, Edit, TodoWrite, Bash(git diff:*)\nmodel: sonnet\ncolor: green\n---\n\n"
        "You write focused unit tests.\n",
        READING - {"find_definition", "find_references"} | EDITS,
    ),
    ".github/agents/planner.agent.md": (
        "---\ndescription: 'Plans a feature without changing code.'\n"
        "tools: ['search/codebase', 'problems', 'usages']\nmodel: GPT-4.1\n"
        "handoffs:\n  - label: Build it\n    agent: agent\n---\n# Planning mode\n\nMake a plan.\n",
        {"search_code", "list_files"},
    ),
    ".cursor/agents/verifier.md": (
        "---\nname: verifier\ndescription: Confirms that finished work works.\n"
        "model: inherit\nreadonly: true\n---\n\nBe sceptical of every claim.\n",
        READING | {"post_comment"},
    ),
    ".codex/agents/explorer.toml": (
        'name = "explorer"\ndescription = "Maps unfamiliar code."\nsandbox_mode = "read-only"\n'
        'developer_instructions = """\nTrace the call paths.\n"""\n',
        READING | {"post_comment"},
    ),
    ".agents/agents/scribe.md": (
        "---\nname: scribe\ndescription: >\n  Keeps the manual current.\ntools:\n  - file_editor\n"
        "max_iteration_per_run: 20\n---\n\n# Scribe\n\nUpdate the manual.\n",
        EDITS | {"read_file"},
    ),
    ".openhands/agents/guide.md": (
        "---\nname: guide\ndescription: Explains the project.\n---\nExplain things simply.\n",
        KIND_DEFAULTS["custom"],
    ),
    ".ai/agents/auditor/AGENT.md": (
        "---\nname: auditor\ndescription: Audits dependencies.\ndisallowedTools: [Bash, Write]\n"
        "---\nList outdated packages.\n",
        READING
        | {"post_comment", "reply_to_thread", "request_review", "update_issue", "create_issue"},
    ),
    ".distroface/agents/sorter.md": (
        "---\nname: Sorter\nkind: triage\napproval: none\n---\nSort the issue.\n",
        KIND_DEFAULTS["triage"],
    ),
    ".github/agents/plain.md": ("\ufeffAnswer briefly.\r\n", KIND_DEFAULTS["custom"]),
}


def handle_of(path):
    return path.split("/")[2].partition(".")[0]


async def test_a_file_of_each_dialect_answers_with_exactly_its_tools(site):
    repo = await site.repo({path: text for path, (text, _) in DIALECTS.items()})

    await repo.open_issue("All hands", " ".join(f"@{handle_of(path)}" for path in DIALECTS))
    await site.idle()

    offered = {agent_of(each): set(each.tool_names) for each in site.model.requests}
    assert offered == {handle_of(path): tools for path, (_, tools) in DIALECTS.items()}
    assert {each.body["model"] for each in site.model.requests} == {"scripted"}
    assert sum("Done." in each for each in await bot_comments(repo, 1)) == len(DIALECTS)


async def test_only_the_default_branch_counts_and_a_merge_counts_at_once(site):
    def edition(word):
        reviewer = agent(f"{word} instructions.", triggers="[pull_request, mention]")
        return {".github/agents/reviewer.md": reviewer, "AGENTS.md": f"{word} rules."}

    repo = await site.repo(edition("Old"))
    starts = Starts(site, repo)
    newcomer = {".github/agents/newcomer.md": agent(triggers="[pull_request, mention]")}

    await pull_request(repo, files=edition("New") | newcomer)
    await repo.comment(1, "@newcomer")
    assert await starts() == ["reviewer:pull_request"]
    system = last_request(site, "reviewer").system
    assert system.index("Old rules.") < system.index("Old instructions.")
    assert "New " not in system

    await repo.merge(1)
    await repo.comment(1, "@newcomer @reviewer")
    assert await starts() == ["newcomer:mention", "reviewer:mention"]
    assert "New instructions." in last_request(site, "reviewer").system

    await repo.push("main", {".github/agents/newcomer.md": None})
    await repo.comment(1, "@newcomer")
    assert await starts() == []


async def test_links_are_followed_inside_the_repository_only(site):
    links = {
        ".github/agents/file.md": "../../prompts/deep/one.md",
        ".claude/agents": "../team",
        ".github/agents/outside.md": "../../../elsewhere.md",
        ".github/agents/circle.md": "circle.md",
        "CLAUDE.md": "AGENTS.md",
    }
    files = {"prompts/deep/one.md": "By a file.", "team/folder.md": "By a folder."}
    repo = await site.repo(files | {"AGENTS.md": "House rules."})
    await repo.push("main", links, modes=dict.fromkeys(links, "120000"))

    await repo.open_issue("Talk", "@file @folder @outside @circle")

    assert await Starts(site, repo)() == ["file:mention", "folder:mention"]
    assert "By a folder." in last_request(site, "folder").system
    system = last_request(site, "file").system
    assert "By a file." in system
    assert system.count("House rules.") == 1


async def test_a_broken_agent_stops_only_itself_and_says_why(site):
    repo = await site.repo(
        broken=agent(kind="chat", aproval="none"),
        huge="x" * 300_000,
        stray=agent(kind="chat", provider="nowhere", model="unknown"),
    )
    starts = Starts(site, repo)

    await repo.as_("outsider").open_issue("Talk", "@broken")
    await repo.comment(1, "@broken @huge @stray")

    assert await starts() == ["stray:mention"]
    assert last_request(site, "stray").body["model"] == "scripted"
    broken, huge = [each for each in await bot_comments(repo, 1) if "cannot start" in each]
    assert ".github/agents/broken.md:3: " in broken
    assert "aproval" in broken
    assert "256 KiB" in huge

    await repo.label(1, "agent:broken")
    assert await starts() == []
    assert "broken.md:3: " in (await bot_comments(repo, 1))[-1]


@pytest.mark.parametrize("count", [1, 224])
async def test_a_comment_that_mentions_no_agent_costs_one_request(site, count):
    agents = {f"agent_{n}": agent(f"You are number {n}.") for n in range(count)}
    repo = await site.repo(**agents, reviewer=agent(triggers=ON_PULLS, enabled="false"))
    await pull_request(repo)

    async def requests_for(act):
        await site.idle()
        before = len(await site.maintainer.requests())
        await act
        await site.idle()
        return [
            r for r in (await site.maintainer.requests())[before:] if ".github" not in r["path"]
        ]

    for person in (repo, repo.as_("outsider")):
        made = await requests_for(person.comment(1, "Thanks, @maintainer. See\n/usr/bin"))
        assert [each["status"] for each in made] == [304]
    expected = {f"agent-{n}": "it was not mentioned" for n in range(count)}
    assert await site.reasons(repo, 1) == expected | {"reviewer": "it is disabled"}
    await requests_for(repo.comment(1, "/crew why"))
    [why] = await bot_comments(repo, 1)
    assert f"- {', '.join(f'`{name}`' for name in sorted(expected))}: it was not mentioned" in why

    made = await requests_for(repo.push("main", {".github/agents/agent-0.md": "Edited."}))
    made += await requests_for(repo.comment(1, "@agent-0"))
    assert sum("/git/blobs/" in each["path"] for each in made) == 1
    assert "Edited." in last_request(site, "agent-0").system
