"""A session's conversation as the JSON Lines file that Claude Code gives its hooks."""

import json

from repocrew.context.session import SessionContext
from repocrew.sessions.transcripts import storage
from repocrew.sessions.transcripts.steps import Message, Prompt, Result, Step, Turn
from repocrew.tools.tool import Json


async def transcript_for_hooks(ctx: SessionContext) -> bytes:
    steps = await ctx.services.db.read(storage.load_main_conversation, ctx.session.id)
    messages = map(_message, steps)
    lines = (json.dumps({"type": each["role"], "message": each}) for each in messages if each)
    return "".join(f"{line}\n" for line in lines).encode()


def _message(step: Step) -> Json | None:
    match step:
        case Prompt(user=text) | Message(text=text):
            return {"role": "user", "content": text}
        case Turn(answer=answer):
            said = [{"type": "text", "text": answer.text}] if answer.text else []
            uses = [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
                for call in answer.calls
            ]
            return {"role": "assistant", "content": [*said, *uses]}
        case Result():
            result = {"type": "tool_result", "tool_use_id": step.call_id, "content": step.text}
            return {"role": "user", "content": [result | {"is_error": step.outcome != "done"}]}
    return None
