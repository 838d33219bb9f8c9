"""Which files of a tree hold its agents and skills."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

from repocrew.agents.files import layout
from repocrew.agents.files.dialects.codex import read_roles
from repocrew.agents.files.dialects.opencode_config import OpencodeConfig
from repocrew.agents.files.header import Setting, UnreadableError
from repocrew.agents.files.results import Problem
from repocrew.agents.files.tree import FileTree, TreeWalker
from repocrew.agents.spelling import quoted, slug

TOO_MANY = f"A repository may have {layout.MAX_AGENTS} agents, and this one comes after them."
# Shadowed files are read too, so the limit on agents does not bound the files.
_MAX_FILES = 4 * layout.MAX_AGENTS


@dataclass(frozen=True)
class CandidateFile:
    """A file to parse as an agent. If it has a `refusal`, it is listed with that error."""

    path: str
    name: str
    real_path: str = ""
    refusal: str = ""
    line: int = 1
    # This is the agent's entry in `.codex/config.toml`, if it has one.
    table: tuple[Setting, ...] | None = None
    # These come from `opencode.json`.
    project_rules: tuple[Setting, ...] = ()


@dataclass
class Discovery:
    candidates: list[CandidateFile] = field(default_factory=list)
    skills: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    # The contents of these paths are needed to read everything above.
    sources: frozenset[str] = frozenset()


def discover(tree: FileTree, contents: Mapping[str, bytes], *, shared: bool) -> Discovery:
    walker, result = TreeWalker(tree, contents), Discovery()
    candidates = [
        candidate
        for folder in layout.agent_folders(shared=shared)
        for candidate in _in_folder(walker, folder, result.warnings)
    ]
    if not shared:
        roles = list(_codex_roles(walker))
        named = {role.real_path for role in roles if role.real_path}
        candidates = [own for own in candidates if own.real_path not in named] + roles
        result.skills = _skills(walker)
    candidates = list(_within_limits(candidates))
    readable = [own.real_path for own in candidates if own.real_path and not own.refusal]
    result.candidates = _with_project_rules(walker, candidates)
    result.sources = frozenset({*walker.wanted, *readable})
    return result


def _in_folder(walker: TreeWalker, folder: str, warnings: list[Problem]) -> Iterator[CandidateFile]:
    # In one folder, `NAME.md` comes before `NAME.agent.md`, and Python agents come last.
    files = sorted(
        walker.walk(folder),
        key=lambda found: (
            found.path == layout.FACTORY,
            found.path.count("/"),
            layout.call_name(found.path),
            len(found.path),
        ),
    )
    for found in files:
        if found.path == layout.FACTORY:
            yield CandidateFile(found.path, layout.FACTORY_NAME, found.real_path, found.refusal)
        elif layout.names_an_agent(found.path):
            name = layout.call_name(found.path)
            yield CandidateFile(found.path, name, found.real_path, found.refusal)
        elif found.problem:
            warnings.append(Problem(found.path, 1, found.problem))


def _codex_roles(walker: TreeWalker) -> Iterator[CandidateFile]:
    config = layout.CODEX_CONFIG
    if (found := walker.find(config)) is None:
        return
    if found.refusal:
        yield CandidateFile(config, "codex-config", refusal=found.refusal)
        return
    try:
        roles = read_roles(walker.read(found.real_path) or b"")
    except UnreadableError as error:
        yield CandidateFile(config, "codex-config", refusal=str(error), line=error.line)
        return
    for role in roles:
        if role.file is None:
            yield CandidateFile(config, role.name, table=role.settings)
        elif (file := walker.find(role.file)) is None or file.problem:
            refusal = f"`config_file` names {quoted(role.file)}, which is not in the repository."
            yield CandidateFile(config, role.name, refusal=refusal, line=role.line)
        else:
            yield CandidateFile(
                file.path, role.name, file.real_path, file.refusal, table=role.settings
            )


def _with_project_rules(walker: TreeWalker, files: list[CandidateFile]) -> list[CandidateFile]:
    """Gives opencode's agents their project's rules, or refuses them if those are unreadable."""
    if not any(map(_is_opencode_file, files)):
        return files
    configs, refusal = [], ""
    for found in filter(None, map(walker.find, layout.OPENCODE_CONFIGS)):
        try:
            if found.refusal:
                raise UnreadableError(1, found.refusal)
            configs.append(OpencodeConfig.parse(found.path, walker.read(found.real_path) or b""))
        except UnreadableError as error:
            refusal = f"{found.path} may restrict this agent. Mend its line {error.line}: {error}"

    def restricted(file: CandidateFile) -> CandidateFile:
        rules = tuple(rule for config in configs for rule in config.rules_for(file.path))
        return replace(file, project_rules=rules, refusal=file.refusal or refusal)

    return [restricted(file) if _is_opencode_file(file) else file for file in files]


def _is_opencode_file(file: CandidateFile) -> bool:
    return file.path.startswith(".opencode/")


def _within_limits(candidates: list[CandidateFile]) -> Iterator[CandidateFile]:
    handles: set[str] = set()
    files: set[tuple[str, str]] = set()
    for candidate in candidates:
        handle = slug(candidate.name)
        # Reaching the same file again through a symlink is not a duplicate handle.
        if candidate.real_path and (handle, candidate.real_path) in files:
            continue
        files.add((handle, candidate.real_path))
        if len(files) > _MAX_FILES or (handle not in handles and len(handles) >= layout.MAX_AGENTS):
            yield replace(candidate, refusal=TOO_MANY)
        else:
            handles.add(handle)
            yield candidate


def _skills(walker: TreeWalker) -> dict[str, str]:
    skills: dict[str, str] = {}
    for folder in layout.SKILL_FOLDERS:
        for found in walker.walk(folder):
            name = dirname(found.path.removeprefix(f"{folder}/"))
            if name and basename(found.path).lower() == "skill.md" and not found.refusal:
                skills.setdefault(name, found.real_path)
    return skills
