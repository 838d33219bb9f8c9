from repocrew.llm.answer import Answer, Call
from repocrew.sessions.transcripts.message_history import NOT_RUN
from repocrew.sessions.transcripts.steps import STEP, Message, Prompt, Result, Stop, Turn, Window
from repocrew.sessions.transcripts.transcript import Transcript

PROMPT = Prompt(system="Rules.", user="Task.")


def turn(*call_ids):
    calls = tuple(Call(id=each, name="post_comment") for each in call_ids)
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    return Turn(
        answer=Answer(message={"role": "assistant"}, text="", calls=calls, model="m", **usage)
    )


def result(call_id, outcome="done"):
    return Result(call_id=call_id, name="post_comment", text=f"Of {call_id}.", outcome=outcome)


def test_stored_steps_tell_which_call_is_next():
    stored = [step.model_dump(mode="json") for step in (PROMPT, turn("a", "b"), result("a"))]
    transcript = Transcript(map(STEP.validate_python, stored))
    assert transcript.next_call.id == "b"

    transcript.add(result("b"))

    assert (transcript.next_call, transcript.length) == (None, 4)


def test_a_call_that_never_got_a_result_keeps_its_id():
    transcript = Transcript([PROMPT, turn("a", "b"), result("a")])

    assert transcript.call_ids == {"a", "b"}


def test_a_notice_joins_the_user_message_before_it():
    transcript = Transcript([PROMPT, Message(text="Last turn.", reason="last_turn")])

    transcript.messages()

    assert transcript.messages()[1:] == [{"role": "user", "content": "Task.\n\nLast turn."}]


def test_a_new_instruction_keeps_the_history_and_starts_the_counts_afresh():
    transcript = Transcript(
        [
            PROMPT,
            Window(tokens=900),
            Message(text="Last turn.", reason="last_turn"),
            turn("a", "b"),
            result("a", "rejected"),
            Stop(conclusion="cancelled", reason="Cancelled."),
        ]
    )
    assert (transcript.turns, transcript.rejected) == (1, {"post_comment"})

    transcript.add(Message(text="Go on.", reason="instruction"))

    assert [each["content"] for each in transcript.messages()[3:]] == ["Of a.", NOT_RUN, "Go on."]
    assert (transcript.turns, transcript.rejected, transcript.told) == (0, set(), {})
    assert (transcript.stop, transcript.next_call, transcript.window) == (None, None, 900)
