"""Workflow runs, their jobs and logs."""

from aiohttp import StreamReader

from repocrew.github.http import ApiRequest
from repocrew.github.models import ApiModel, Text
from repocrew.github.resource import Resource

FAILURES = ("failure", "timed_out", "startup_failure")
LOG_TAIL_BYTES = 2**20


class _Outcome(ApiModel):
    name: Text = ""
    status: Text = ""
    conclusion: str | None = None

    @property
    def failed(self) -> bool:
        return self.conclusion in FAILURES


class ActionsRun(_Outcome):
    id: int
    head_branch: Text = ""
    head_sha: str
    html_url: str


class Step(_Outcome):
    pass


class Job(_Outcome):
    id: int
    steps: tuple[Step, ...] = ()


class Actions(Resource):
    async def run(self, run_id: int) -> ActionsRun:
        return await self._api.get(f"/actions/runs/{run_id}", ActionsRun)

    async def runs(self, sha: str) -> list[ActionsRun]:
        query = {"head_sha": sha}
        return await self._api.all("/actions/runs", ActionsRun, query, key="workflow_runs")

    async def failed_jobs(self, run_id: int) -> list[Job]:
        """Only the run's latest attempt counts."""
        jobs = await self._api.all(f"/actions/runs/{run_id}/jobs", Job, key="jobs")
        return [job for job in jobs if job.failed]

    async def log_tail(self, job_id: int, lines: int = 500) -> str:
        """The log's last lines, as far as they lie within its last megabyte."""
        url = self._api.url(f"/actions/jobs/{job_id}/logs")
        answer = await self._api.send(ApiRequest("GET", url, download=_read_tail))
        return b"\n".join(answer.body.splitlines()[-lines:]).decode("utf-8-sig", errors="replace")


async def _read_tail(stream: StreamReader) -> bytes:
    tail = bytearray()
    async for chunk in stream.iter_any():
        tail += chunk
        del tail[:-LOG_TAIL_BYTES]
    return bytes(tail)
