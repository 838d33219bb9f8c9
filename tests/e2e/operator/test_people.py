"""Steering by someone who is not the operator."""

from repocrew.simulator.model import call, say
from tests.support.dashboard import visiting
from tests.support.site import agent


async def test_a_writer_steers_only_agents_they_could_start_and_only_while_a_writer(site, api):
    site.script(call("post_comment", body="May I?"), say("Done."), say("And more."))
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
