import asyncio
import os

import pytest

from repocrew.github import NotFound, Unavailable


async def test_what_a_repository_says_of_itself(repo, home, main):
    await home.post("/labels", name="needs/triage", description="Not yet sorted")
    assert (await repo.info()).full_name == home.full_name
    assert "Python" in await repo.languages()
    assert ("needs/triage", "Not yet sorted") in [
        (label.name, label.description) for label in await repo.labels()
    ]


async def test_roles_are_current_and_exact(repo, home):
    roles = {"pull": "read", "triage": "triage", "push": "write", "maintain": "maintain"}
    for permission, role in roles.items():
        await home.add_collaborator("member", permission)
        assert await repo.role("member") == role
    assert await repo.role("maintainer") == "admin"
    assert await repo.role("never-seen[bot]") == "none"


async def test_a_role_is_never_assumed(repo, maintainer):
    await maintainer.fault("GET", "/permission", 500, count=8)
    with pytest.raises(Unavailable):
        await repo.role("maintainer")


async def test_an_expired_token_is_replaced(repo, home):
    await repo.info()
    await home.person.expire_tokens()
    assert (await repo.info()).id == home.id


async def test_a_token_is_good_for_one_repository(github, installation, home, org):
    secret = await home.person.create_repo("secret", org=org, private=True)
    with pytest.raises(NotFound):
        await github.repo(installation, home.id, secret.full_name).info()


async def test_a_renamed_repository_still_works(repo, home, pull, intent):
    await home.patch(name="gadgets")
    issue = await repo.issues.create("Moved", "", intent())
    assert [found.id for found in await repo.issues.search("Moved")] == [issue.id]
    assert await repo.git.head(pull.head.ref) == pull.head.sha
    assert [found.id for found in await repo.pulls.for_branch(pull.head.ref)] == [pull.id]
    assert await repo.reviews.threads(pull.number) == []


async def test_git_is_let_in_by_the_remotes_environment(repo, home, main):
    await home.patch(private=True)
    remote = await repo.git_remote()

    async def refs(env):
        git = await asyncio.create_subprocess_exec(
            *("git", "ls-remote", remote.url),
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"} | env,
            stdout=asyncio.subprocess.PIPE,
        )
        return (await git.communicate())[0].decode()

    assert main in await refs(remote.env)
    assert main not in await refs({})
    assert "Basic" not in repr(remote)


async def test_a_failed_workflow_leads_to_its_log(repo, home, main):
    passed = await home.finish_workflow("main", "success", name="Lint")
    failed = await home.finish_workflow("main", log="one\ntwo\nthree\n")
    runs = {run.id: run.failed for run in await repo.actions.runs(main)}
    assert runs == {passed["id"]: False, failed["id"]: True}
    assert [job.failed for job in await repo.actions.jobs(passed["id"])] == [False]
    [job] = await repo.actions.jobs(failed["id"])
    log, _ = await repo.actions.log(job.id)
    assert [line.split()[-1] for line in log.splitlines()] == ["one", "two", "three"]
