"""What the tests of `doctor --live` share."""


def faults_in(report):
    return {each["part"]: each["text"] for each in report["checks"] if each["level"] == "fault"}


async def assert_tidy(repo):
    """Nothing is open, and the default branch still has its one commit."""
    assert await repo.get("/issues") == []
    assert [each["name"] for each in await repo.branches()] == ["main"]
    assert len(await repo.get("/commits")) == 1
    for pull in await repo.pulls("all"):
        assert all(each["conclusion"] for each in await repo.check_runs(pull["head"]["sha"]))
