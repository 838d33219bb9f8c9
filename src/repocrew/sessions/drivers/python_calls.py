"""A Python agent's calls. Each is made once, and a replay gets the stored result."""

import json
from typing import Any, cast

from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.extensions.python.protocol import ChatRequest, ForgeRequest, ToolRequest
from repocrew.llm.answer import Call
from repocrew.llm.messages import ChatMessage, FunctionDeclaration
from repocrew.sessions import budget
from repocrew.sessions.gate import Gate
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.text.digest import digest
from repocrew.tools.tool import Json

MAX_CALLS = 1_000

_KEEP_TO_ONE_PATH = (
    "After a pause or a restart the code runs again from the top, and must make the same calls. "
    "Keep time, chance and the network out of them."
)


class PythonCalls:
    """A call's id holds its position in the run, and a digest of what it asks."""

    def __init__(
        self, ctx: SessionContext, transcript: Transcript, gate: Gate, model: ModelCaller
    ) -> None:
        self._ctx = ctx
        self._transcript = transcript
        self._gate = gate
        self._model = model
        self._prefix = f"python-{ctx.progress.instruction}-"
        stored = (*transcript.own_calls, *transcript.side_calls)
        # The ids of the calls that earlier rounds made, by position.
        self._earlier = {
            int(each.split("-")[2]): each for each in stored if each.startswith(self._prefix)
        }
        self._position = 1
        self._turns = 0

    async def serve(self, request: ForgeRequest) -> Json:
        """Returns the reply for the agent's code. After an error, it is safe to call again."""
        if self._position > MAX_CALLS:
            raise Stopped("budget_exceeded", f"The budget of {MAX_CALLS:,} calls is spent.")
        call_id = f"{self._prefix}{self._position}-{request_digest(request)}"
        if self._earlier.get(self._position, call_id) != call_id:
            raise self._diverged(request.name if isinstance(request, ToolRequest) else "the model")
        if isinstance(request, ToolRequest):
            reply = await self._use_tool(call_id, request)
        else:
            reply = await self._ask_model(call_id, request)
        self._position += 1
        return reply

    def check_all_replayed(self) -> None:
        if any(position >= self._position for position in self._earlier):
            raise self._diverged(None)

    def _diverged(self, callee: str | None) -> Stopped:
        call = self._transcript.own_calls.get(self._earlier.get(self._position, ""))
        before = call.name if call else "the model"
        if callee is None:
            now = "the code returns without it"
        else:
            now = "it has other arguments" if callee == before else f"it is to {callee}"
        change = f"call {self._position} was to {before}, and now {now}"
        return Stopped("failure", f"The replay took another path: {change}. {_KEEP_TO_ONE_PATH}")

    async def _use_tool(self, call_id: str, request: ToolRequest) -> Json:
        call = Call(id=call_id, name=request.name, arguments=request.arguments)
        result = await self._gate.run_own_call(call)
        if result.outcome == "done":
            return _reply("done", result.text)
        return _reply(result.outcome, f"{call.name}: {result.text.removeprefix('Error: ')}")

    async def _ask_model(self, key: str, request: ChatRequest) -> Json:
        offered, progress = self._gate.tools, self._ctx.progress
        tools = [offered[name].declaration for name in request.tools if name in offered]
        for each in request.functions:
            function = cast(FunctionDeclaration, each.model_dump())
            tools.append({"type": "function", "function": function})
        budget.check_turns(self._ctx, self._turns)
        # Many endpoints call no tool while they are held to a schema.
        schema = None if tools else request.output_schema
        answer = await self._model.side_call(key, self._messages(request), tools, schema)
        self._turns += 1
        if answer.cut_short:
            progress.note("The model endpoint cut an answer short.")
            progress.incomplete = True
        reply = answer.model_dump(include={"text", "calls"}) | {"message": answer.to_message()}
        return _reply("done", reply | {"problem": answer.problem})

    def _messages(self, request: ChatRequest) -> list[ChatMessage]:
        """Some chat templates take only one system message, and only at the start."""
        assert self._transcript.prompt
        system = [self._transcript.prompt.system]
        system += [each.content or "" for each in request.messages if each.role == "system"]
        if request.output_schema is not None:
            schema = json.dumps(request.output_schema, ensure_ascii=False)
            system.append(f"Give as your final answer only JSON that fits this schema:\n{schema}")
        rest = [m.model_dump(exclude_unset=True) for m in request.messages if m.role != "system"]
        return [{"role": "system", "content": "\n\n".join(system)}, *cast(list[ChatMessage], rest)]


def request_digest(request: ForgeRequest) -> str:
    """Stored calls hold this, so a new field of a request must leave it unchanged."""
    return digest(request.model_dump(exclude={"line"}))


def _reply(outcome: str, value: Any) -> Json:
    return {"outcome": outcome, "value": value}
