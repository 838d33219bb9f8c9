"""Workflow runs, their jobs and their logs."""

import hmac
import time

from aiohttp import web

from repocrew.simulator.errors import ApiError, not_found
from repocrew.simulator.hub import Hub
from repocrew.simulator.routing import HUB, ApiCall, Routes, reply
from repocrew.simulator.serializers import checks
from repocrew.simulator.state import SimCheckRun, SimRepo, SimWorkflowRun, WorkflowJob

route = Routes()
web_routes = web.RouteTableDef()
READ = "actions:read"
LINK_SECONDS = 60


def _find_job(repo: SimRepo, job_id: str) -> tuple[SimWorkflowRun, WorkflowJob]:
    for run in repo.workflow_runs:
        for job in run.jobs:
            if job.check.id == int(job_id):
                return run, job
    raise not_found()


def _log_link(hub: Hub, job_id: str, expires: str) -> str:
    path = f"/_logs/{job_id}/{expires}"
    key = hub.credentials.client_secret.encode()
    return f"{path}/{hmac.digest(key, path.encode(), 'sha256').hex()}"


@route("actions/list-workflow-runs-for-repo", "GET ~/actions/runs", READ)
async def list_runs(call: ApiCall) -> web.Response:
    found = [
        run
        for run in reversed(call.repo.workflow_runs)
        if call.query.get("head_sha") in (None, run.head_sha)
        and call.query.get("branch") in (None, run.head_branch)
        and call.query.get("status") in (None, "completed", run.conclusion)
    ]
    return call.page(found, checks.workflow_run, "workflow_runs")


@route("actions/get-workflow-run", "GET ~/actions/runs/{run_id}", READ)
async def get_run(call: ApiCall) -> web.Response:
    return reply(checks.workflow_run(call.record(SimWorkflowRun, "run_id")))


@route("actions/list-jobs-for-workflow-run", "GET ~/actions/runs/{run_id}/jobs", READ)
async def list_jobs(call: ApiCall) -> web.Response:
    run = call.record(SimWorkflowRun, "run_id")
    return call.page(run.jobs, lambda job: checks.job(run, job), "jobs")


@route("actions/get-job-for-workflow-run", "GET ~/actions/jobs/{job_id}", READ)
async def get_job(call: ApiCall) -> web.Response:
    return reply(checks.job(*_find_job(call.repo, call.params["job_id"])))


@route("actions/download-job-logs-for-workflow-run", "GET ~/actions/jobs/{job_id}/logs", READ)
async def locate_log(call: ApiCall) -> web.Response:
    _, job = _find_job(call.repo, call.params["job_id"])
    link = _log_link(call.hub, str(job.check.id), str(int(time.time()) + LINK_SECONDS))
    return web.Response(status=302, headers={"Location": call.hub.site + link})


@web_routes.get("/_logs/{job_id:[0-9]+}/{expires:[0-9]+}/{signature}")
async def download_log(request: web.Request) -> web.Response:
    hub = request.app[HUB]
    job_id, expires = request.match_info["job_id"], request.match_info["expires"]
    if request.path != _log_link(hub, job_id, expires) or int(expires) < time.time():
        raise ApiError(403, "The link is not valid, or has expired.")
    run, job = _find_job(hub.get(SimCheckRun, job_id).repo, job_id)
    stamp = run.created_at.replace("Z", ".0000000Z")
    return web.Response(text="".join(f"{stamp} {line}\n" for line in job.log.splitlines()))
