"""Asks the parser's process about a file. The process starts when it is first needed."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from repocrew.syntax.languages import grammar_of, strict_parser_of

log = logging.getLogger(__name__)

MAX_SOURCE_BYTES = 1 << 20

_INTERPRETER_SETTINGS = {"LD_LIBRARY_PATH", "PYTHONHOME"}


class Definition(NamedTuple):
    """Lines count from 1, and `end` is included."""

    # Empty for an anonymous function.
    name: str
    kind: Literal["function", "type", "value"]
    start: int
    end: int
    name_line: int


@dataclass(frozen=True)
class Outline:
    # In the order of the file, so an outer definition comes before those inside it.
    definitions: list[Definition]
    # The line of each use of the name that was asked for.
    uses: list[int]

    def around(self, line: int) -> list[Definition]:
        """The definitions that enclose a line, outermost first."""
        return [each for each in self.definitions if each.start <= line <= each.end]


class _ParserProcess:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: tuple[object, ...]) -> Any:
        """None if the process ended instead of answering."""
        if self._process is None or self._process.poll() is not None:
            self._process = _start_worker()
        process = self._process
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=process.stdin, flush=True)
        if not (line := process.stdout.readline()).endswith("\n"):
            process.communicate()
            log.warning("The parser gave up on a file, with exit code %s", process.returncode)
            return None
        return json.loads(line)


def _start_worker() -> subprocess.Popen[str]:
    """The process gets none of the server's secrets, and ends when its input is closed."""
    env = {name: os.environ[name] for name in _INTERPRETER_SETTINGS & os.environ.keys()}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "repocrew.syntax.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=env | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        text=True,
    )


_parser = _ParserProcess()
# One thread talks to the process, so files take turns and no other work waits for them.
_thread = ThreadPoolExecutor(1, "parser")


async def outline_of(path: str, source: str, name: str = "") -> Outline | None:
    """None if the language is unknown, the file is too large, or the parser gives up on it."""
    if (grammar := grammar_of(path)) is None or len(source) > MAX_SOURCE_BYTES:
        return None
    answer = await _ask("outline", [grammar.module, grammar.function], source, name)
    if answer is None:
        return None
    return Outline([Definition(*fields) for fields in answer["definitions"]], answer["uses"])


async def stops_parsing(path: str, before: str, after: str) -> bool:
    """Whether a parser that accepts the file before an edit rejects it afterwards."""
    grammar, strict_parser = grammar_of(path), strict_parser_of(path)
    if not (grammar or strict_parser) or max(len(before), len(after)) > MAX_SOURCE_BYTES:
        return False
    question = ("rejecting_parsers", grammar and [grammar.module, grammar.function], strict_parser)
    if not (rejecting := await _ask(*question, after)):
        return False
    earlier = await _ask(*question, before)
    return earlier is not None and not set(rejecting) <= set(earlier)


async def _ask(*request: object) -> Any:
    return await asyncio.get_running_loop().run_in_executor(_thread, _parser.ask, request)
