import copy

from hypothesis import given
from hypothesis import strategies as st

from repocrew.llm.context import compact, estimate_tokens
from repocrew.llm.encoding import Repeated


def transcript(turns, prompt="Fix it."):
    """Each turn is the sizes of its results."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
    for turn, sizes in enumerate(turns):
        ids = [f"{turn}-{index}" for index in range(len(sizes))]
        calls = [
            {"id": i, "function": {"name": "read", "arguments": f'{{"p":"{i}"}}'}} for i in ids
        ]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        for call_id, size in zip(ids, sizes, strict=True):
            messages.append({"role": "tool", "tool_call_id": call_id, "content": "x" * size})
    return messages


def test_what_fits_is_unchanged():
    messages = transcript([[4000]])
    assert compact(messages, estimate_tokens(messages)) == messages


def test_a_repeated_message_counts_as_much_as_any_other():
    messages = transcript([[4000]], prompt='\x1b[0m"escaped"\n' * 500)
    fits = estimate_tokens(messages)

    for window in (fits, fits // 2):
        assert compact(list(map(Repeated, messages)), window) == compact(messages, window)


def test_the_oldest_results_shrink_first():
    messages = transcript([[4000]] * 3)
    compacted = compact(messages, 2500)
    assert "clipped" in compacted[3]["content"]
    assert compacted[:3] + compacted[4:] == messages[:3] + messages[4:]


def test_then_the_oldest_turns_give_way_to_a_note():
    messages = transcript([[4000]] * 30)
    compacted = compact(messages, 2500)
    assert compacted[:2] == messages[:2] and compacted[-2:] == messages[-2:]
    assert 'You called read {"p":"0-0"}' in compacted[2]["content"]


def test_the_first_prompt_loses_its_middle_last():
    compacted = compact(transcript([], prompt="start" + "x" * 40_000 + "end"), 1000)
    assert 950 < estimate_tokens(compacted) <= 1000
    assert compacted[1]["content"].startswith("start") and compacted[1]["content"].endswith("end")


def test_a_later_instruction_is_kept():
    later = {"role": "user", "content": "This is your last turn."}
    messages = [*transcript([[4000]] * 30), later]
    assert compact(messages, 1500)[-3:] == messages[-3:]


def test_other_scripts_count_for_more():
    assert estimate_tokens("日" * 1000) > 2 * estimate_tokens("a" * 1000)


@given(
    st.lists(st.lists(st.integers(0, 9000), min_size=1, max_size=3), max_size=20),
    st.integers(0, 20_000),
    st.integers(300, 8000),
)
def test_it_fits_and_never_splits_a_call_from_its_result(turns, prompt_size, max_tokens):
    messages = transcript(turns, "é" * prompt_size)
    original = copy.deepcopy(messages)
    compacted = compact(messages, max_tokens)
    assert estimate_tokens(compacted) <= max_tokens
    assert messages == original and compacted[0] == messages[0]
    called = [call["id"] for message in compacted for call in message.get("tool_calls", [])]
    assert called == [m["tool_call_id"] for m in compacted if m["role"] == "tool"]
    assert bool(called) == bool(turns)
