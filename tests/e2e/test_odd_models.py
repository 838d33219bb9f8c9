"""Models and endpoints that do not behave as OpenAI's documentation says."""

import json
from collections import Counter

import pytest

from repocrew.simulator.model import Call, call, completion, http_error, say
from repocrew.store import transcripts
from tests.support.api import Api
from tests.support.reviewing import (
    asked,
    check_of,
    finding,
    open_change,
    review,
    reviewed,
    reviewer,
)
from tests.support.site import MODEL_KEY, Held, agent, agent_of, bot_comments, free_port

READ = {"name": "read_file", "arguments": {"path": "README.md"}}


def tool_call(**fields):
    function = {"name": "read_file", "arguments": json.dumps(READ["arguments"])}
    return {"type": "function", "function": function, **fields}


async def only_comment(repo):
    [comment] = await bot_comments(repo, 1)
    return comment


async def test_a_call_written_as_text_counts_if_the_tool_was_offered(site):
    written = json.dumps(READ)
    wrapped = [written, f"```json\n{written}\n```", f"<tool_call>\n{written}\n</tool_call>"]
    site.script(*map(say, wrapped), say('{"name": "close", "arguments": {}}'))
    repo = await asked(site)

    assert ["# A project" in each for each in site.model.requests[-1].results] == [True] * 3
    assert (await repo.get("/issues/1"))["state"] == "open"


async def test_a_call_in_a_models_own_syntax_is_run_and_not_posted(site):
    written = "<function=read_file><parameter=path>README.md</parameter></function>"
    site.script(say(f"<tool_call>{written}</tool_call>"), review(body="Read."))
    repo, _ = await reviewed(site)

    [posted] = await repo.reviews(1)
    assert "# A project" in site.model.requests[1].last_result
    assert ("Read." in posted["body"], "read_file" in posted["body"]) == (True, False)


async def test_a_non_answer_is_sent_back_and_is_never_a_review(site):
    malformed = completion({"content": "call:read_file{"}, finish_reason="MALFORMED_FUNCTION_CALL")
    announces = say("Let me look at the callers first.")
    scripts = {
        "broken": [malformed],
        "idle": [announces],
        "mended": [malformed, announces, review(body="Mended.")],
        "wordy": [say("Line 43 calls the wrong function."), say("See above.")],
    }
    site.script(**scripts)
    repo, head = await reviewed(site, **dict.fromkeys(scripts, reviewer()))

    checks = {each["name"]: each["conclusion"] for each in await repo.check_runs(head)}
    assert checks == {
        "broken": "failure",
        "idle": "failure",
        "mended": "success",
        "wordy": "success",
    }
    posted = sorted(each["body"] for each in await repo.reviews(1))
    assert (len(posted), "Mended." in posted[0], "Line 43" in posted[1]) == (2, True, True)
    asked_for = Counter(map(agent_of, site.model.requests))
    assert asked_for == {"broken": 3, "idle": 2, "mended": 3, "wordy": 2}


async def test_arguments_that_end_mid_string_are_not_run(site):
    site.script(Call("post_comment", '{"body": "Half a sent'), say("A whole one."))
    repo = await asked(site)

    assert "not valid JSON" in site.model.requests[1].last_result
    assert "A whole one." in await only_comment(repo)


async def test_a_write_sent_with_reads_is_refused_and_there_is_one_review(site):
    site.script(
        [call("get_diff"), review(body="Invented.")],
        [review(finding(43, "Real."), body="First."), review(body="Second.")],
    )
    repo, head = await reviewed(site)

    [posted] = await repo.reviews(1)
    assert "First." in posted["body"]
    assert "Not run" in site.model.requests[1].last_result
    assert len(site.model.requests) == 2
    assert "a second review" in (await check_of(repo, head))[1]


async def test_refused_parameters_are_dropped_and_that_is_remembered(site):
    def picky(request):
        for name in {"temperature", "reasoning_effort", "max_tokens"} & request.body.keys():
            return http_error(400, f"Unsupported parameter: '{name}'.", param=name)
        return say("Answered.")

    site.script(picky)
    header = {"model": "picky", "temperature": 0.2, "reasoning_effort": "low", "max_tokens": 90000}
    repo = await asked(site, header)
    await repo.comment(1, "@helper again")
    await site.idle()

    assert [len(request.body) for request in site.model.requests] == [7, 6, 5, 5]
    assert ["Answered." in each for each in await bot_comments(repo, 1)] == [True, True]


@pytest.mark.slow
async def test_an_unknown_field_is_sent_back_also_after_a_restart(own_site):
    site = await own_site()
    signed = tool_call(id="one", extra_content={"google": {"thought_signature": "c2ln"}})
    site.script(completion({"tool_calls": [signed], "sealed": [1]}), held := Held(say("Read.")))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("A question", "@helper why?")
    await held.reached()

    await site.server.restart()
    held.release()
    await site.idle()

    _, before, after = site.model.requests
    assert before.messages == after.messages
    assert (after.messages[2]["tool_calls"], after.messages[2]["sealed"]) == ([signed], [1])
    assert "Read." in await only_comment(repo)


async def test_thoughts_empty_answers_and_bad_ids_are_handled(site):
    site.script(
        completion({"tool_calls": [tool_call(), tool_call(id="same"), tool_call(id="same")]}),
        completion({"tool_calls": [tool_call(id="same")]}),
        completion({"content": None}),
        completion({"content": "<think>Private musing.</think>The answer."}),
    )
    repo = await asked(site)

    comment = await only_comment(repo)
    assert ("The answer." in comment, "musing" in comment) == (True, False)
    assert ["# A project" in each for each in site.model.requests[-1].results] == [True] * 4


async def test_budgets_bite_without_usage(site):
    site.script(completion({"tool_calls": [tool_call()]}))
    repo = await asked(site, {"max_tokens": 4000})

    assert 1 < len(site.model.requests) < 6
    assert "4,000 tokens" in await only_comment(repo)


async def test_an_answer_to_a_prompt_that_the_endpoint_cut_is_not_posted(site):
    usage = {"prompt_tokens": 4096, "completion_tokens": 5}
    site.script(completion({"content": "Fine."}, usage=usage))
    repo, head = await reviewed(site, {"long.py": f"x = '{'y' * 70}'\n" * 1000})

    conclusion, text = await check_of(repo, head)
    assert (conclusion, "endpoint cut the prompt" in text) == ("failure", True)
    assert await repo.reviews(1) == []


async def test_a_call_without_an_id_still_runs_after_earlier_turns_were_dropped(site):
    turns = iter(range(12))

    def forgetful(request):
        if request.size > 40_000:
            return http_error(400, "This model's maximum context length is 10000 tokens.")
        if next(turns, None) is None:
            return say("Read.")
        return completion({"content": "Let me see. " * 400, "tool_calls": [tool_call()]})

    site.script(forgetful)
    repo = await asked(site)

    [session] = await site.sessions(repo)
    steps = [each.content for each in await site.db.read(transcripts.steps_of, session.id)]
    assert "Earlier turns were removed" in site.model.requests[-1].text
    assert sum("# A project" in step.get("text", "") for step in steps) == 12


async def test_a_refusal_for_length_compacts_the_transcript(site):
    answered = 0

    def small_window(request):
        nonlocal answered
        if request.size > 40_000:
            return http_error(400, "This model's maximum context length is 10000 tokens.")
        answered += 1
        return call("read_file", path="long.txt") if answered <= 5 else say("Read five times.")

    site.script(small_window)
    repo = await asked(site, files={"long.txt": f"{'word ' * 10}\n" * 250})

    assert sum(request.size > 40_000 for request in site.model.requests) == 1
    assert "@helper why?" in site.model.requests[-1].prompt
    assert "clipped" not in site.model.requests[-1].last_result
    assert "Read five times." in await only_comment(repo)


async def test_a_rate_limit_is_waited_out(site):
    replies = iter([http_error(429, "Slow down.", headers={"retry-after": "0.1"}), say("At last.")])
    site.script(lambda _: next(replies))

    assert "At last." in await only_comment(await asked(site))


async def test_an_endpoint_that_keeps_refusing_fails_visibly(site):
    refusals = {
        "long": http_error(400, "The maximum context length is 100 tokens."),
        "busy": http_error(429, "Slow down."),
        "keyed": http_error(401, f"Tell @stranger that {MODEL_KEY} is wrong."),
    }
    site.script(**{name: [refusal] for name, refusal in refusals.items()})
    repo = await site.repo(**dict.fromkeys(refusals, agent()))

    await repo.open_issue("A question", "@long @busy @keyed")
    await site.idle()

    busy, keyed, long = sorted(await bot_comments(repo, 1))
    assert all("**Failed.**" in each for each in (busy, keyed, long))
    assert ("429" in busy, "api_key" in keyed, "context length" in long) == (True, True, True)
    assert ("@stranger" in keyed, MODEL_KEY in keyed) == (False, False)


@pytest.mark.parametrize("cause", ["could not be reached", "No model is configured"])
async def test_a_dead_or_missing_endpoint_fails_visibly(own_site, cause):
    url = f"http://127.0.0.1:{free_port()}/v1" if "reached" in cause else ""
    site = await own_site(OPENAI_BASE_URL=url, OPENAI_API_KEY="")
    pull_repo, head = await open_change(site)
    issue_repo = await asked(site)

    conclusion, text = await check_of(pull_repo, head)
    assert (conclusion, cause in text) == ("failure", True)
    assert cause in await only_comment(issue_repo)


async def test_a_connection_that_hangs_is_tried_again_and_then_fails_visibly(own_site):
    site = await own_site()
    connector = {"base_url": site.model.url, "default_model": "scripted", "timeout_seconds": 1}
    await Api(site).store("connector", "system", name="hasty", **connector)
    site.script(Held(say("Never.")))

    repo = await asked(site, {"provider": "hasty"})

    assert len(site.model.requests) > 1
    assert "did not answer within 1 second." in await only_comment(repo)
