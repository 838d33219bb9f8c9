"""What becomes of one review on its way to GitHub."""

from importlib.resources import files

from repocrew.simulator.model import call, say
from tests.support.reviewing import calc, check_of, finding, open_change, review, reviewed, reviewer
from tests.support.site import MODEL_KEY, Held, agent, bot_comments


async def test_each_finding_is_anchored_where_it_can_be_and_none_is_lost(site):
    site.script(
        review(
            finding(42, "in the hunk"),
            finding(7, "outside", suggestion="seven = 7"),
            finding(43, "prefixed", path="b/calc.py", start_line=43, suggestion="v43 = 1"),
            finding(44, "a range", start_line=42, suggestion="a\nb"),
            finding(43, "two hunks", start_line=20, suggestion="everything"),
            finding(20, "deleted", side="left", suggestion="old"),
            finding(1, "unknown file", path="nowhere.py"),
            finding(45, "no suggestion", suggestion=""),
            finding(46, "secret", suggestion=f"key = '{MODEL_KEY}'"),
        )
    )
    repo, head = await reviewed(site)

    [posted], inline = await repo.reviews(1), await repo.review_comments(1)
    assert [
        (c["start_line"], c["line"], c["side"], "```suggestion" in c["body"]) for c in inline
    ] == [
        (None, 42, "RIGHT", False),
        (None, 43, "RIGHT", True),
        (42, 44, "RIGHT", True),
        (40, 43, "RIGHT", False),
        (None, 20, "LEFT", False),
        (None, 45, "RIGHT", False),
        (None, 46, "RIGHT", False),
    ]
    assert "`calc.py:20-43`" in inline[3]["body"]
    assert "everything" in inline[3]["body"]
    assert "`calc.py:7`:\n\noutside\n\n```\nseven = 7" in posted["body"]
    assert "unknown file" not in posted["body"]
    assert "43 +v43 = wrong(43)" in site.model.requests[0].prompt
    assert (await check_of(repo, head))[1].startswith("Reviewed: 8 findings")


async def test_findings_move_to_the_body_if_github_refuses_their_anchors(site):
    site.script(review(finding(43, "Kept.", suggestion="x")))
    await site.maintainer.fault("POST", "/pulls/1/reviews$", 422)
    repo, _ = await reviewed(site)

    [posted] = await repo.reviews(1)
    assert "`calc.py:43`:\n\nKept.\n\n```\nx" in posted["body"]
    assert await repo.review_comments(1) == []


async def test_a_review_whose_answer_was_lost_is_posted_once(site):
    site.script(review(*[finding(43, "Once.")] * 300))
    await site.maintainer.fault("POST", "/pulls/1/reviews$", 502, after_write=True)
    repo, head = await reviewed(site)

    assert (len(await repo.reviews(1)), len(await repo.review_comments(1))) == (1, 1)
    assert (await check_of(repo, head))[0] == "success"


async def test_a_warm_review_of_five_files_is_cheap(site):
    starter = (files("repocrew.agents") / "starters" / "reviewer.md").read_text()
    names = [f"src/part{n}.py" for n in range(5)]
    site.script(review(*(finding(43, "Wrong, since `@cache` keeps it.", name) for name in names)))
    repo = await site.repo(dict.fromkeys(names, calc()), reviewer=starter)
    for branch in ("first", "second"):
        await repo.push(branch, dict.fromkeys(names, calc(20, 43)) | {names[0]: calc(43) + branch})
    await repo.open_pull("first")
    await site.idle()
    site.model.requests.clear()
    before = len(await site.maintainer.requests())

    await repo.open_pull("second")
    await site.idle()

    requests, [model_call] = (await site.maintainer.requests())[before:], site.model.requests
    assert len(await repo.review_comments(2)) == 5
    assert len(requests) <= 8, requests
    assert model_call.size <= 16_000


async def test_source_is_read_first_and_the_receipt_names_what_was_not_read(site):
    fixtures = {f"a/fixtures/{n:03}.json": f'"{n} fixture line"\n' * 70 for n in range(301)}
    site.script(call("get_diff", path="a/fixtures/300.json"), review(finding(43, "Found.")))
    changed = fixtures | {"calc.py": calc(43), "logo.png": b"\0PNG"}
    repo, head = await reviewed(site, changed, reviewer=reviewer(review="quick"))

    first, second = site.model.requests
    assert first.prompt.index("=== calc.py") < first.prompt.index("=== a/fixtures/")
    assert first.size < 160_000
    assert '"300 fixture line"' in second.last_result
    assert len(await repo.review_comments(1)) == 1
    conclusion, text = await check_of(repo, head)
    assert (conclusion, text.splitlines()[0]) == ("neutral", "Reviewed: 1 finding, but incomplete")
    assert "Files not read: `logo.png`, `a/fixtures/" in text


async def test_a_file_too_large_for_a_patch_is_read_from_git_in_pages(site):
    site.script(
        call("get_diff", path="big.py", page=2),
        call("read_file", path="big.py"),
        review(finding(5, "No anchor.", "big.py")),
    )
    big = {"big.py": "".join(f"x{n} = {n}\n" for n in range(21_000))}
    repo, head = await reviewed(site, big, reviewer=reviewer(review="quick"))

    assert "Page 2 of " in site.model.requests[1].last_result
    assert "No anchor." in (await repo.reviews(1))[0]["body"]
    assert "Files not read: `big.py`" in (await check_of(repo, head))[1]


async def test_a_forks_head_is_read_by_its_sha(site):
    site.script(call("read_file", path="calc.py"), review(finding(43, "In the fork.")))
    repo = await site.repo({"calc.py": calc()}, reviewer=agent(kind="review"))
    ours = await repo.push("tidy", {"calc.py": "the base's own tidy\n"})
    fork = await repo.as_("outsider").fork()
    head = await fork.push("tidy", {"calc.py": calc(43)}, base="main", force=True)
    await repo.as_("outsider").open_pull("outsider:tidy")

    await repo.comment(1, "@reviewer look")
    await site.idle()

    assert "v43 = wrong" in site.model.requests[1].last_result
    assert [each["commit_id"] for each in await repo.reviews(1)] == [head]
    assert (await repo.get("/branches/tidy"))["commit"]["sha"] == ours


async def test_two_agents_keep_their_own_reviews_and_checks(site):
    site.script(review(finding(43, "The same words.")))
    repo, head = await reviewed(site, style=reviewer(), safety=reviewer())

    checks = {check["name"]: check for check in await repo.check_runs(head)}
    assert {name: each["conclusion"] for name, each in checks.items()} == dict.fromkeys(
        ["style", "safety"], "success"
    )
    assert all(f"`{name}`" in each["output"]["summary"] for name, each in checks.items())
    assert (len(await repo.reviews(1)), len(await repo.review_comments(1))) == (2, 2)


async def test_a_review_names_the_commit_it_read_when_the_head_moves(site):
    site.script(held := Held(review(finding(43, "Here."))))
    opened_only = agent(kind="review", triggers="{pull_request: [opened]}")
    repo, read = await open_change(site, reviewer=opened_only)
    await held.reached()

    await repo.push("change", {"calc.py": calc(20, 43, above="import os\n" * 2)})
    held.release()
    await site.idle()

    [posted], [comment] = await repo.reviews(1), await repo.review_comments(1)
    assert posted["commit_id"] == comment["original_commit_id"] == read
    assert comment["original_line"] == 43


async def test_the_end_tells_clean_from_silent(site):
    site.script(clean=[say("Nothing is wrong.")], silent=[say("")])
    repo, head = await reviewed(site, clean=reviewer(), silent=reviewer())

    [posted] = await repo.reviews(1)
    assert (posted["state"], "Nothing is wrong." in posted["body"]) == ("COMMENTED", True)
    checks = {
        c["name"]: (c["conclusion"], c["output"]["title"]) for c in await repo.check_runs(head)
    }
    assert checks == {"clean": ("success", "Reviewed"), "silent": ("failure", "Failed")}


async def test_odd_pull_requests_and_oversized_reviews_are_handled(site):
    long = "word " * 14_000
    site.script(
        call("get_pull_request"),
        review(finding(1, long, "latin.txt"), finding(7, long), finding(8, "Short."), body=long),
    )
    repo = await site.repo({"calc.py": calc()}, reviewer=reviewer())
    head = await repo.push("fix#1", {"latin.txt": "caf\xe9\n".encode("latin-1"), "empty.py": ""})
    pull = await repo.open_pull("fix#1")
    assert pull["body"] is None
    await site.idle()

    [posted], [comment] = await repo.reviews(1), await repo.review_comments(1)
    assert "fix#1" in site.model.requests[1].last_result
    assert (posted["body"].count("Clipped"), comment["body"].count("Clipped")) == (2, 1)
    assert "Short." in posted["body"]
    conclusion, text = await check_of(repo, head)
    assert (conclusion, text.endswith("</details>")) == ("success", True)


async def test_approval_needs_the_setting_and_a_writer(site, own_site):
    permissive = await own_site(REPOCREW_ALLOW_APPROVALS="true")
    for each, states in [(site, ["COMMENTED"] * 2), (permissive, ["APPROVED", "COMMENTED"])]:
        each.script(review(event="approve", body=""))
        repo, _ = await reviewed(each)
        fork = await repo.as_("outsider").fork()
        await fork.push("theirs", {"calc.py": calc(43)})
        await repo.as_("outsider").open_pull("outsider:theirs")
        await each.idle()

        assert [(await repo.reviews(number))[0]["state"] for number in (1, 2)] == states


async def test_a_question_in_a_review_thread_is_answered_there(site):
    site.script(call("post_comment", body="Because of the sign."), say(""))
    repo, _ = await reviewed(site, helper=agent(kind="chat"))
    await repo.review(1, comments=[{"path": "calc.py", "line": 43, "body": "Odd line."}])
    [first] = await repo.review_comments(1)

    await repo.reply(1, first["id"], "@helper why?")
    await site.idle()

    *_, answer = await repo.review_comments(1)
    assert (answer["in_reply_to_id"], "the sign" in answer["body"]) == (first["id"], True)
    assert "Odd line." in site.model.requests[0].prompt
    assert await bot_comments(repo, 1) == []
