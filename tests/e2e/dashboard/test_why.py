"""The deliveries page, `repocrew why` and `/crew why` give the same, real reason."""

import pytest

from repocrew.store import tables
from tests.support.api import Api, repocrew, scope_of
from tests.support.site import agent, bot_comments


async def explanations(site, person, repo, number):
    await repo.comment(number, "/crew why")
    await site.idle()
    page = await person.get(f"/deliveries?scope={scope_of(repo)}&number={number}")
    return [
        f"{page.words} {page.text}",
        await repocrew(site, "why", f"{repo.full_name}#{number}"),
        (await bot_comments(repo, number))[-1],
    ]


async def test_a_mention_that_did_not_count_is_explained_with_a_link(site, maintainer):
    repo = await site.repo(helper=agent(), namesake=agent(), later=agent())
    await repo.add_collaborator("namesake")
    await repo.push("topic", {"a.txt": "a"})
    number = (await repo.open_pull("topic", body="@helper look"))["number"]
    await repo.patch(f"/pulls/{number}", body="@helper look, and @later")
    comments = [await repo.comment(number, each) for each in ("`@helper`", "@hepler", "@namesake")]
    await site.idle()

    for text in await explanations(site, maintainer, repo, number):
        assert "pull_request.edited" in text
        assert text.count("a mention in a pull request's description calls no agent") >= 2
        assert "the mention is in code, a quote" in text
        assert "did you mean `@helper`?" in text
        assert "start a line with `/namesake`" in text
        assert all(each["html_url"] in text for each in comments)
    assert await site.sessions(repo) == []


async def test_a_writer_is_told_of_the_pause_and_nobody_else_is(site):
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question")
    await site.idle()
    await Api(site).configure(scope_of(repo), enabled=False)

    await repo.as_("stranger").comment(1, "@helper hello\n/crew why")
    await repo.comment(1, "@somebody hello")
    await site.idle()
    assert await bot_comments(repo, 1) == []

    for body in ("@helper hello", "/crew why"):
        await repo.comment(1, body)
        await site.idle()
    told, why = await bot_comments(repo, 1)
    assert "repocrew is paused here" in told
    assert why.startswith("repocrew is paused here") and "Skipped: repocrew is paused" in why


@pytest.mark.slow
async def test_bad_signatures_are_counted_and_none_of_their_content_is_stored(own_site, visitor):
    site = await own_site()
    repo, operator = await site.repo(helper=agent()), await visitor(site.server)
    await repo.open_issue("A question")
    await operator.sign_in()
    event = {"X-GitHub-Event": "issues", "X-GitHub-Delivery": "never-stored"}
    for headers in (event | {"X-Hub-Signature-256": "sha256=00"}, event, {}):
        answer = await operator.send("POST", "/webhook", headers=headers, json=["never-stored"])
        assert answer.status == 401

    for text in await explanations(site, operator, repo, 1):
        assert "2 deliveries were refused" in text and "GITHUB_WEBHOOK_SECRET" in text
    every = tables.metadata.sorted_tables
    stored = await site.db.read(lambda db: [db.execute(each.select()).all() for each in every])
    assert "never-stored" not in repr(stored)
