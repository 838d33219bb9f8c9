from urllib.parse import quote

from repocrew.simulator.errors import Json
from repocrew.simulator.serializers.accounts import dated, identity, links, user
from repocrew.simulator.serializers.pulls import minimal_pull
from repocrew.simulator.serializers.repos import repository
from repocrew.simulator.state import SimCheckRun, SimWorkflowRun, WorkflowJob


def check_run(run: SimCheckRun) -> Json:
    url = f"{run.repo.url}/check-runs/{run.id}"
    pulls = [minimal_pull(pull) for pull in run.pulls if pull.state == "open"]
    return identity(run) | {
        "name": run.name,
        "head_sha": run.head_sha,
        "status": run.status,
        "conclusion": run.conclusion,
        "external_id": run.external_id,
        "started_at": run.started_at,
        "completed_at": run.completed_at,
        "url": url,
        "html_url": f"{run.repo.html_url}/runs/{run.id}",
        "details_url": run.details_url or run.app["external_url"],
        "output": {
            **{part: run.output.get(part) for part in ("title", "summary", "text")},
            "annotations_count": len(run.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": run.suite_id, "head_sha": run.head_sha, "pull_requests": pulls},
        "app": run.app,
        "pull_requests": pulls,
    }


def check_suite(run: SimCheckRun, head_commit: Json) -> Json:
    """Render this run's check suite as it is right after a re-run was requested."""
    url = f"{run.repo.url}/check-suites/{run.suite_id}"
    return dated(run) | {
        **check_run(run)["check_suite"],
        "node_id": f"CheckSuite_{run.suite_id}",
        "status": "queued",
        "conclusion": None,
        "head_branch": run.pulls[0].head_ref if run.pulls else None,
        "head_commit": head_commit,
        "before": None,
        "after": run.head_sha,
        # GitHub's schema for this delivery allows only some events, so leave the list out.
        "app": {name: value for name, value in run.app.items() if name != "events"},
        "latest_check_runs_count": len(run.repo.check_runs[run.head_sha]),
        "url": url,
        "check_runs_url": f"{url}/check-runs",
    }


def annotation(run: SimCheckRun, given: Json) -> Json:
    return {
        **dict.fromkeys(["start_column", "end_column", "title", "raw_details"]),
        **given,
        "blob_href": f"{run.repo.html_url}/blob/{run.head_sha}/{quote(given['path'])}",
    }


def workflow(run: SimWorkflowRun) -> Json:
    path = f".github/workflows/{quote(run.name.lower())}.yml"
    return dated(run) | {
        "name": run.name,
        "path": path,
        "state": "active",
        "url": f"{run.repo.url}/actions/workflows/{run.id}",
        "html_url": f"{run.repo.html_url}/blob/{run.head_sha}/{path}",
        "badge_url": f"{run.repo.html_url}/workflows/{run.id}/badge.svg",
    }


def workflow_run(run: SimWorkflowRun) -> Json:
    url, definition = f"{run.repo.url}/actions/runs/{run.id}", workflow(run)
    suite_id = run.jobs[0].check.suite_id
    return dated(run) | {
        "name": run.name,
        "display_title": run.head_commit["message"].partition("\n")[0],
        "path": definition["path"],
        "event": run.event
        or ("pull_request" if run.pulls or run.head_repo is not run.repo else "push"),
        "status": "completed",
        "conclusion": run.conclusion,
        "head_branch": run.head_branch,
        "head_sha": run.head_sha,
        "head_commit": run.head_commit,
        "head_repository": repository(run.head_repo),
        "repository": repository(run.repo),
        "pull_requests": [minimal_pull(pull) for pull in run.pulls],
        "actor": user(run.actor),
        "triggering_actor": user(run.actor),
        "run_number": run.number,
        "run_attempt": 1,
        "run_started_at": run.created_at,
        "previous_attempt_url": None,
        "workflow_id": definition["id"],
        "workflow_url": definition["url"],
        "check_suite_id": suite_id,
        "check_suite_node_id": f"CheckSuite_{suite_id}",
        "check_suite_url": f"{run.repo.url}/check-suites/{suite_id}",
        "url": url,
        "html_url": f"{run.repo.html_url}/actions/runs/{run.id}",
        **links(url, ["jobs", "logs", "cancel", "rerun", "artifacts"]),
    }


def job(run: SimWorkflowRun, job: WorkflowJob) -> Json:
    check = check_run(job.check)
    outcome = {key: check[key] for key in ("status", "conclusion", "started_at", "completed_at")}
    return {
        **identity(job.check),
        **outcome,
        "name": job.check.name,
        "workflow_name": run.name,
        "run_id": run.id,
        "run_url": f"{run.repo.url}/actions/runs/{run.id}",
        "head_sha": run.head_sha,
        "head_branch": run.head_branch,
        "created_at": run.created_at,
        "url": f"{run.repo.url}/actions/jobs/{job.check.id}",
        "html_url": f"{run.repo.html_url}/actions/runs/{run.id}/job/{job.check.id}",
        "check_run_url": check["url"],
        "steps": [{"name": job.step, "number": 1, **outcome}],
        "labels": ["ubuntu-latest"],
        **dict.fromkeys(["runner_id", "runner_name", "runner_group_id", "runner_group_name"]),
    }
