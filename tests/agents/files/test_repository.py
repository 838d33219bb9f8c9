import pytest

from repocrew.agents.files import PROTECTED_PATHS, ROOTS, is_agent_path
from repocrew.agents.files.layout import AGENT_FOLDERS
from repocrew.text.globs import matches_path


def paths(found):
    return {agent.handle: agent.path for agent in found.agents}


def test_handles_come_from_file_names(read):
    names = [
        "Code Review.agent.md",
        "deep/er/a_b.MD",
        "folder/AGENT.md",
        "speckit.plan.md",
        "Été.md",
    ]
    others = ["README.md", "deep/index.md", "AGENTS.md", "notes.txt", "setup.sh", "tool.toml"]
    found = read({f".github/agents/{name}": "Text." for name in names + others})
    assert {agent.handle: agent.definition.call_name for agent in found.agents} == {
        "code-review": "Code Review",
        "a-b": "a_b",
        "folder": None,
        "speckit-plan": "speckit.plan",
        "ete": "Été",
    }
    assert found.errors == ()


@pytest.mark.parametrize("name", ["a", "x" * 41, "crew", "Approve", "our-app", "审查"])
def test_an_unusable_handle_is_an_error(read, name):
    (error,) = read({f".github/agents/{name}.md": "Text."}, app_slug="our-app").errors
    assert "handle" in error.message


def test_the_earlier_folder_wins_even_when_broken(read):
    files = [f"{each}/twin.{'toml' if 'codex' in each else 'md'}" for each in AGENT_FOLDERS]
    found = read(dict.fromkeys(reversed(files), "---\nname: unclosed"))
    (agent,) = found.agents
    assert [agent.path, *agent.shadows] == files
    assert [warning.path for warning in agent.warnings] == files[1:]


def test_links_to_files_and_folders_are_followed(read):
    found = read(
        {
            ".claude": "-> tooling/claude",
            "tooling/claude/agents/one.md": "One.",
            "tooling/claude/agents/two.md": "-> ../../../prompts/hop.md",
            "tooling/claude/agents/again": "-> .",
            "prompts/hop.md": "-> real.md",
            "prompts/real.md": "Two.",
            "prompts/unrelated.md": "Never fetched.",
            ".cursor/agents": "-> ../.claude/agents/",
        }
    )
    assert {agent.path: agent.definition.instructions for agent in found.agents} == {
        ".claude/agents/one.md": "One.",
        ".claude/agents/two.md": "Two.",
    }
    assert found.shadowed == ()
    assert "prompts/real.md" in found.sources
    assert "prompts/unrelated.md" not in found.sources


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("/outside.md", "out of"),
        ("../../../x.md", "out of"),
        ("gone", "nowhere"),
        ("ab.md", "circle"),
    ],
)
def test_a_broken_link_is_listed_with_its_cause(read, target, cause):
    (error,) = read({".github/agents/ab.md": f"-> {target}"}).errors
    assert cause in error.message


def test_a_large_file_is_never_fetched_and_stops_no_other(read):
    large, fits = "x" * (256 * 1024 + 1), "x" * 256 * 1024
    found = read({".ai/agents/large.md": large, ".ai/agents/fits.md": fits, "AGENTS.md": large})
    assert found.sources == {".ai/agents/fits.md"}
    assert [error.path for error in found.errors] == [".ai/agents/large.md"]
    assert [warning.path for warning in found.warnings] == ["AGENTS.md"]


def test_agents_past_the_limit_are_listed_and_not_fetched(read):
    found = read({f".github/agents/a{number:03}.md": "Text." for number in range(514)})
    assert [agent.handle for agent in found.agents if agent.errors] == ["a512", "a513"]
    assert len(found.sources) == 512


def test_identical_instructions_count_once(read):
    found = read(
        {
            "CLAUDE.md": "-> AGENTS.md",
            ".distroface/agents/instructions.md": "Second.",
            ".github/copilot-instructions.md": "\ufeffFirst.\r\n",
            "AGENTS.md": "First.\n",
        }
    )
    assert found.instructions == "First.\n\nSecond."
    assert found.instruction_files == ("AGENTS.md", ".distroface/agents/instructions.md")
    assert found.agents == ()


def test_skills_are_indexed_and_a_missing_one_warns(read):
    found = read(
        {
            ".github/agents/sample.md": "---\nkind: chat\nskills: sql, gone\n---\nText.",
            ".claude/skills/sql/SKILL.md": "Later.",
            ".github/skills/sql/SKILL.md": "First.",
        }
    )
    assert found.skills == {"sql": ".github/skills/sql/SKILL.md"}
    assert list(map(str, found.agents[0].warnings)) == [
        ".github/agents/sample.md:3: There is no skill 'gone'."
    ]


def test_codex_roles_join_their_files(read):
    config = (
        '[agents]\nmax_threads = 4\n[agents.scout]\ndescription = "Looks."\n'
        'config_file = "./agents/other.toml"\n[agents.far]\nconfig_file = "roles/far.toml"\n'
        'max_turns = "x"\n[agents.lost]\nconfig_file = "gone.toml"\n[agents.bare]\nmodel = "m"\n'
    )
    file = '\ufeffsandbox_mode = "read-only"\r\ndeveloper_instructions = "Look."\r\n'
    found = read(
        {
            ".codex/config.toml": config,
            ".codex/agents/other.toml": file,
            ".codex/roles/far.toml": "",
        }
    )
    assert list(paths(found)) == ["scout", "far", "lost", "bare"]
    scout = found.agents[0].definition
    assert (scout.description, scout.instructions, scout.readonly) == ("Looks.", "Look.", True)
    assert [str(error).split(" ")[0] for error in found.errors] == [
        ".codex/config.toml:8:",
        ".codex/config.toml:10:",
    ]


def test_a_broken_codex_config_stops_no_file(read):
    found = read({".codex/config.toml": "\n[agents", ".codex/agents/fine.toml": 'name = "x"'})
    assert [(error.path, error.line) for error in found.errors] == [(".codex/config.toml", 2)]
    assert "fine" in paths(found)


def test_shared_agents_are_a_folder_apart(read):
    files = {
        "shared-agents/lint.md": "---\nlocked: true\nrepositories: api-*\nskills: x\n---\nText.",
        ".github/agents/own.md": "Text.",
        "AGENTS.md": "Own rules.",
    }
    shared = read(files, shared=True)
    (agent,) = shared.agents
    assert (agent.definition.locked, agent.definition.repositories) == (True, ("api-*",))
    assert (shared.instructions, agent.warnings) == ("", ())
    assert list(paths(read(files))) == ["own"]


@pytest.mark.parametrize(
    ("path", "agent", "protected"),
    [
        (".github/agents/deep/a.md", True, True),
        (".github/agents/factory.py", True, True),
        (".codex/config.toml", True, True),
        (".opencode/opencode.json", True, True),
        (".claude/agents", True, True),
        (".github/agents/README.md", False, True),
        (".github/agents/setup.sh", False, True),
        (".github/workflows/ci.yml", False, True),
        (".cursor/skills/a/SKILL.md", False, True),
        ("CLAUDE.md", False, True),
        ("docs/.claude/agents/a.md", False, False),
        ("src/agents/a.md", False, False),
    ],
)
def test_which_paths_matter(path, agent, protected):
    assert is_agent_path(path) == agent
    assert matches_path(PROTECTED_PATHS, path) == protected
    assert (path.split("/")[0] in ROOTS) == protected
