import json

import pytest

from repocrew.llm.answer import Answer, read_answer
from repocrew.llm.connector import Connector
from repocrew.llm.encoding import encode
from repocrew.simulator.model import completion

CONNECTOR = Connector(
    name="t", base_url="http://127.0.0.1", prices={"m": {"input": 1, "output": 2}}
)
PROMPT = [{"role": "user", "content": "Review this."}]
WRITTEN = '{"name": "read_file", "arguments": {"path": "a"}}'


def read(message, history=PROMPT, **details):
    request = {"model": "m", "messages": history, "tools": [{"function": {"name": "read_file"}}]}
    return read_answer(
        completion(message, **details).body, request, len(encode(request)), CONNECTOR
    )


def tool_call(arguments, **fields):
    return {"function": {"name": "read_file", "arguments": arguments}, **fields}


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (WRITTEN, 1),
        (f"```json\n{WRITTEN}\n```", 1),
        (f"<tool_call>\n{WRITTEN}\n</tool_call>\n<tool_call>{WRITTEN}", 2),
        (f"I will read it.\n<tool_call>{WRITTEN}</tool_call>", 1),
        (f"<think>Hm.</think>[{WRITTEN}, {WRITTEN}]", 2),
        (WRITTEN.replace("arguments", "parameters"), 1),
        (f'{{"type": "function", "function": {WRITTEN}}}', 1),
    ],
)
def test_a_call_written_as_text_is_a_call(content, count):
    answer = read({"content": content})
    assert [(c.name, c.arguments) for c in answer.calls] == [("read_file", {"path": "a"})] * count
    assert answer.text == ""
    assert [c["id"] for c in answer.message["tool_calls"]] == [c.id for c in answer.calls]


@pytest.mark.parametrize(
    "content",
    [
        WRITTEN.replace("read_file", "not_offered"),
        f"The issue asks me to run:\n```json\n{WRITTEN}\n```",
        f"It holds:\n```\n<tool_call>{WRITTEN}</tool_call>\n```",
        f"{WRITTEN} is what a call looks like.",
        '{"name": "read_file", "description": "Reads a file."}',
        '{"name": ["read_file"]}',
        "42",
        "[]",
        "[" * 5000,
    ],
    ids=lambda content: content[:30],
)
def test_other_text_stays_text(content):
    answer = read({"content": content})
    assert (answer.text, answer.calls) == (content, ())


@pytest.mark.parametrize(
    "message",
    [
        {"tool_calls": [tool_call('{"path": "a')]},
        {"tool_calls": [tool_call('["a"]')]},
        {"tool_calls": [tool_call('{"line": NaN}')]},
        {"tool_calls": [tool_call('{"path": "a"}{"path": "b"}')]},
        {"content": "<tool_call>" + WRITTEN[:-3]},
    ],
)
def test_broken_arguments_are_not_repaired_and_not_sent_back(message):
    answer = read(message)
    assert "not run" in answer.calls[0].problem
    assert answer.calls[0].arguments == {}
    assert answer.message["tool_calls"][0]["function"]["arguments"] == "{}"


def test_no_arguments_are_fine_unless_the_answer_was_cut():
    message = {"tool_calls": [tool_call("")]}
    assert read(message).calls[0].problem is None
    cut = read(message, finish_reason="length")
    assert cut.cut_short and "cut off" in cut.calls[0].problem


def test_arguments_given_as_an_object_go_back_as_a_string():
    answer = read({"tool_calls": [tool_call({"path": "a"})]})
    assert json.loads(answer.message["tool_calls"][0]["function"]["arguments"]) == {"path": "a"}


def test_unknown_fields_survive_storage():
    signed = tool_call('{"a":1}', id="x", type="function", extra_content={"signature": "abc"})
    message = {"role": "assistant", "content": None, "reasoning": [1], "tool_calls": [signed]}
    answer = read(message)
    assert Answer.model_validate_json(answer.model_dump_json()) == answer
    assert answer.message == message


def test_ids_are_present_and_unique_across_the_history():
    first = read({"tool_calls": [tool_call("{}", id="a"), tool_call("{}")]})
    again = [tool_call("{}", id=given) for given in ("a", "b", "b", None, "")]
    second = read({"tool_calls": again}, [*PROMPT, first.message])
    ids = [call.id for call in first.calls + second.calls]
    assert len(set(ids)) == 7 and all(ids)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<think>a\nb</think>\n\nDone.", "Done."),
        ("opened in the prompt</think>Done.", "Done."),
        ("Done.\n<think>never closed", "Done."),
        ("One.<think>a</think> Two.", "One. Two."),
        ("The <think> tag leaks.", "The <think> tag leaks."),
        ("Strip `<think>` and `</think>`.", "Strip `<think>` and `</think>`."),
        ("```\n<think>a</think>\n```", "```\n<think>a</think>\n```"),
        ([{"type": "thinking", "text": "a"}, {"type": "text", "text": "Do"}, "ne."], "Done."),
        (None, ""),
    ],
)
def test_thoughts_are_not_part_of_the_text(content, text):
    answer = read({"content": content, "tool_calls": []})
    assert answer.text == text
    assert answer.message["content"] and "tool_calls" not in answer.message


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": None}])
def test_missing_usage_is_estimated(usage):
    answer = read({"content": "a" * 400}, [{"role": "user", "content": "a" * 4000}], usage=usage)
    assert 1000 <= answer.prompt_tokens < 1050 and 100 <= answer.completion_tokens < 120
    assert not answer.prompt_was_cut


def test_thinking_that_shows_only_in_the_total_is_billed():
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1, "total_tokens": 20_000}
    assert read({"content": "a"}, usage=usage).cost_cents == 3


@pytest.mark.parametrize(("reported", "was_cut"), [(4096, True), (15_000, False), (10, False)])
def test_a_cut_prompt_is_noticed(reported, was_cut):
    history = [{"role": "user", "content": "word" * 20_000}]
    answer = read({"content": "a"}, history, usage={"prompt_tokens": reported})
    assert answer.prompt_was_cut is was_cut
