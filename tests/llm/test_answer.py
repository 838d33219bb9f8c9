import json
import re
from unittest.mock import Mock

import pytest

from repocrew.llm import written_calls
from repocrew.llm.answer import Answer, read_answer
from repocrew.llm.completion import CompletionRequest
from repocrew.llm.encoding import encode
from repocrew.llm.protocols import chat
from repocrew.simulator.model import completion

PROPERTIES = {"path": {"type": "string"}, "line": {"type": "integer"}, "all": {"type": "boolean"}}
TOOLS = [{"function": {"name": "read_file", "parameters": {"properties": PROPERTIES}}}]
PROMPT = [{"role": "user", "content": "Review this."}]
WRITTEN = '{"name": "read_file", "arguments": {"path": "a"}}'

ABOUT_TAGS = [
    "Bug: the parser splits on </think> and loses the text.",
    "Line 3 never strips </think>\n\nFix it.",
    'It compares with "</think>".',
    "One bug.\n</think> is matched greedily.",
    "It wraps text in <think> and </think> tags.",
]
QWEN = "<tool_call><function=read_file><parameter=path>a</parameter></function></tool_call>"
DSML = (
    '<|DSML|tool_calls>\n<|DSML|invoke name="read_file">\n<|DSML|parameter name="path" '
    'string="true">a</|DSML|parameter>\n</|DSML|invoke>\n</|DSML|tool_calls>'
)
KIMI = (
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0"
    '<|tool_call_argument_begin|>{"path": "a"}<|tool_call_end|><|tool_calls_section_end|>'
)


def deepseek(call):
    text = f"<|tool_calls_begin|><|tool_call_begin|>{call}<|tool_call_end|><|tool_calls_end|>"
    return re.sub(r"<\|(\w+)\|>", lambda m: f"<\uff5c{m[1]}\uff5c>".replace("_", "\u2581"), text)


def read(message, history=PROMPT, **details):
    request = CompletionRequest("m", history, TOOLS)
    received = chat.read(completion(message, **details).body, "m")
    return read_answer(received, request, len(encode(history)))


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
        (QWEN, 1),
        (f"I will read it.\n\n{QWEN}\n{QWEN}", 2),
        ("<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>", 1),
        (
            "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
            1,
        ),
        (deepseek('function<|tool_sep|>read_file\n```json\n{"path": "a"}\n```'), 1),
        ("I will read it." + deepseek('read_file<|tool_sep|>{"path": "a"}'), 1),
        (DSML.replace("|", "\uff5c"), 1),
        (DSML.replace("|DSML|", "\uff5c\uff5cDSML\uff5c\uff5c "), 1),
        (KIMI, 1),
        ('[TOOL_CALLS]read_file[ARGS]{"path": "a"}', 1),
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
        f"Qwen writes `{QWEN}` for that.",
        "The parser looks for a <tool_call> tag.",
        'read_file {"path": "a"}',
        "42",
        "[]",
        "[" * 5000,
    ],
    ids=lambda content: content[:30],
)
def test_other_text_stays_text(content):
    answer = read({"content": content})
    assert (answer.text, answer.calls, answer.problem) == (content, (), None)


@pytest.mark.parametrize(
    ("value", "scanner"), [('""', "_MARKUP"), (WRITTEN, "_MARKUP"), ("-1", "_tagged_call")]
)
def test_the_text_is_not_scanned_again_for_each_value(monkeypatch, value, scanner):
    """Each scan can cover the whole text, so one for each value would take quadratic time."""
    spy = Mock(wraps=getattr(written_calls, scanner))
    monkeypatch.setattr(written_calls, scanner, spy)

    read({"content": value * 200})

    assert 0 < len(spy.mock_calls) < 5


def test_tagged_arguments_get_the_types_of_the_schema():
    given = {"path": "12", "line": "12", "all": "True"}
    written = "".join(f"<parameter={name}>{value}</parameter>" for name, value in given.items())
    [call] = read({"content": f"<function=read_file>{written}</function>"}).calls
    assert call.arguments == {"path": "12", "line": 12, "all": True}


@pytest.mark.parametrize(
    ("content", "finish_reason"),
    [
        (QWEN[:50], "stop"),
        (QWEN.replace("read_file", "not_offered"), "stop"),
        (f"{QWEN}\nThat should show it.", "stop"),
        (f"The issue says: {QWEN}", "stop"),
        ("A long introduction. " * 20 + "\n" + QWEN, "stop"),
        (DSML[:60], "length"),
        ("call:default_api.read_file{path: a", "MALFORMED_FUNCTION_CALL"),
        (None, "function_call_filter: MALFORMED_FUNCTION_CALL"),
    ],
)
def test_a_call_that_cannot_be_taken_is_neither_run_nor_an_answer(content, finish_reason):
    answer = read({"content": content}, finish_reason=finish_reason)
    assert (answer.text, answer.calls) == ("", ())
    assert "nothing was run" in answer.problem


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
    assert answer.to_message() == message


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
        ("a\n</think>\n\nDone.", "Done."),
        *((kept, kept) for kept in ABOUT_TAGS),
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
    assert read({"content": "a"}, usage=usage).completion_tokens == 10_000


@pytest.mark.parametrize(("reported", "was_cut"), [(4096, True), (15_000, False), (10, False)])
def test_a_cut_prompt_is_noticed(reported, was_cut):
    history = [{"role": "user", "content": "word" * 20_000}]
    answer = read({"content": "a"}, history, usage={"prompt_tokens": reported})
    assert answer.prompt_was_cut is was_cut


@pytest.mark.parametrize(
    ("text", "reported", "was_cut"),
    [
        ("word " * 4500, 4096, True),
        ("word " * 4500, 4400, False),
        ("x" + " " * 80_000, 2500, False),
    ],
    ids=["at a window's size", "within the estimate's error", "mostly indentation"],
)
def test_a_small_gap_counts_only_at_the_size_of_a_window(text, reported, was_cut):
    answer = read(
        {"content": "a"}, [{"role": "user", "content": text}], usage={"prompt_tokens": reported}
    )
    assert answer.prompt_was_cut is was_cut
