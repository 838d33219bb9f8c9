"""Runs in the sandbox: imports factory.py, runs one agent, and reports the result."""

import asyncio
import sys
import traceback
from collections.abc import Iterable, Iterator
from importlib.util import module_from_spec, spec_from_file_location
from types import FrameType
from typing import Any

from repocrew.sdk._channel import Channel
from repocrew.sdk._context import Context, Forge

_MAX_ERROR_CHARACTERS = 600


class Run:
    def __init__(self, tree: str, factory: str) -> None:
        self._tree = f"{tree}/"
        self._factory = f"{tree}/{factory}"
        self._coroutine: Any = None
        self._channel = Channel(self._current_line)

    def execute(self) -> None:
        try:
            self._channel.send("returned", None, answer=self._answer())
        except BaseException as error:  # noqa: BLE001 (whatever the code raised is the result)
            self._report(error)

    def _answer(self) -> str:
        spec = spec_from_file_location("factory", self._factory)
        assert spec and spec.loader
        module = sys.modules["factory"] = module_from_spec(spec)
        spec.loader.exec_module(module)
        start = self._channel.receive()
        context = Context(start["messages"], Forge(self._channel, start))
        self._coroutine = getattr(module, start["entry_point"])(context)
        answer = asyncio.run(self._coroutine)
        if not isinstance(answer, str | None):
            raise TypeError(f"An agent returns text or None, not {type(answer).__name__}.")
        return answer or ""

    def _report(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        frames = traceback.walk_tb(error.__traceback__)
        places = [(frame.f_code.co_filename, line) for frame, line in frames]
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
            message = error.msg
        places = [place for place in reversed(places) if place[0].startswith(self._tree)]
        text = ": ".join(filter(None, [type(error).__name__, message[:_MAX_ERROR_CHARACTERS]]))
        if places and places[0][0] != self._factory:
            text += f" (in {places[0][0].removeprefix(self._tree)}:{places[0][1]})"
        self._channel.send("raised", self._first_in_factory(places), error=text)

    def _current_line(self, thread: int) -> int | None:
        running = traceback.walk_stack(sys._current_frames()[thread])
        waiting = [(frame, frame.f_lineno) for frame in _awaiting(self._coroutine)]
        frames = [*running, *reversed(waiting)]
        return self._first_in_factory((frame.f_code.co_filename, line) for frame, line in frames)

    def _first_in_factory(self, places: Iterable[tuple[str, int]]) -> int | None:
        return next((line for path, line in places if path == self._factory), None)


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def main(tree: str, factory: str, packages: str = "") -> None:
    run = Run(tree, factory)
    # Append these, so that a repository's `types.py` cannot shadow the standard library.
    sys.path += [f"{tree}/{factory.rpartition('/')[0]}", tree, f"{tree}/src"]
    if packages:
        import site

        site.addsitedir(packages)
    run.execute()
