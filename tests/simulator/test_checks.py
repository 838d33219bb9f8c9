from tests.simulator.harness import refused, tip

BUTTON = {"label": "Approve", "identifier": "approve", "description": "Go on"}
NOTE = {"path": "a", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "!"}


def output(**more):
    return {"output": {"title": "Title", "summary": "Summary"} | more}


async def test_check_runs_that_github_refuses(repo, bot):
    valid = {"name": "reviewer", "head_sha": await tip(repo, "main")}

    for change in (
        {"head_sha": "f" * 40},
        {"head_sha": "main"},
        {"status": "completed"},
        {"conclusion": "stale"},
        {"conclusion": None},
        {"actions": [BUTTON] * 4},
        {"actions": [BUTTON | {"identifier": "a" * 21}]},
        {"actions": [BUTTON | {"description": "a" * 41}]},
        {"output": {"title": "No summary"}},
        output(summary="é" * 32_768),
        output(annotations=[NOTE] * 51),
        output(annotations=[NOTE | {"end_line": 2, "start_column": 1}]),
    ):
        with refused(422):
            await bot.post("/check-runs", **valid | change)
    with refused(403):
        await repo.post("/check-runs", **valid)
    assert await repo.check_runs("main") == []


async def test_annotations_add_up_and_the_latest_run_of_a_name_counts(repo, bot):
    sha = await tip(repo, "main")
    runs = [await bot.post("/check-runs", name=name, head_sha=sha) for name in ("a", "a", "b")]
    for _ in range(2):
        await bot.patch(f"/check-runs/{runs[1]['id']}", **output(annotations=[NOTE] * 50))

    (latest,) = (await bot.get("/commits/main/check-runs", check_name="a"))["check_runs"]

    assert (latest["id"], latest["output"]["annotations_count"]) == (runs[1]["id"], 100)
    assert [run["name"] for run in await repo.check_runs(sha)] == ["a", "a", "b"]


async def test_buttons_appear_once_the_run_completes(harness, repo, bot):
    sha = await tip(repo, "main")
    run = await bot.post("/check-runs", name="a", head_sha=sha, external_id="7", actions=[BUTTON])
    with refused(422):
        await repo.person.click(run["id"], "approve")
    await bot.patch(f"/check-runs/{run['id']}", conclusion="action_required")
    with refused(422):
        await repo.person.click(run["id"], "reject")

    await harness.person("colleague").click(run["id"], "approve")

    kind, click = (await harness.new_deliveries())[-1]
    assert (kind, click["sender"]["login"]) == ("check_run.requested_action", "colleague")
    assert (click["requested_action"]["identifier"], click["check_run"]["external_id"]) == (
        "approve",
        "7",
    )
