"""A hook's `if`: one of Claude Code's permission rules, such as `Bash(git *)` or `Edit(*.ts)`.

A guard that is skipped lets a call through, so in any doubt the hook runs.
"""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from repocrew.agents import toolset
from repocrew.sandbox import WORK
from repocrew.text.globs import PathFilter
from repocrew.tools.tool import Json

_RULE = re.compile(r"\s*([\w.*-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_SECOND_RULE = re.compile(r"\)[\s|&,]*+\w")
_SEPARATOR = re.compile(r"[;&|\n(){}`]")
_ASSIGNMENT = re.compile(r"\w+\+?=|\d*[<>]")
# The command that matters comes somewhere after one of these words.
_WRAPPER = re.compile(
    r"!|if|then|elif|else|while|until|do|time|timeout|nice|nohup|stdbuf|command|builtin|exec|eval"
    r"|env|sudo|xargs|find|sh|bash"
)


def applies(condition: str, tool: str, tool_input: Json) -> bool:
    if not (rule := _RULE.fullmatch(condition)) or _SECOND_RULE.search(condition):
        return True
    name, pattern = rule[1], rule[2]
    if not _names_tool(name, tool):
        return False
    if pattern in (None, "", "*"):
        return True
    if tool == "run_command":
        return _matches_command(pattern, str(tool_input.get("command")))
    if "file_path" in tool_input and not toolset.is_mcp(tool):
        return _matches_path(pattern, tool_input["file_path"])
    if tool == "fetch_url" and pattern.startswith("domain:"):
        return _matches_host(pattern.removeprefix("domain:"), str(tool_input.get("url")))
    return True


def _names_tool(name: str, tool: str) -> bool:
    # In Claude Code a rule for `Edit` covers every tool that changes a file.
    names = toolset.matcher_names(tool) + (["Edit"] if tool in toolset.EDITING else [])
    if any(fnmatchcase(each.lower(), name.lower()) for each in names):
        return True
    return toolset.is_mcp(tool) and toolset.covers([name], tool)


def _matches_command(pattern: str, command: str) -> bool:
    pattern = " ".join(re.sub(r":\*$", " *", pattern).split())
    has_arguments = " " in pattern.removesuffix(" *")
    # A variable or a substitution could expand to the arguments that the pattern names.
    if has_arguments and re.search(r"[$`]", command):
        return True
    glob = re.sub(r"[\[?]", r"[\g<0>]", pattern)
    return any(
        each.startswith("$") or fnmatchcase(each, glob) or fnmatchcase(f"{each} ", glob)
        for each in (command, *_subcommands(command))
        if each != "$"
    )


def _subcommands(command: str) -> Iterator[str]:
    unquoted = re.sub(r"""\\\n|["'\\]""", "", command)
    for part in _SEPARATOR.split(unquoted):
        words = part.split()
        is_wrapped = bool(words and (_WRAPPER.fullmatch(words[0]) or _ASSIGNMENT.match(words[0])))
        for start in range(min(len(words), 50 if is_wrapped else 1)):
            yield " ".join(words[start:])
            yield " ".join([posixpath.basename(words[start]), *words[start + 1 :]])


def _matches_path(pattern: str, file_path: str) -> bool:
    # The first folder is the project's, under either of its mounts.
    path = file_path.lstrip("/").partition("/")[2]
    pattern = pattern.removeprefix(f"/{WORK}")
    if pattern.startswith("//"):
        pattern = pattern[1:]
    try:
        return PathFilter([pattern.removeprefix("./")]).matches(path)
    except ValueError:
        return True


def _matches_host(pattern: str, url: str) -> bool:
    try:
        host = urlsplit(url.strip()).hostname or ""
    except ValueError:
        return True
    return fnmatchcase(host.rstrip("."), pattern.lower())
