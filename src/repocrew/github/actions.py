"""Workflow runs, their jobs and logs."""

from aiohttp import StreamReader

from repocrew.github.http import ApiRequest
from repocrew.github.models import ApiModel, Text
from repocrew.github.resource import Resource

FAILURES = ("failure", "timed_out", "startup_failure")
LOG_BYTES = 16 * 2**20


class _Outcome(ApiModel):
    """A run, a job or a step."""

    name: Text = ""
    status: Text = ""
    conclusion: str | None = None

    @property
    def failed(self) -> bool:
        return self.conclusion in FAILURES


class ActionsRun(_Outcome):
    id: int
    head_sha: str
    html_url: str


class Job(_Outcome):
    id: int
    steps: tuple[_Outcome, ...] = ()
    check_run_url: Text = ""

    @property
    def failed_step(self) -> str | None:
        return next((step.name for step in self.steps if step.failed), None)

    @property
    def check_run_id(self) -> int:
        """The check run that holds the job's annotations."""
        last = self.check_run_url.rpartition("/")[2]
        return int(last) if last.isdecimal() else self.id


class Actions(Resource):
    async def runs(self, sha: str) -> list[ActionsRun]:
        query = {"head_sha": sha}
        return await self._api.get_all("/actions/runs", ActionsRun, query, key="workflow_runs")

    async def jobs(self, run_id: int) -> list[Job]:
        """Returns the jobs of the run's latest attempt."""
        return await self._api.get_all(f"/actions/runs/{run_id}/jobs", Job, key="jobs")

    async def log(self, job_id: int) -> tuple[str, bool]:
        """The log's last `LOG_BYTES`, and whether there was more before them."""
        url = self._api.url(f"/actions/jobs/{job_id}/logs")
        body = (await self._api.send(ApiRequest("GET", url, download=_read_tail))).body
        return body[-LOG_BYTES:].decode("utf-8-sig", errors="replace"), len(body) > LOG_BYTES


async def _read_tail(stream: StreamReader) -> bytes:
    tail = bytearray()
    async for chunk in stream.iter_any():
        tail += chunk
        del tail[: -LOG_BYTES - 1]
    return bytes(tail)
