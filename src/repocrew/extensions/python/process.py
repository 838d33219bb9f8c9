"""Runs the default branch's factory.py in the sandbox, and talks to it."""

import asyncio
import json
import logging
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from repocrew.agents.files.layout import FACTORY
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.extensions.python.packages import installed_packages
from repocrew.extensions.python.protocol import LOCATED, PROCESS_MESSAGE, ProcessMessage
from repocrew.sandbox import WORK, Folder, Process

# Importing the runner also leaves its bytecode, which the sandbox cannot write.
from repocrew.sdk import _runner
from repocrew.sdk._channel import MAX_REQUEST_BYTES
from repocrew.text.outgoing import clip_middle
from repocrew.text.plural import plural
from repocrew.workspace.checkout import check_out_commit

log = logging.getLogger(__name__)

_LIBRARY = "/run/repocrew/library"
_PACKAGES = "/run/repocrew/packages"
_MAIN = f"import sys; from {_runner.__name__} import main; main(*sys.argv[1:])"
# -I is not used because it ignores the hash seed, which keeps the order of sets in a replay.
_PYTHON = ("python", "-S", "-s", "-P", "-B", "-u", "-c", _MAIN)
_ENVIRONMENT = {"PYTHONPATH": _LIBRARY, "PYTHONHASHSEED": "0"}
_LOCATING_SECONDS = 3


class AgentProcess:
    def __init__(self, process: Process, timeout_minutes: float) -> None:
        self._process = process
        self._timeout_minutes = timeout_minutes
        self._is_computing = False
        # The line of factory.py that the process last reported.
        self.line: int | None = None

    def send(self, message: object) -> None:
        # If the process has ended, the next read reports why.
        if not self._process.stdin.is_closing():
            self._process.stdin.write(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> ProcessMessage:
        """Raises `Stopped` if the process ends, sends a malformed message, or takes too long."""
        minutes, self._is_computing = self._timeout_minutes, True
        try:
            async with asyncio.timeout(60 * minutes or None):
                # Without draining, a process that never reads would pile up our replies in memory.
                with suppress(ConnectionError):
                    await self._process.stdin.drain()
                message = await self._read()
        except TimeoutError:
            await self.locate()
            reason = f"The code ran for {plural(minutes, 'minute')} without a call to the forge."
            raise Stopped("timed_out", reason) from None
        self._is_computing = False
        return message

    async def locate(self) -> None:
        """Brings `line` up to date. Code that is stuck inside one C call cannot answer."""
        if self._is_computing:
            self.send("where")
            with suppress(TimeoutError, Stopped):
                await asyncio.wait_for(self._read(), _LOCATING_SECONDS)

    async def _read(self) -> ProcessMessage:
        try:
            data = await self._process.stdout.readline()
        except ValueError:
            raise Stopped("failure", f"A call may hold {MAX_REQUEST_BYTES:,} bytes.") from None
        if not data.endswith(b"\n"):
            raise Stopped("failure", await self._exit_reason())
        try:
            message = PROCESS_MESSAGE.validate_json(data)
        except ValidationError as error:
            with suppress(ValidationError):
                self.line = LOCATED.validate_json(data).line
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"][1:])) or "The message"
            raise Stopped("failure", f"The call is malformed. {where}: {fault['msg']}.") from None
        self.line = message.line
        return message

    async def _exit_reason(self) -> str:
        outcome = await self._process.wait()
        cause = outcome.stopped or f"its exit code is {outcome.exit_code}"
        return f"The process ended early: {cause}. {outcome.output[-500:]}".strip()


@asynccontextmanager
async def agent_process(ctx: SessionContext) -> AsyncIterator[AgentProcess]:
    """Starts the process, and kills it when the block is left."""
    sandbox = ctx.services.sandbox
    tree = await check_out_commit(sandbox, ctx.workspace.objects, ctx.session.origin.commit)
    mounts: dict[str, Folder | Path] = {
        WORK: tree,
        f"{_LIBRARY}/repocrew/sdk": Path(_runner.__file__).parent,
    }
    argv = [*_PYTHON, WORK, FACTORY]
    if packages := await installed_packages(ctx):
        mounts[_PACKAGES] = packages
        argv.append(_PACKAGES)
    # The session's time limit applies instead, since the process mostly waits for tool calls.
    async with sandbox.start(
        argv,
        max_line=MAX_REQUEST_BYTES,
        mounts=mounts,
        env=_ENVIRONMENT,
        egress=ctx.egress,
        timeout=math.inf,
    ) as process:
        try:
            yield AgentProcess(process, ctx.policy.command_timeout_minutes)
        finally:
            process.kill()
            if printed := (await process.wait()).output.strip():
                # The output is quoted, so that it cannot pass for one of our log records.
                log.info("factory.py printed: %r", ctx.services.redact(clip_middle(printed, 4_000)))
