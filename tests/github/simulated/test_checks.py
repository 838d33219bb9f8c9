from dataclasses import replace

import pytest

from repocrew.github import Annotation, Button, CheckReport

FINDINGS = tuple(Annotation(path="calc.py", line=n, message="Wrong") for n in range(1, 121))
REPORT = CheckReport(title="Errors", summary="Many", conclusion="failure", annotations=FINDINGS)


async def annotated_lines(home, run):
    return [each["start_line"] for each in await home.get(f"/check-runs/{run.id}/annotations")]


async def test_a_run_starts_and_ends_with_buttons(repo, home, main, intent):
    run = await repo.checks.create("coder", main, CheckReport(title="Busy", summary=""), intent())
    assert (run.status, run.external_id) == ("in_progress", "s1.0")
    waiting = CheckReport(
        title="Waiting",
        summary="é" * 70_000,
        conclusion="action_required",
        actions=[Button(identifier="approve", label="Approve", description="Go on")],
        details_url="https://crew.example/sessions/1",
    )
    await repo.checks.update(run.id, waiting)
    await home.person.click(run.id, "approve")
    [run] = await repo.checks.for_commit(main)
    assert (run.conclusion, run.title, run.external_id) == ("action_required", "Waiting", "s1.0")
    assert (run.summary, run.details_url) == ("é" * 32_767, waiting.details_url)


@pytest.mark.parametrize("after_write", [False, True])
@pytest.mark.parametrize("method", ["POST", "PATCH"])
async def test_each_annotation_arrives_once(repo, home, main, intent, method, after_write):
    await home.person.fault(method, "/check-runs", 502, after_write=after_write)
    run = await repo.checks.create("files", main, REPORT, intent())
    await repo.checks.update(run.id, REPORT)
    assert await annotated_lines(home, run) == list(range(1, 121))


async def test_a_run_left_half_annotated_is_finished(repo, home, main, intent):
    first = intent()
    half = REPORT.model_copy(update={"annotations": FINDINGS[:50]})
    run = await repo.checks.create("files", main, half, first)
    await repo.checks.create("files", main, CheckReport(title="Newer", summary=""), intent())
    await repo.checks.create("files", main, REPORT, replace(first, maybe_sent=True))
    assert await annotated_lines(home, run) == list(range(1, 121))
