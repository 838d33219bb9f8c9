"""Parses each tool's format of rule file. An unusable pattern raises `ValueError`."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import basename
from typing import Any

from repocrew.agents.fields import safe_regex
from repocrew.agents.files.header import UnreadableError
from repocrew.agents.files.rules import IgnoreList, LinguistMark, PathTest, Rule
from repocrew.agents.files.toml_header import load_toml
from repocrew.agents.files.yaml_values import InvalidYamlError, YamlReader
from repocrew.agents.spelling import as_flag, split_list

MAX_PATTERNS = 512

RuleEntry = Rule | IgnoreList | LinguistMark

_HEADER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# A key at the start of a line, and its value, which may go on in indented lines or a list.
_HEADER_ENTRY = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t#\]-].*)?$)*)", re.MULTILINE)
_LINGUIST = re.compile(r"([-!]?)linguist-(generated|vendored)(?:=(\w+))?")


def read_entries(path: str, folder: str, text: str) -> list[RuleEntry]:
    """`folder` is the folder that the file applies to: `web` for `web/.cursor/rules/a.mdc`."""
    name = path.removeprefix(f"{folder}/")
    if name == ".gitattributes":
        return list(_gitattributes(folder, text))
    if name.startswith(".coderabbit."):
        return list(_coderabbit(path, text))
    if name == ".pr_agent.toml":
        return list(_pr_agent(path, text))
    for_reviewers = basename(name) in ("REVIEW.md", "BUGBOT.md")
    rule = Rule(path, text.strip(), audience="reviewers" if for_reviewers else "everyone")
    if not name.startswith((".github/instructions/", ".claude/rules/", ".cursor/rules/")):
        return [_scoped(rule, folder)]
    header, body = _header_and_body(rule.text)
    return list(_by_header(replace(rule, text=body), name, folder, header))


def _by_header(rule: Rule, name: str, folder: str, header: dict[str, list[str]]) -> Iterator[Rule]:
    """Copilot and Cursor apply a rule only if its header says where; Claude Code always does."""
    globs = [glob for key in ("applyto", "paths", "globs") for glob in header.get(key, ())]
    excluded = header.get("excludeagent", ())
    for_reviewers = "code-review" not in excluded
    for_others = {"coding-agent", "cloud-agent"}.isdisjoint(excluded)
    if not (for_reviewers or for_others):
        return
    if for_reviewers != for_others:
        rule = replace(rule, audience="reviewers" if for_reviewers else "others")
    always = any(map(as_flag, header.get("alwaysapply", ()))) or globs in (["*"], ["**"], ["**/*"])
    if always or (not globs and name.startswith(".claude/")):
        yield _scoped(rule, folder)
    elif globs:
        yield _scoped(rule, folder, globs)


def _header_and_body(text: str) -> tuple[dict[str, list[str]], str]:
    """Reads each value as a list, without a YAML parser: Cursor's `globs: *.ts` is invalid YAML."""
    if (found := _HEADER.match(text)) is None:
        return {}, text
    header = {}
    for key, value in _HEADER_ENTRY.findall(found[1]):
        value = re.sub(r"(?m)(^|\s)#.*|^[ \t]*- |^ *[|>][-+]?$|[\"']", "", value).strip()
        is_list = value.startswith("[") and value.endswith("]")
        header[key.lower()] = split_list(value[1:-1] if is_list else value)
    return header, text[found.end() :].strip()


def _scoped(rule: Rule, folder: str, globs: Sequence[str] = ()) -> Rule:
    if not (folder or globs):
        return rule
    prefix = f"{folder}/" if folder else ""
    matches = _any_glob(globs) if globs else None

    def covers(path: str) -> bool:
        # In a nested rule, people write globs from its folder as well as from the root.
        return path.startswith(prefix) and (
            matches is None or matches(path.removeprefix(prefix)) or matches(path)
        )

    return replace(rule, covers=covers, scope=" in ".join(filter(None, [", ".join(globs), prefix])))


def _coderabbit(path: str, text: str) -> Iterator[RuleEntry]:
    try:
        settings = {each.key: each.value for each in YamlReader(path).settings(text, 1)}
    except InvalidYamlError as error:
        raise UnreadableError(error.line, f"The file is not valid YAML: {error}.") from error
    for entry in _list_at(settings, "reviews", "path_instructions"):
        for glob in _strings_at(entry, "path"):
            instructions = "\n".join(_strings_at(entry, "instructions")).strip()
            yield Rule(path, instructions, _minimatch([glob]), glob, "reviewers")
    # Filters without `!` are not applied, since a single one would hide every other file.
    filters = _strings_at(settings, "reviews", "path_filters")
    if excluded := [glob[1:] for glob in filters if glob.startswith("!")]:
        yield IgnoreList(path, _minimatch(excluded))


def _pr_agent(path: str, text: str) -> Iterator[RuleEntry]:
    settings = load_toml(text)
    for instructions in _strings_at(settings, "pr_reviewer", "extra_instructions"):
        yield Rule(path, instructions.strip(), audience="reviewers")
    globs = _strings_at(settings, "ignore", "glob")
    globs += [glob.removeprefix("**/") for glob in globs if glob.startswith("**/")]
    expressions = [*map(fnmatch.translate, globs)]
    expressions += map(safe_regex, _strings_at(settings, "ignore", "regex"))
    if patterns := [re.compile(each) for each in _limited(expressions)]:
        yield IgnoreList(path, lambda file: any(pattern.match(file) for pattern in patterns))


def _gitattributes(folder: str, text: str) -> Iterator[LinguistMark]:
    lines = [line.split() for line in text.split("\n") if "linguist-" in line]
    for glob, *attributes in _limited(lines):
        for found in filter(None, map(_LINGUIST.fullmatch, attributes)):
            if not glob.startswith("#"):
                is_set = not found[1] and found[3] != "false"
                attribute: Any = found[2]
                yield LinguistMark(attribute, is_set, _attribute_pattern(folder, glob))


def _attribute_pattern(folder: str, glob: str) -> PathTest:
    """Unlike in `.gitignore`, a pattern that matches a folder does not match what is in it."""
    from repocrew.text.globs import matches_branch

    prefix = f"{folder}/" if folder else ""

    def covers(path: str) -> bool:
        name = path.removeprefix(prefix) if "/" in glob else basename(path)
        return path.startswith(prefix) and matches_branch([glob.lstrip("/")], name)

    covers(prefix)  # A pattern that cannot be used fails now, and not in a review.
    return covers


def _minimatch(globs: Sequence[str]) -> PathTest:
    """CodeRabbit's patterns start at the root, and letter case does not matter."""
    matches = _any_glob(["/" + glob.lower().removeprefix("./").lstrip("/") for glob in globs])
    return lambda path: matches(path.lower())


def _any_glob(globs: Sequence[str]) -> PathTest:
    # Imported late: most repositories have no patterns, and `repocrew check` should start quickly.
    from repocrew.text.globs import PathFilter

    return PathFilter(_limited(list(globs))).matches


def _limited(patterns: list[Any]) -> list[Any]:
    if len(patterns) > MAX_PATTERNS:
        raise ValueError(f"it may have {MAX_PATTERNS} patterns at most")
    return patterns


def _list_at(value: Any, *keys: str) -> list[Any]:
    """The list under these keys. Another tool's file may hold anything there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return _limited(value) if isinstance(value, list) else [value]


def _strings_at(value: Any, *keys: str) -> list[str]:
    return [each for each in _list_at(value, *keys) if isinstance(each, str)]
