import pytest

from repocrew.simulator.people import Refused
from tests.simulator.harness import CALC, EDITED_CALC, refused, tip

THREADS = """query($after: String) { repository(owner: "maintainer", name: "calc") {
  pullRequest(number: 1) { reviewThreads(first: 1, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id line isResolved isOutdated comments(first: 1) { nodes { author { login } } } }
  } } } }"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


def finding(line, **more):
    return {"path": "calc.py", "line": line, "body": "Why?"} | more


async def threads(person):
    found, page = [], {"pageInfo": {"hasNextPage": True, "endCursor": None}}
    while page["pageInfo"]["hasNextPage"]:
        answer = await person.graphql(THREADS, after=page["pageInfo"]["endCursor"])
        page = answer["repository"]["pullRequest"]["reviewThreads"]
        found += page["nodes"]
    return found


async def test_what_cannot_become_a_pull_request(repo, bot, pull):
    await repo.post("/git/refs", ref="refs/heads/same", sha=await tip(repo, "main"))

    for head, base, saying in [
        ("topic", "main", "already exists"),
        ("same", "main", "No commits between"),
        ("missing", "main", '"head"'),
        ("outsider:topic", "main", '"head"'),
        ("topic", "missing", '"base"'),
    ]:
        with refused(422, saying):
            await bot.open_pull(head, base=base)


async def test_one_bad_anchor_fails_the_whole_review(harness, repo, bot, pull):
    for bad in (
        finding(14),
        finding(39, side="LEFT"),
        finding(43, path="b/calc.py"),
        finding(1, path="logo.png"),
        finding(43, start_line=10),
        finding(43, start_line=43),
        finding(42, start_line=43),
        finding(43, subject_type="file"),
        finding(43, start_line=None),
        finding(43, body=""),
    ):
        with refused(422):
            await bot.review(1, "Body", comments=[finding(42), bad])
    assert (await repo.reviews(1), await harness.kinds()) == ([], [])

    good = [finding(7), finding(10, side="LEFT"), finding(46, start_line=40)]
    await bot.review(1, comments=[*good, {"path": "calc.py", "position": 5, "body": "Old style"}])
    placed = await repo.review_comments(1)
    assert [each["line"] for each in placed] == [7, 10, 46, 10]
    assert placed[1]["diff_hunk"].endswith("\n-line 10")


async def test_reviews_that_github_refuses(repo, bot, pull):
    for event in ("APPROVE", "REQUEST_CHANGES"):
        with refused(422, "your own pull request"):
            await repo.review(1, "Mine", event)
    with refused(422):
        await bot.review(1, "", "REQUEST_CHANGES")
    for commit in ("0" * 40, pull["base"]["sha"]):
        with refused(422, "not part of the pull request"):
            await bot.post("/pulls/1/reviews", body="a", event="COMMENT", commit_id=commit)
    review = await bot.review(1, comments=[finding(10)])
    with refused(422, "dismiss a commented"):
        await bot.put(f"/pulls/1/reviews/{review['id']}/dismissals", message="Stale")
    reply = await repo.reply(1, (await repo.review_comments(1))[0]["id"], "Because")
    with refused(422):
        await bot.reply(1, reply["id"], "To a reply")


async def test_a_review_without_an_event_stays_pending_and_unseen(harness, repo, bot, pull):
    review = await bot.post("/pulls/1/reviews", body="Draft", comments=[finding(10)])

    assert review["state"] == "PENDING"
    assert (await repo.reviews(1), await repo.review_comments(1), await harness.kinds()) == (
        [],
        [],
        [],
    )
    with refused(422, "one pending review"):
        await bot.review(1, "Another")


async def test_comments_follow_their_lines_or_become_outdated(repo, bot, pull):
    await bot.review(1, comments=[finding(10), finding(43, start_line=42)])
    await repo.push("topic", {"calc.py": "new\n" + EDITED_CALC.replace("ten\n", "TEN\n")})
    # Line 7 was in the diff of the former head, and is not in today's.
    late = {"event": "COMMENT", "comments": [finding(7)], "commit_id": pull["head"]["sha"]}
    await bot.post("/pulls/1/reviews", **late)

    placed = [
        (c["start_line"], c["line"], c["original_line"]) for c in await repo.review_comments(1)
    ]

    assert placed == [(None, None, 10), (43, 44, 43), (None, 8, 7)]
    assert [thread["isOutdated"] for thread in await threads(bot.person)] == [True, False, False]
    with refused(422):
        await bot.review(1, comments=[finding(7)])


async def test_threads_are_resolved_through_graphql(harness, repo, bot, pull):
    await bot.review(1, comments=[finding(10), finding(43)])
    first, _ = await threads(bot.person)
    narrow = await harness.installed(repo, permissions={"pull_requests": "write"})

    for person in (narrow.person, harness.person("outsider")):
        with pytest.raises(Refused, match="FORBIDDEN"):
            await person.graphql(RESOLVE, id=first["id"])
    await bot.person.graphql(RESOLVE, id=first["id"])

    assert [thread["isResolved"] for thread in await threads(repo.person)] == [True, False]
    assert first["comments"]["nodes"] == [{"author": {"login": "repocrew"}}]
    assert (await harness.kinds())[-1] == "pull_request_review_thread.resolved"


async def test_graphql_refuses_bad_queries_and_other_repositories(harness, repo, bot, pull):
    for query in (
        "{",
        THREADS.replace("isResolved", "resolved"),
        THREADS.replace("first: 1,", "first: 101,"),
    ):
        assert (await bot.person.post("/api/graphql", query=query))["errors"]
    other = await harness.installed(await harness.person("outsider").create_repo("other"))
    with pytest.raises(Refused, match="NOT_FOUND"):
        await threads(other.person)


async def test_a_comment_is_minimized(bot, pull):
    comment = await bot.comment(1, "Waiting")
    await bot.person.graphql(
        """mutation($id: ID!) { minimizeComment(input: {subjectId: $id, classifier: OUTDATED}) {
            minimizedComment { isMinimized } } }""",
        id=comment["node_id"],
    )

    query = "query($id: ID!) { node(id: $id) { ... on IssueComment { minimizedReason } } }"
    assert await bot.person.graphql(query, id=comment["node_id"]) == {
        "node": {"minimizedReason": "outdated"}
    }


async def test_files_of_every_sort(repo, bot):
    await repo.push("main", {"gone": "x\n", "link": "calc.py", "run.sh": "a\n"})
    odd = 'é "odd" #1.txt'
    files = {"calc.py": None, "sum.py": CALC, "gone": None, "link": "sum.py", "run.sh": "a\n"}
    files |= {odd: b"caf\xe9\r\ndiff --git a b\n", "huge": "y\n" * 20_001, "logo.png": b"\0"}
    await repo.push("fix/#1", files, modes={"link": "120000", "run.sh": "100755"})
    await repo.open_pull("fix/#1")

    listed = {file["filename"]: file for file in await bot.get("/pulls/1/files", per_page=3)}

    assert {name: (file["status"], "patch" in file) for name, file in listed.items()} == {
        "gone": ("removed", True),
        "huge": ("added", False),
        "link": ("changed", True),
        "logo.png": ("added", False),
        "run.sh": ("modified", False),
        "sum.py": ("renamed", False),
        odd: ("added", True),
    }
    assert listed["sum.py"]["previous_filename"] == "calc.py"
    assert listed[odd]["patch"] == "@@ -0,0 +1,2 @@\n+caf\ufffd\r\n+diff --git a b"
    assert (await bot.get("/branches/fix/%231"))["name"] == "fix/#1"


async def test_a_large_pull_request_meets_githubs_limits(harness, repo, bot, pull):
    media = "application/vnd.github.diff"
    assert b"+forty-three" in (await harness.fetch(bot, "/pulls/1", Accept=media)).payload

    await repo.push("topic", {f"f/{number}": "a" for number in range(3000)})

    assert (await harness.fetch(bot, "/pulls/1", Accept=media)).status == 406
    assert (await bot.get("/pulls/1"))["changed_files"] == 3002
    last = await harness.fetch(bot, "/pulls/1/files?per_page=500&page=30")
    assert (last.payload.count(b'"filename"'), "next" in last.links) == (100, False)
    assert len((await bot.get("/compare/main...topic"))["files"]) == 300


async def test_a_forks_pull_request_is_read_in_the_base_repository(harness, repo, bot):
    fork = await repo.as_("outsider").fork()
    await repo.push("tidy", {"a": "the base's"})
    await fork.push("tidy", {"a": "first"})
    pull = await repo.as_("outsider").open_pull("outsider:tidy")
    await harness.new_deliveries()

    sha = await fork.push("tidy", {"a": "the fork's"})

    assert await harness.kinds() == ["pull_request.synchronize"]
    assert (pull["head"]["repo"]["id"], pull["base"]["repo"]["id"]) == (fork.id, repo.id)
    assert (await bot.read("a", sha), await bot.read("a", "tidy")) == (b"the fork's", b"the base's")
    assert len(await bot.get("/pulls", head="outsider:tidy")) == 1
    assert await bot.get("/pulls", head="maintainer:tidy") == []
    assert (await bot.post("/check-runs", name="a", head_sha=sha))["pull_requests"] == []


@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("squash", 1)])
async def test_merging_moves_the_base_and_closes_the_issue(harness, repo, pull, method, parents):
    issue = await repo.open_issue("Broken")
    await repo.patch("/pulls/1", body=f"Closes #{issue['number']}")
    await harness.new_deliveries()

    await repo.put("/pulls/1/merge", merge_method=method)

    sent = await harness.new_deliveries()
    assert [kind for kind, _ in sent] == ["push", "pull_request.closed", "issues.closed"]
    assert sent[1][1]["pull_request"]["merged"]
    assert await repo.read("calc.py") == EDITED_CALC.encode()
    assert len((await repo.get("/commits/main"))["parents"]) == parents
    with refused(422):
        await repo.patch("/pulls/1", state="open")


async def test_a_conflict_cannot_be_merged(repo, bot, pull):
    await repo.push("main", {"calc.py": CALC.replace("line 10\n", "other\n")})

    assert (await bot.get("/pulls/1"))["mergeable"] is False
    with refused(405):
        await repo.merge(1)
    with refused(409):
        await bot.post("/merges", base="topic", head="main")


async def test_a_pull_request_follows_its_branches(harness, repo, pull):
    await repo.close(1)
    sha = await repo.push("topic", {"a": "while closed"})
    assert (await repo.patch("/pulls/1", state="open"))["head"]["sha"] == sha

    await repo.push("release", {"b": "b"})
    assert (await repo.patch("/pulls/1", base="release"))["base"]["ref"] == "release"
    await repo.delete("/git/refs/heads/topic")

    actions = [kind.partition(".")[2] for kind in await harness.kinds() if kind != "push"]
    assert actions == ["closed", "reopened", "edited", "closed"]
