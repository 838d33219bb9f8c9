"""Drives a Python agent: its code decides what comes next, where another agent's model would."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from repocrew.agents.files.layout import FACTORY
from repocrew.agents.files.results import Problem
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension, Stopped
from repocrew.extensions.python.process import AgentProcess, agent_process
from repocrew.extensions.python.protocol import (
    ChatRequest,
    ProcessMessage,
    Raised,
    Returned,
    ToolRequest,
)
from repocrew.llm.errors import ModelError
from repocrew.sandbox import SandboxUnavailable
from repocrew.sessions.drivers.python_calls import PythonCalls
from repocrew.sessions.gate import Gate
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.prompts.python_prompt import opening_message, python_prompt
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Stop
from repocrew.text.incoming import visible_code


class PythonAgent:
    def __init__(
        self,
        ctx: SessionContext,
        journal: Journal,
        gate: Gate,
        model: ModelCaller,
        extensions: Sequence[Extension],
        stack: AsyncExitStack,
    ) -> None:
        """Closing `stack` kills the process."""
        self._ctx = ctx
        self._journal = journal
        self._gate = gate
        self._extensions = extensions
        self._stack = stack
        self._calls = PythonCalls(ctx, journal.transcript, gate, model)
        self._process: AgentProcess | None = None
        self._is_opened = False
        # Kept until it is dealt with, since `advance` is tried again after an outage.
        self._message: ProcessMessage | None = None

    async def advance(self) -> None:
        process = self._process = self._process or await self._start()
        if not self._is_opened:
            await self._open(process)
        try:
            self._message = self._message or await process.receive()
            await self._handle(self._message, process)
        except Stopped as stopped:
            raise Stopped(stopped.conclusion, self._with_location(stopped.reason)) from stopped
        except ModelError as error:
            raise Stopped("failure", self._with_location(str(error))) from error
        self._message = None

    async def interrupted(self, reason: str) -> str:
        """Adds the line that the code had reached."""
        if self._process is None:
            return reason
        await self._process.locate()
        return self._with_location(reason)

    async def _start(self) -> AgentProcess:
        try:
            if reason := self._ctx.commands_off:
                raise SandboxUnavailable(reason)
            return await self._stack.enter_async_context(agent_process(self._ctx))
        except SandboxUnavailable as error:
            reason = f"Python agents run only in the sandbox, which is off: {error}."
            raise Stopped("failure", reason) from error

    async def _open(self, process: AgentProcess) -> None:
        """Builds the prompt while the interpreter starts and imports the file."""
        transcript = self._journal.transcript
        if transcript.prompt is None:
            await self._journal.record(await python_prompt(self._ctx, self._extensions))
        process.send(opening_message(self._ctx, transcript, self._gate.tools))
        self._is_opened = True

    async def _handle(self, message: ProcessMessage, process: AgentProcess) -> None:
        match message:
            case ToolRequest() | ChatRequest():
                process.send(await self._calls.serve(message))
            case Raised():
                raise Stopped("failure", message.error)
            case Returned():
                await self._conclude(message.answer.strip())
        # Neither a replay nor a read from a full buffer would let other sessions run.
        await asyncio.sleep(0)

    async def _conclude(self, answer: str) -> None:
        self._calls.check_all_replayed()
        for extension in self._extensions:
            if objection := await extension.before_stop(answer, 0):
                # Unlike a model, code that has returned cannot be told to continue.
                raise Stopped("failure", objection)
        reason = "The agent finished."
        await self._journal.record(Stop(conclusion="success", reason=reason, answer=answer))

    def _with_location(self, reason: str) -> str:
        """Prefixes the file and line. The agent's `def` stands in when no line is known."""
        agents = self._ctx.crew.files.agents
        own = (each.lines["handle"] for each in agents if each.handle == self._ctx.agent.handle)
        line = (self._process and self._process.line) or next(own, 1)
        return str(Problem(FACTORY, line, visible_code(reason)))
