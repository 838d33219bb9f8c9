"""Load every agent file under a folder, and check each against a second, simpler reading.

    python scripts/measure_corpus.py FOLDER

FOLDER is a repository, or holds repositories at any depth. The second reading shares no code
with the product: PyYAML or tomllib where a header is valid, else one `key: value` a line.
Exits 1 if a file is missing from the result or differs from that reading without an error.
"""

import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from repocrew import AgentDefinition, load_agents

HOMES = ("distroface", "github", "ai", "claude", "cursor", "agents", "openhands", "codex")
NOT_AGENTS = {"readme.md", "index.md", "instructions.md", "agents.md"}
HEADER = re.compile(r"\A\s*(?:`{3,}\w*\n)?---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
# One of our tools, and the written names that stand for it.
WITNESSES = {
    "search_code": "grep glob search codebase usages search_code",
    "commit": "edit multiedit write notebookedit editfiles createfile file_editor commit",
    "run_command": "bash execute shell terminal powershell runcommands runinterminal runtests"
    " runtasks run_command",
    "delegate": "task agent custom-agent delegate",
    "fetch_url": "webfetch fetch web fetch_url",
}


def plain_reading(file: Path) -> tuple[dict, str]:
    text = file.read_text("utf-8-sig")
    if file.suffix == ".toml":
        header = tomllib.loads(text)
        return header, header.get("developer_instructions", "")
    found = HEADER.match(text)
    if not found:
        return {}, text
    body = found[2].rstrip().removesuffix("```") if text.startswith("```") else found[2]
    try:
        header = yaml.load(found[1], yaml.BaseLoader)
    except yaml.YAMLError:
        header = dict(re.findall(r"(?m)^([\w-]+): *(.*?) *$", found[1]))
    return (header if isinstance(header, dict) else {}), body


def names_in(value: object) -> list[str]:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return [name.strip("[]'\" ").lower().removesuffix("(*)") for name in text.split(",")]


def tool_differences(header: dict, agent: AgentDefinition) -> Iterator[str]:
    """A tool must be granted if it is plainly named, and never unless something names it."""
    written = header.get("tools", header.get("allowedTools"))
    denied = set(names_in(header.get("disallowedTools", "")))
    modes = (header.get("readonly"), header.get("permissionMode"), header.get("sandbox_mode"))
    readonly = any(mode in ("true", "plan", "read-only") for mode in modes)
    names = set(names_in(written or ""))
    parts = {part for name in names for part in name.split("/")}
    for tool, spellings in WITNESSES.items():
        witnesses, granted = set(spellings.split()), tool in agent.granted_tools
        if denied & witnesses or (readonly and tool in ("commit", "run_command")):
            if granted:
                yield f"{tool} is granted although it is denied"
        elif names & witnesses and not granted:
            yield f"{tool} is listed and not granted"
        elif granted and written is not None and "*" not in names and not parts & witnesses:
            yield f"{tool} is granted and not listed"


def differences(file: Path, agent: AgentDefinition) -> Iterator[str]:
    header, body = plain_reading(file)
    for key in ("name", "description", "model"):
        written, read = header.get(key), getattr(agent, key) or ""
        # The simple reading sees only the first line of a bad description.
        if isinstance(written, str) and not read.strip("'\"").startswith(written.strip("'\" \n")):
            yield f"{key} is {read[:60]!r}, not {written[:60]!r}"
    if agent.instructions != body.strip():
        yield "the instructions differ"
    yield from tool_differences(header, agent)


def measure(root: Path, tally: Counter[str]) -> None:
    found = load_agents(root)
    read = {(root / agent.path).resolve(): agent for agent in (*found.agents, *found.shadowed)}
    files = {
        file.resolve()
        for home in HOMES
        for file in (root / f".{home}/agents").rglob("*.toml" if home == "codex" else "*.md")
        if file.name.lower() not in NOT_AGENTS
    }
    for file in sorted(files):
        if (agent := read.get(file)) is None:
            outcome, notes = "misread", ["it is not listed"]
        elif agent.errors:
            outcome, notes = "refused", list(map(str, agent.errors))
        else:
            notes = list(differences(file, agent.definition))
            outcome = "misread" if notes else "intact"
        tally[outcome] += 1
        for note in notes:
            print(f"{outcome}: {file}: {note}")


def main(folder: str) -> int:
    homes = {f".{home}" for home in HOMES}
    roots = {
        path.parent.parent for path in Path(folder).rglob("agents") if path.parent.name in homes
    }
    tally: Counter[str] = Counter()
    for root in sorted(roots):
        measure(root, tally)
    if not (total := tally.total()):
        sys.exit(f"No agent files under {folder}.")
    print(
        f"{total} agent files in {len(roots)} repositories: {tally['intact']} intact"
        f" ({tally['intact'] / total:.1%}), {tally['refused']} refused with an error,"
        f" {tally['misread']} misread"
    )
    return 1 if tally["misread"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
