import asyncio
import json
import re
import signal

import pytest

from repocrew.simulator.model import Raw, ScriptedModel, call, completion, http_error, say
from tests.support.reviewing import calc, finding, review, reviewer
from tests.support.site import PATIENCE_SECONDS, agent
from tests.support.terminal import files_in, finish, repocrew, start

# At this price every answer of the model costs one dollar.
PRICES = json.dumps({name: {"input": 1000, "output": 0} for name in ("scripted", "other")})
TOKENS = 1000


class Bench:
    """A working copy with one change, and a model that reviews it by the title of the case."""

    def __init__(self, copy, model, folder):
        self.copy, self.model, self.file = copy, model, folder / "cases.jsonl"
        self.base = copy.commit({"calc.py": calc(), ".github/agents/old.md": agent()})
        self.head = copy.commit({"calc.py": calc(10, 20, 43)})
        rules = dict.fromkeys(["AGENTS.md", "REVIEW.md", ".claude/rules/a.md"], "HINDSIGHT")
        imported = {"CLAUDE.md": "@notes.md", "notes.md": "HINDSIGHT"}
        copy.commit({"calc.py": calc(), **rules, **imported}, "HINDSIGHT")
        copy.write({".github/agents/reviewer.md": reviewer(approval="all_writes")})
        self.env = {
            "OPENAI_BASE_URL": model.url,
            "REPOCREW_MODEL": "scripted",
            "REPOCREW_PRICES": PRICES,
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self.replies, self.cases = {}, []
        model.respond = self.respond

    def case(self, title, expected, reply, **more):
        self.replies[title] = reply
        commits = {"repo": ".", "base": self.base, "head": self.head}
        self.cases.append({**commits, "title": f"case-{title}-", "findings": expected, **more})
        self.file.write_text("\n".join(map(json.dumps, self.cases)))

    async def respond(self, request):
        if "judge_findings" in request.tool_names:
            reply = call("judge_findings", verdicts=[])
        elif not request.tool_names:
            reply = say("Yes." if request.prompt.count("overflow") == 2 else "No.")
        else:
            reply = self.replies[re.search(r"case-([a-z]+)-", request.prompt)[1]]
            reply = await reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Raw) else priced(reply)

    def arguments(self, *more):
        return self.copy.root, "eval", "reviewer", "--cases", str(self.file), *more

    async def run(self, *more):
        return await repocrew(*self.arguments(*more), **self.env)


def priced(reply):
    message = {"content": getattr(reply, "text", None)}
    if hasattr(reply, "name"):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        message["tool_calls"] = [{"id": reply.name, "type": "function", "function": function}]
    return completion(message, usage={"prompt_tokens": TOKENS - 1, "completion_tokens": 1})


@pytest.fixture
async def bench(copy, tmp_path):
    async with ScriptedModel(None) as model:
        yield Bench(copy, model, tmp_path)


async def test_the_figures_are_those_worked_out_by_hand(bench):
    async def look_around(request):
        steps = [call("list_commits"), call("search_code", pattern="HIND.*"), review()]
        return steps[request.turn]

    two = [finding(20, "Rounds up."), finding(43, "Is negative.", start_line=41)]
    bench.case("half", two, review(finding(23, "Near enough."), finding(10, "Unexpected.")))
    bench.case("silent", two, look_around, base="main", head=bench.head)
    bench.case("quiet", two, look_around, repo=bench.copy.root.as_uri())
    doubles = review(finding(20, "It rounds the wrong way."), finding(21, "Money is lost here."))
    bench.case("doubled", two[:1], doubles)
    # Line 58 is in no hunk, so this finding is folded into the review's body.
    bench.case("folded", [finding(60, "Far.")], review(finding(58, "Outside the diff.")))
    bench.case("clean", [], review())
    bench.case("refused", two, http_error(401, "Wrong key"))
    bench.case("lost", two, review(), head="f" * 40)
    bench.case("homeless", two, review(), repo="~no-such-user/project")
    before = files_in(bench.copy.root)

    finished = await bench.run("--json", "--model", "other")

    result = json.loads(finished.out)
    assert finished.code == 0
    assert [result[name] for name in ("matched", "missed", "extra")] == [3, 3, 2]
    assert [result[name] for name in ("precision", "recall", "f1")] == [3 / 5, 3 / 6, 6 / 11]
    assert (result["scored"], result["failed"], result["matched_by"]) == (5, 4, "place")
    errors = [case["error"] for case in result["cases"] if case["status"] == "failed"]
    causes = ["changes nothing", "Wrong key", "no commit f", "home directory"]
    for error, cause in zip(errors, causes, strict=True):
        assert cause in error
    half = result["cases"][0]
    assert [each["line"] for each in half["missed"] + half["extra"]] == [43, 10]
    answered = [each for each in bench.model.requests if "case-refused-" not in each.prompt]
    assert result["tokens"] == TOKENS * len(answered)
    assert result["cost"] == pytest.approx(0.999 * len(answered))
    assert {request.body["model"] for request in bench.model.requests} == {"other"}
    assert not any("HINDSIGHT" in request.text for request in bench.model.requests)
    assert files_in(bench.copy.root) == before


@pytest.mark.slow
async def test_the_judge_must_agree_and_is_not_the_model_under_test(bench):
    expected = [finding(20, "An overflow."), finding(43, "A race.")]
    posted = review(finding(20, "This can overflow."), finding(43, "A \x1b[2Jpoor name."))
    bench.case("judged", expected, posted, labels="mined")

    judged, by_place = await bench.run("--judge", "--model", "other"), await bench.run()

    assert re.search(r"precision +0\.500 .* 1 of 2 posted findings", judged.out)
    assert "missed  calc.py:43  A race." in judged.out
    assert "extra   calc.py:43" in judged.out
    assert "\x1b" not in judged.out
    assert "labels are mined" in judged.out
    judging = [each for each in bench.model.requests if not each.tool_names]
    assert [each.body["model"] for each in judging] == ["scripted"] * 2
    assert re.search(r"f1 +1\.000", by_place.out)
    assert "by place alone" in by_place.out
    assert "by place alone" not in judged.out


@pytest.mark.slow
async def test_it_resumes_after_ctrl_c_and_starts_anew_once_it_has_ended(bench):
    reached = asyncio.Event()

    async def hang(_):
        reached.set()
        await asyncio.Event().wait()

    def times_reviewed(title):
        return sum(f"case-{title}-" in each.prompt for each in bench.model.requests)

    bench.case("first", [finding(20, "Wrong.")], review())
    bench.case("second", [], hang)
    process = await start(*bench.arguments("--jobs", "1"), **bench.env)
    await asyncio.wait_for(reached.wait(), 3 * PATIENCE_SECONDS)
    process.send_signal(signal.SIGINT)
    stopped = await finish(process)
    bench.replies["second"] = review()

    resumed = await bench.run("--json")

    assert (stopped.code, stopped.out) == (130, "")
    assert "Stopped with 1 of 2 scored" in stopped.err
    assert [json.loads(resumed.out)[name] for name in ("scored", "missed", "f1")] == [2, 1, 0]
    assert times_reviewed("first") == 1
    await bench.run()
    assert times_reviewed("first") == 2


@pytest.mark.slow
async def test_the_cap_stops_a_review_under_way_and_the_cases_after_it(bench):
    async def endless(request):
        return call("read_file", path="calc.py", start_line=request.turn + 1)

    bench.case("first", [], review())
    bench.case("endless", [], endless)
    bench.case("last", [], review())

    capped = await bench.run("--json", "--jobs", "1", "--max-cost", "2.5")
    del bench.env["REPOCREW_PRICES"]
    unpriced = await bench.run("--max-cost", "2.5")

    assert [case["status"] for case in json.loads(capped.out)["cases"]] == [
        *("scored", "skipped", "skipped")
    ]
    assert "may cost up to $2.50" in capped.err
    assert len(bench.model.requests) == 3
    assert (capped.code, unpriced.code) == (1, 1)
    assert "needs a price for scripted" in unpriced.err
