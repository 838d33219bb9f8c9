import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from repocrew import load_agents
from repocrew.cli import app

SECTIONS = ("Purpose", "When to use", "Process", "Guidelines", "Output format")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_check_reports_every_file_and_fails_on_an_error(tmp_path):
    files = {
        ".claude/agents/good.md": "---\ntools: Bash\ncolour: red\n---\nRun it.",
        ".github/agents/bad.md": "---\nkind: chat\naproval: none\n---\nText.",
        "shared-agents/everywhere.md": "Text.",
        "AGENTS.md": "Rules.",
    }
    write(tmp_path, files)
    result = run("check", tmp_path, "--json")
    report = json.loads(result.stdout)
    bad, good, shared = report["agents"]
    assert result.exit_code == 1
    assert report["instruction_files"] == ["AGENTS.md"]
    assert bad["errors"] == [
        ".github/agents/bad.md:3: Unknown key 'aproval'. Did you mean 'approval'?"
    ]
    assert (bad["kind"], shared["handle"]) == ("chat", "everywhere")
    expected = {
        "handle": "good",
        "path": ".claude/agents/good.md",
        "kind": "custom",
        "tools": ["run_command"],
        "approval": "commits",
        "enabled": True,
        "instructions": "Run it.",
        "errors": [],
    }
    assert {key: good[key] for key in expected} == expected

    table = run("check", tmp_path)
    assert table.exit_code == 1
    assert table.stdout.splitlines()[1].split()[:3] == ["bad", "chat", "error"]
    assert table.stdout.endswith("3 agents, 1 error, 1 warning\n")


def test_check_of_an_empty_or_missing_folder(tmp_path):
    empty = run("check", tmp_path)
    assert (empty.exit_code, "No agents found" in empty.stdout) == (0, True)
    assert run("check", tmp_path / "missing").exit_code == 2


def test_a_files_text_stays_text_in_the_terminal(tmp_path):
    name = os.fsdecode(b"[red]x\x1b[2J\n\xff")
    write(tmp_path, {f".ai/agents/{name}.md": '---\nname: a\n"\\e]0;[bold]": 1\n---\nText.'})
    output = run("check", tmp_path).stdout
    assert "[red]x\\x1b[2J\\n" in output
    assert "[bold]" in output
    assert all(line.isprintable() for line in output.split("\n"))
    assert len(json.loads(run("check", tmp_path, "--json").stdout)["agents"]) == 1


def test_links_on_disk_are_followed_only_inside_the_working_copy(tmp_path):
    root = tmp_path / "repo"
    write(tmp_path, {"outside.md": "Private.", "repo/prompts/inside.md": "Shared."})
    (root / ".claude").mkdir()
    (root / ".claude/agents").symlink_to("../prompts")
    (root / "prompts/leak.md").symlink_to("../../outside.md")
    os.mkfifo(root / "prompts/pipe.md")
    inside, leak = load_agents(root).agents
    assert (inside.definition.instructions, leak.definition.instructions) == ("Shared.", "")
    assert "out of the repository" in leak.errors[0].message


def test_check_starts_without_the_servers_libraries(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "repocrew", "check", tmp_path]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "yaml" in imported
    assert not imported & {"aiohttp", "sqlalchemy", "openai", "dbos", "mcp", "cryptography"}


def test_the_starters_pass_check_and_work_together(tmp_path):
    assert run("init", tmp_path).exit_code == 0
    assert run("check", tmp_path).stdout.endswith("4 agents, 0 errors, 0 warnings\n")
    coder, helper, reviewer, triage = (file.definition for file in load_agents(tmp_path).agents)
    assert (coder.approval, coder.triggers.respond_to_bots) == ("diffs", ("reviewer",))
    assert reviewer.triggers.respond_to_bots == ("coder",)
    assert "bug" in triage.allowed_labels
    for agent in (coder, helper, reviewer, triage):
        assert all(f"## {section}\n" in agent.instructions for section in SECTIONS)


def test_init_leaves_existing_agents_alone(tmp_path):
    write(tmp_path, {".github/agents/coder.md": "Mine.", ".claude/agents/reviewer.md": "Mine."})
    run("init", tmp_path)
    agents = load_agents(tmp_path).agents
    mine = {agent.handle for agent in agents if agent.definition.instructions == "Mine."}
    assert (len(agents), mine) == (4, {"coder", "reviewer"})


def test_exported_copies_never_replace_their_source(tmp_path):
    write(tmp_path, {".openhands/agents/scout.md": "---\nkind: review\n---\nLook."})
    (source,) = load_agents(tmp_path).agents
    for tool in ("claude", "cursor", "codex", "copilot"):
        result = run("export", "--to", tool, tmp_path)
        assert (result.exit_code, "`kind` is not carried" in result.stdout) == (0, True)
    (agent,) = load_agents(tmp_path).agents
    assert (agent.definition, agent.warnings, len(agent.shadows)) == (source.definition, (), 4)


def test_export_makes_no_twin_of_a_file_that_the_tool_reads(tmp_path):
    write(tmp_path, {".claude/agents/team/Code Scout.md": "Look."})
    before = snapshot(tmp_path)
    assert "in that format already" in run("export", "--to", "claude", tmp_path).stdout
    assert snapshot(tmp_path) == before


def test_export_updates_its_own_files_and_no_others(tmp_path):
    files = {
        ".github/agents/one.md": "Old.",
        ".github/agents/two.md": "Two.",
        ".claude/agents/two.md": "A person's.",
    }
    write(tmp_path, files)
    run("export", "--to", "claude", tmp_path)
    write(tmp_path, {".github/agents/one.md": "New."})
    result = run("export", "--to", "claude", tmp_path)
    assert (tmp_path / ".claude/agents/one.md").read_text().endswith("New.\n")
    assert (tmp_path / ".claude/agents/two.md").read_text() == "A person's."
    assert "Skipped .claude/agents/two.md" in result.stdout


@pytest.mark.parametrize("link", [".codex", ".codex/config.toml"])
def test_export_writes_nothing_through_a_link_that_leaves(tmp_path, link):
    root = tmp_path / "repo"
    write(tmp_path, {"repo/.github/agents/one.md": "Text.", "home/.codex/config.toml": ""})
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to(tmp_path / "home" / link)
    before = snapshot(tmp_path)
    assert "leads out" in run("export", "--to", "codex", root).stdout
    assert snapshot(tmp_path) == before


def test_export_skips_a_broken_agent_and_fails(tmp_path):
    write(tmp_path, {".github/agents/bad.md": "---\nreadolny: true\n---\nText."})
    assert run("export", "--to", "cursor", tmp_path).exit_code == 1
    assert not (tmp_path / ".cursor").exists()


def test_the_corpus_script_counts_intact_and_refused_files(tmp_path):
    files = {
        "a/.claude/agents/good.md": "---\ntools: Bash\n---\nx",
        "b/.ai/agents/bad.md": "---\na: b",
    }
    write(tmp_path, files)
    script = Path(__file__).parents[2] / "scripts/measure_corpus.py"
    output = subprocess.check_output([sys.executable, script, tmp_path], text=True)
    assert "1 intact (50.0%), 1 refused with an error, 0 misread" in output


def test_init_adds_the_chosen_starters_and_check_shows_their_next_run(tmp_path):
    names = ("ci-doctor", "weekly-report", "docs-drift", "release-notes")
    assert run("init", tmp_path, *(f"--with={name}" for name in names)).exit_code == 0
    write(tmp_path, {".github/agents/eve.md": "---\ntriggers: {schedule: 0 18 31 12 *}\n---\nGo."})
    checked = run("check", tmp_path).stdout
    assert "9 agents, 0 errors, 0 warnings" in checked
    assert "-12-31 18:00 UTC\n" in checked
    assert "Next run of weekly-report: " in checked
