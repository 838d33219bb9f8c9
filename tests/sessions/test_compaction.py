from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from repocrew.llm.answer import Answer, Call
from repocrew.llm.tokens import estimate_tokens
from repocrew.sessions.transcripts.steps import STEP, Message, Prompt, Result, Turn
from repocrew.sessions.transcripts.transcript import Transcript


def turn(number, sizes, name="read_file", **fields):
    """An answer with one call for each size, and their results."""
    ids = [f"{number}-{index}" for index in range(len(sizes))]
    calls = tuple(Call(id=each, name=name, arguments={"path": f"{each}.py"}) for each in ids)
    written = [{"id": i, "function": {"name": name, "arguments": f'{{"p":"{i}"}}'}} for i in ids]
    message = {"role": "assistant", "content": None, "tool_calls": written}
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    answer = Answer(message=message, text="", calls=calls, model="m", **usage, **fields)
    results = [
        Result(call_id=i, name=name, text='"x\n' * (n // 5))
        for i, n in zip(ids, sizes, strict=True)
    ]
    return [Turn(answer=answer), *results]


def run(turns, window, prompt="Fix it."):
    """Compacts as a session does. Returns each request's messages, and all steps."""
    steps = [Prompt(system="Be brief.", user=prompt)]
    transcript, requests = Transcript(steps), []
    for added in [[], *turns]:
        steps += added
        for step in added:
            transcript.add(step)
        if transcript.tokens > window and (
            step := transcript.plan_compaction(window, 0, ["by-command.py"])
        ):
            steps.append(step)
            transcript.add(step)
        requests.append(transcript.messages())
    return requests, steps


def test_compaction_is_rare_and_deep_and_the_same_after_a_restart():
    requests, steps = run([turn(n, [4000]) for n in range(60)], 24_000)

    compacted = [now for before, now in pairwise(requests) if now[: len(before)] != before]
    assert len(compacted) == 3
    assert all(9000 < estimate_tokens(each) <= 12_000 for each in compacted)
    stored = [step.model_dump(mode="json") for step in steps]
    assert Transcript(map(STEP.validate_python, stored)).messages() == requests[-1]


def test_the_summary_keeps_instructions_and_edited_files_through_many_compactions():
    instruction = [Message(text="Also update the docs.", reason="instruction")]
    turns = [turn("edit", [10], "edit_file"), instruction, *(turn(n, [4000]) for n in range(60))]

    _, task, summary, *kept = run(turns, 5000)[0][-1]

    assert (task["content"], kept[0]["role"]) == ("Fix it.", "assistant")
    newest_dropped = int(kept[0]["tool_calls"][0]["id"].split("-")[0]) - 1
    for part in (
        "Also update the docs.",
        "edited: by-command.py, edit-0.py",
        f'read_file {{"p":"{newest_dropped}-0"}}',
    ):
        assert part in summary["content"]


def test_the_first_prompt_loses_its_middle_last():
    [[_, task]], _ = run([], 1000, "start" + "x" * 40_000 + "end")
    assert 800 < estimate_tokens(task) <= 1000
    assert task["content"].startswith("start") and task["content"].endswith("end")


def test_a_later_instruction_is_kept():
    last = [*turn("last", [4000]), Message(text="This is your last turn.", reason="last_turn")]
    requests, _ = run([*(turn(n, [4000]) for n in range(30)), last], 1500)
    assert [each["content"] for each in requests[-1][-2:]] == [last[1].text, last[2].text]


def test_reasoning_that_the_endpoint_refused_is_not_sent_again():
    opaque = {"reasoning_content": "Hm."}
    turns = [turn(0, [5], opaque=opaque), turn(1, [5], opaque=opaque, dropped_reasoning=True)]
    messages = run(turns, 10_000)[0][-1]
    assert [each.get("reasoning_content") for each in messages[2::2]] == [None, "Hm."]


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(0, 9000), min_size=1, max_size=3), max_size=12),
    st.integers(0, 20_000),
    st.integers(500, 8000),
)
def test_it_fits_and_never_splits_a_call_from_its_result(sizes, prompt_size, window):
    requests, _ = run([turn(*each) for each in enumerate(sizes)], window, "é" * prompt_size)
    for number, messages in enumerate(requests):
        assert estimate_tokens(messages) <= window * 1.02
        assert messages[0] == {"role": "system", "content": "Be brief."}
        called = [call["id"] for message in messages for call in message.get("tool_calls", [])]
        assert called == [m["tool_call_id"] for m in messages if m["role"] == "tool"]
        assert bool(called) == bool(number)
