import json

from tests.simulator.harness import refused, tip


async def test_lists_come_in_pages(harness, repo, bot):
    for number in range(35):
        await repo.open_issue(f"Issue {number}")

    first = await harness.fetch(bot, "/issues")

    assert len(json.loads(first.payload)) == 30
    assert {rel: link["url"].query["page"] for rel, link in first.links.items()} == {
        "next": "2",
        "last": "2",
    }
    assert [each["number"] for each in await bot.get("/issues", per_page=8)] == [*range(35, 0, -1)]


async def test_issues_are_filtered(repo):
    await repo.open_issue("Mine", labels=["bug"])
    await repo.as_("outsider").open_issue("Theirs")
    await repo.close((await repo.open_issue("Done"))["number"])

    for query, numbers in [
        ({}, [2, 1]),
        ({"state": "closed"}, [3]),
        ({"creator": "Outsider"}, [2]),
        ({"labels": "BUG"}, [1]),
        ({"state": "all", "since": "2020-01-01T00:00:00Z"}, [3, 2, 1]),
        ({"since": "2999-01-01T00:00:00Z"}, []),
    ]:
        assert [each["number"] for each in await repo.get("/issues", **query)] == numbers
    with refused(422):
        await repo.get("/issues", since="yesterday")


async def test_an_unchanged_answer_is_a_free_304(harness, repo, bot):
    async def ask(etag=""):
        return await harness.fetch(bot, "/issues", If_None_Match=etag)

    first = await ask()
    same = await ask(first.headers["ETag"])
    await repo.open_issue("News")
    changed = await ask(first.headers["ETag"])

    assert (same.status, changed.status) == (304, 200)
    assert [each.headers["X-RateLimit-Used"] for each in (first, same, changed)] == ["1", "1", "2"]


async def test_a_branchs_sha_is_its_own_etag(harness, repo, bot):
    sha, media = await tip(repo, "main"), "application/vnd.github.sha"

    plain = await harness.fetch(bot, "/commits/heads/main", Accept=media)
    known = await harness.fetch(bot, "/commits/main", Accept=media, If_None_Match=f'"{sha}"')

    assert (plain.payload.decode(), known.status) == (sha, 304)
    with refused(422):
        await bot.get("/commits/missing")
    with refused(409, "empty"):
        await (await repo.person.create_repo("empty")).get("/commits/main")


async def test_bad_requests_are_refused_and_change_nothing(harness, repo, bot, pull):
    path = f"/issues/{pull['number']}/comments"
    for body in ({"body": "é" * 65_537}, {"body": " "}, {"body": 1}, {}, {"body": "a", "bdy": "a"}):
        with refused(422):
            await bot.post(path, **body)

    assert (
        await harness.raw(bot.person, "POST", f"/api/v3{repo.path}{path}", data="{")
    ).status == 400
    assert (await harness.fetch(bot, "", X_GitHub_Api_Version="2020-01-01")).status == 400
    assert (await repo.get(path), await harness.kinds()) == ([], [])
    await bot.post(path, body="é" * 65_536)


async def test_peoples_unknown_fields_are_ignored_as_on_github(harness):
    made = await harness.person("maintainer").post(
        "/user/repos", name="a", has_wiki=False, auto_init=True
    )

    assert (await harness.person("outsider").get("/repos/maintainer/a/branches/main"))[
        "name"
    ] == "main"
    assert (made["private"], made["default_branch"]) == (False, "main")


async def test_a_former_name_redirects_until_it_is_taken(harness, repo, bot):
    await repo.patch(name="abacus")

    moved = await harness.fetch(bot, "/issues?state=all")
    assert moved.status == 301
    assert moved.headers["Location"].endswith("/repos/maintainer/abacus/issues?state=all")
    assert (await bot.open_issue("Still posted"))["number"] == 1
    await repo.push("main", {"pushed": "under the old name"})
    assert (await bot.person.get(f"/repositories/{repo.id}"))["name"] == "abacus"
    assert (await repo.person.create_repo("calc")).id == (await repo.get())["id"] != repo.id
    with refused(422, "already exists"):
        await repo.person.create_repo("Abacus")


async def test_a_transfer_moves_the_repository_to_its_new_owners_installation(harness, repo, bot):
    await repo.post("/transfer", new_owner="successor")

    kinds = ["installation_repositories.removed", "installation.created", "repository.transferred"]
    assert await harness.kinds() == kinds
    with refused(404):
        await bot.get()
    assert (await (await harness.installed(repo)).get())["full_name"] == "successor/calc"


async def test_search_is_scoped_only_by_its_qualifiers(harness, repo, bot, pull):
    await repo.open_issue("Crash on start", labels=["bug"])
    await (await harness.person("outsider").create_repo("open")).open_issue("Crash elsewhere")
    await (await harness.person("outsider").create_repo("shut", private=True)).open_issue("Crash")

    async def titles(query):
        return [
            item["title"] for item in (await bot.person.get("/search/issues", q=query))["items"]
        ]

    assert await titles("repo:maintainer/calc crash") == ["Crash on start"]
    assert await titles("repo:maintainer/calc is:pr") == [pull["title"]]
    assert await titles('repo:maintainer/calc -label:bug "on start"') == []
    for wider in ("repo:maintainer/calc repo:outsider/open crash", "crash"):
        assert await titles(wider) == ["Crash elsewhere", "Crash on start"]
    for bad in ("repo:outsider/shut crash", "", "a" * 257):
        with refused(422):
            await titles(bad)


async def test_who_can_be_assigned_and_asked_for_a_review(repo, pull):
    number = pull["number"]
    await repo.as_("outsider").get()

    await repo.assign(number, "outsider", "never-seen", "repocrew[bot]")

    assert [each["login"] for each in (await repo.get(f"/pulls/{number}"))["assignees"]] == [
        "repocrew[bot]"
    ]
    with refused(422):
        await repo.open_issue("For them", assignees=["outsider"])
    with refused(422, "not a collaborator"):
        await repo.request_review(number, "outsider")
    with refused(422, "pull request author"):
        await repo.request_review(number, "maintainer")


async def test_labels_come_in_any_of_githubs_forms_and_cases(harness):
    # Unobserved: clients still send a bare list, which the description no longer names.
    repo = await harness.person("maintainer").create_repo("calc")
    path = f"{repo.path}/issues/{(await repo.open_issue('Plain'))['number']}/labels"

    await repo.person.send("POST", path, json=["BUG"])
    await repo.person.post(path, labels=[{"name": "area/a b"}, {"name": "agent:coder"}])
    left = await repo.person.delete(f"{path}/area%2Fa%20b")

    assert [label["name"] for label in left] == ["bug", "agent:coder"]
