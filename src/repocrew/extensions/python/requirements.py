"""Reads a requirements file, and refuses whatever would have pip build or fetch source code."""

import asyncio
import posixpath
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement

from repocrew.agents.files.header import UnreadableError, decode
from repocrew.agents.files.results import Problem
from repocrew.extensions.base import Stopped

MAX_FILES = 20
MAX_ENTRIES = 2_000
WHEELS_ONLY = "Python agents install only wheels, since building a package runs its code."

_OPTION = re.compile(r"(--[\w-]++|-\w)[\s=]*+(\S*)")
_INCLUDES = {"-r", "--requirement"}
_CONSTRAINTS = {"-c", "--constraint"}
_PASSED_ON = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index"}
_PASSED_ON |= {"--pre", "--require-hashes"}
_IGNORED = {"--only-binary", "--no-binary", "--prefer-binary", "--trusted-host"}
# The repository itself, whose files can be imported as they are.
_OWN_PROJECT = re.compile(r"(?:(?:-e|--editable)[\s=]*)?\./?(?:\[.*\])?")

Read = Callable[[str], Awaitable[bytes | None]]


@dataclass
class PipInput:
    """Lines for pip."""

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    # The requirements hold every dependency already.
    locked: bool = False


def _refusal(path: str, line: int, message: str) -> Stopped:
    return Stopped("failure", str(Problem(path, line, message)))


def decode_file(path: str, data: bytes) -> str:
    try:
        return decode(data)
    except UnreadableError as error:
        raise _refusal(path, error.line, str(error)) from error


async def from_requirements(path: str, data: bytes, read: Read) -> PipInput:
    """Follows `-r` and `-c`, so that the result changes whenever an included file does."""
    pip_input = PipInput()
    seen, pending = {path}, [(path, data, pip_input.requirements)]
    while pending:
        path, data, target = pending.pop(0)
        for number, option, value in await asyncio.to_thread(_entries, path, data):
            included = posixpath.normpath(posixpath.join(posixpath.dirname(path), value))
            if not option:
                target.append(value)
            elif option in _PASSED_ON:
                pip_input.options.append(f"{option} {value}".strip())
            elif included not in seen:
                seen.add(included)
                if len(seen) > MAX_FILES:
                    raise _refusal(path, number, f"At most {MAX_FILES} files can be included.")
                if (content := await read(included)) is None:
                    raise _refusal(path, number, f"{value} is no file of this repository.")
                into = pip_input.constraints if option in _CONSTRAINTS else target
                pending.append((included, content, into))
    return pip_input


def _entries(path: str, data: bytes) -> list[tuple[int, str, str]]:
    """Each line's number, option and value. A requirement has no option."""
    entries = []
    for count, (number, line) in enumerate(_logical_lines(decode_file(path, data))):
        if count == MAX_ENTRIES:
            raise _refusal(path, number, f"A file may hold {MAX_ENTRIES:,} entries.")
        option, value = found.groups() if (found := _OPTION.fullmatch(line)) else ("", line)
        if option in _INCLUDES | _CONSTRAINTS | _PASSED_ON or _may_be_a_wheel(line):
            entries.append((number, option, value))
        elif option not in _IGNORED and not _OWN_PROJECT.fullmatch(line):
            problem = f"`{line[:200]}` names neither a package of an index nor a wheel's URL."
            raise _refusal(path, number, f"{problem} {WHEELS_ONLY}")
    return entries


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.split(r"(?:^|\s)#", line, maxsplit=1)[0]
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(parts).strip():
                yield number - len(parts) + 1, joined
            parts.clear()


def _may_be_a_wheel(line: str) -> bool:
    wanted = re.split(r"\s--hash\b", line, maxsplit=1)[0]
    try:
        requirement = Requirement(wanted)
    except (InvalidRequirement, RecursionError):
        return _is_wheel_url(wanted.partition("; ")[0].strip())
    if requirement.url:
        return _is_wheel_url(requirement.url)
    # pip takes such a name for a file.
    return not requirement.name.endswith((".gz", ".tgz", ".tar", ".zip", ".bz2", ".xz", ".whl"))


def _is_wheel_url(url: str) -> bool:
    return bool(re.fullmatch(r"https://[^\s?#]+\.whl(?:[?#]\S*)?", url))
