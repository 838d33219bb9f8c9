"""What someone who is not the operator sees and steers, and what a repository may not loosen."""

from repocrew.simulator.model import call, say
from tests.support.api import fields, scope_of
from tests.support.dashboard import visiting
from tests.support.site import agent


async def test_a_writer_controls_only_agents_they_could_start_and_only_while_a_writer(site, api):
    site.script(call("post_comment", body="May I?"), say(""), say("And more."))
    repo = await site.repo(
        named=agent(approval="all_writes", allowed_callers="[maintainer]"),
        ranked=agent(approval="all_writes", trigger="{on: role, min: maintain}"),
        common=agent(approval="all_writes"),
    )
    await repo.add_collaborator("writer")
    await repo.open_issue("A question")

    async with visiting(site.server.url) as writer:
        await writer.sign_in("writer")
        for handle, status in (("named", 403), ("ranked", 403), ("common", 303)):
            session = await api.reaches(await api.start(repo, handle, number=1), "waiting_approval")
            path = f"/sessions/{session['id']}"
            answer = await writer.post(f"{path}/approve", id=session["approval"]["id"])
            assert answer.status == status
            if status == 403:
                await api.post(f"{path}/approve")
            await api.reaches(session)
            assert (await writer.post(f"{path}/continue", prompt="More.")).status == status
            await api.post(f"{path}/cancel", 409 if status == 403 else 200)
            assert (await writer.post(f"{path}/rerun")).status == status

        await repo.add_collaborator("writer", "pull")
        assert (await writer.get(path)).status == 404

    people = [each.origin.standing.person for each in await site.sessions(repo)]
    assert people == [*["the operator"] * 3, "writer"]


async def test_a_banned_writer_decides_nothing(site, api):
    site.script(call("post_comment", body="May I?"), say(""))
    repo = await site.repo(helper=agent(approval="all_writes"))
    await repo.add_collaborator("writer")
    await repo.open_issue("A question")
    session = await api.reaches(await api.start(repo, "helper", number=1), "waiting_approval")
    await api.configure(scope_of(repo), banned_users=["Writer"])

    async with visiting(site.server.url) as writer:
        await writer.sign_in("writer")
        assert (await writer.post(f"/sessions/{session['id']}/approve")).status == 403


async def test_a_list_asks_for_no_role_and_still_follows_roles(site, org):
    permissions = ("pull", "triage", "push", "maintain", "admin")
    repos = {each: await site.repo(org=org) for each in permissions}
    for permission, repo in repos.items():
        await repo.add_collaborator(org + "-member", permission)
    await site.idle()

    async with visiting(site.server.url) as member:
        await member.sign_in(org + "-member")
        before = len(await site.maintainer.requests())
        for path, expected in (("/", permissions[2:]), ("/secrets/new", permissions[4:])):
            page = (await member.get(path)).text
            offered = [name for name, repo in repos.items() if f'"{scope_of(repo)}"' in page]
            assert offered == list(expected)

    asked = [each["path"] for each in (await site.maintainer.requests())[before:]]
    assert not any(path.endswith("/permission") for path in asked)


async def test_a_lower_scope_cannot_exempt_a_protected_path(site, api):
    scope = scope_of(await site.repo())

    for pattern in ("!.github/workflows/", "{docs,!.github/workflows}/"):
        refusal = await api.configure(scope, 422, protected_paths=[pattern])
        assert fields(refusal) == ["protected_paths"]
    await api.configure(scope, protected_paths=["docs/"])
