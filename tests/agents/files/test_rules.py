"""Rule files of every kind: which paths each covers, and for whom."""

import pytest

from repocrew import load_agents
from repocrew.agents.files import PROTECTED_PATHS
from repocrew.text.globs import matches_path

CODERABBIT = """\
reviews:
  path_filters: ["!**/*.Snap", "src/**"]
  path_instructions:
    - path: "api/**/*.{py,go}"
      instructions: |
        rabbit
"""
PR_AGENT = """\
[pr_reviewer]
extra_instructions = "pr-agent"
[ignore]
glob = ["**/gen/*"]
regex = ['.*\\.pb$']
"""
FILES = {
    "AGENTS.md": "root",
    "CLAUDE.md": "@AGENTS.md",
    "GEMINI.md": "gemini",
    "REVIEW.md": "review",
    ".claude/CLAUDE.md": "claude",
    ".claude/rules/all.md": "always",
    ".claude/rules/deep/api.md": '---\npaths:\n  - "api/**"  # ours\n  - "*.sql"\n---\nclaude-api',
    ".cursor/rules/ts.mdc": "---\ndescription: x\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\nts",
    ".cursor/rules/manual.mdc": "---\ndescription: Only on request\nglobs:\n---\nmanual",
    ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.py, docs/*'\n---\npython",
    ".github/instructions/code.instructions.md": (
        '---\napplyTo: "api/**"\nexcludeAgent: ["code-review"]\n---\ncoders'
    ),
    ".coderabbit.yaml": CODERABBIT,
    ".pr_agent.toml": PR_AGENT,
    "api/AGENTS.md": "api, as in @../docs/style.md. Not `@../docs/code.md`, nor @nobody.",
    "web/CLAUDE.md": "web",
    "web/.cursor/BUGBOT.md": "bugbot",
    "web/.cursor/rules/css.mdc": "---\nglobs: [styles/*.css]\n---\ncss",
}
IMPORTED = {"docs/style.md": "style @style.md @../../outside.md", "docs/code.md": "never"}


@pytest.fixture
def load(tmp_path):
    def run(files, save=str.encode):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(save(text))
        return load_agents(tmp_path)

    return run


def words(rules):
    return {rule.text.split()[0].rstrip(",") for rule in rules}


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_each_rule_holds_for_its_paths_and_its_readers(load, save):
    found = load(FILES | IMPORTED, save)
    rules = found.rules

    def scoped(path, reviewer=True):
        return words(rules.scoped([path], reviewer=reviewer))

    general = {"root", "@AGENTS.md", "gemini", "claude", "always"}
    assert words(rules.general(reviewer=False)) == general
    assert words(rules.general(reviewer=True)) == general | {"review", "pr-agent"}
    assert found.instructions.count("root") == 1
    assert scoped("api/a.py") == {"api", "style", "claude-api", "python", "rabbit"}
    assert scoped("api/a.c", reviewer=False) == {"api", "style", "claude-api", "coders"}
    assert scoped("web/styles/a.css") == {"web", "bugbot", "css"}
    assert scoped("web/a.tsx", reviewer=False) == {"web", "ts"}
    assert scoped("apiary/styles/a.css") == set()
    assert (set(found.instruction_files), found.warnings) == (FILES.keys(), ())
    paths = ["a/x.snap", "gen/a/b.go", "a/gen/b.go", "a.pb", "lib/a.py", "src/a.py"]
    ignored = [path for path in paths if any(each.covers(path) for each in rules.ignore_lists)]
    assert ignored == paths[:4]


def test_rule_files_are_protected_and_imported_files_are_not():
    protected = {path for path in FILES | IMPORTED if matches_path(PROTECTED_PATHS, path)}
    assert protected == FILES.keys()


def test_a_broken_rule_file_is_named_and_the_others_hold(load):
    found = load(
        {
            ".coderabbit.yaml": "reviews:\n  a: [",
            ".pr_agent.toml": "[ignore]\nregex = ['(a+)+$']",
            ".claude/rules/a.md": "---\npaths: '*a*a*a*a*'\n---\nText",
            "lib/AGENTS.md": "\0",
            "src/AGENTS.md": "fine",
            ".gitignore": "build/\n",
            "build/AGENTS.md": "not tracked",
            "node_modules/x/AGENTS.md": "not ours",
        }
    )

    broken = {".coderabbit.yaml", ".pr_agent.toml", ".claude/rules/a.md", "lib/AGENTS.md"}
    assert {each.path for each in found.warnings} == broken
    assert found.instruction_files == ("src/AGENTS.md",)


def test_the_server_fetches_imports_and_follows_links(read):
    found = read({"CLAUDE.md": "-> docs/a.md", "docs/a.md": "See @b.md", "docs/b.md": "Imported."})

    assert found.instructions == "See @b.md\n\nImported."
    assert found.instruction_files == ("CLAUDE.md",)
