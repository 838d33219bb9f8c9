from types import SimpleNamespace

from repocrew.sessions.prompts.handover import handover
from repocrew.sessions.transcripts.steps import Stop
from repocrew.store import transcripts


async def test_what_a_review_pass_answered_is_not_the_sessions_answer(core):
    session_id = await core.start()
    step = Stop(conclusion="success", reason="", answer="Of one pass.", conversation="pass 1")
    await core.db.write(transcripts.append, session_id, 0, step.model_dump(mode="json"))
    await core.db.write(core.lifecycle.cancel, session_id, "Enough.")
    ctx = SimpleNamespace(services=core, workspace=SimpleNamespace(base=None))

    told = await handover(ctx, [await core.get(session_id)], [])

    assert "Ended: Enough." in told
    assert "Of one pass." not in told
