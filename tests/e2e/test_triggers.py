"""Each trigger and filter, from a person's act to the sessions it starts."""

from repocrew.simulator.model import say
from tests.support.site import BOT, agent, bot_comments
from tests.support.starts import ON_PULLS, Starts, last_request, pull_request


async def test_pull_request_actions_and_drafts(site):
    repo = await site.repo(
        on_open=agent(triggers="{pull_request: [opened]}"),
        on_push=agent(triggers="{pull_request: [synchronize]}"),
        on_ready=agent(triggers="{pull_request: [ready_for_review]}"),
        eager=agent(triggers="{pull_request: [opened], include_drafts: true}"),
        disabled=agent(triggers=ON_PULLS, enabled="false"),
        helper=agent(),
    )
    starts = Starts(site, repo)

    await pull_request(repo, draft=True)
    assert await starts() == ["eager:pull_request"]
    reasons = await site.reasons(repo, 1)
    assert len(reasons) == 6
    assert "draft" in reasons["on-open"]
    assert reasons["disabled"] == "it is disabled"

    await repo.mark_ready(1)
    assert await starts() == ["on-ready:pull_request"]
    await repo.push("change", {"calc.py": "more\n"})
    assert await starts() == ["on-push:pull_request"]
    await pull_request(repo, "second")
    assert await starts() == ["eager:pull_request", "on-open:pull_request"]


async def test_branch_and_path_filters(site):
    def filtered(text):
        return agent(triggers=f"{{pull_request: [opened], mention: true, {text}}}")

    moved = "a line that makes the rename plain\n" * 9
    repo = await site.repo(
        {"old/name.txt": moved},
        main=filtered("base_branches: [main]"),
        shallow=filtered("base_branches: ['*']"),
        deep=filtered("base_branches: ['feature/**']"),
        web=filtered("paths: ['src/**/*.{ts,tsx}'], paths_ignore: ['*.test.ts']"),
        old=filtered("paths: [old/]"),
    )
    starts = Starts(site, repo)
    await repo.push("feature/main", {"x": "x"})

    await pull_request(repo, "one", {"src/ui/page.tsx": "x"}, base="feature/main")
    assert await starts() == ["deep:pull_request", "web:pull_request"]
    await pull_request(
        repo, "two", {"src/a.test.ts": "x", "old/name.txt": None, "new/name.txt": moved}
    )
    assert await starts() == ["main:pull_request", "old:pull_request", "shallow:pull_request"]
    await repo.comment(2, "@web and @deep, filters or not")
    assert await starts() == ["deep:mention", "web:mention"]


async def test_a_path_filter_sees_files_past_the_first_300(site):
    repo = await site.repo(web=agent(triggers="{pull_request: true, paths: ['src/**']}"))

    await pull_request(repo, files={f"fixtures/{n}": "x" for n in range(301)} | {"src/a.ts": "x"})

    assert await Starts(site, repo)() == ["web:pull_request"]


async def test_new_issues_and_labels(site):
    repo = await site.repo(
        triage=agent(triggers="[issue_opened, mention]"),
        fixer=agent(triggers="{labels: [Bug]}"),
        helper=agent(),
    )
    starts, outsider = Starts(site, repo), repo.as_("outsider")

    await outsider.open_issue("One", "An outsider may not call @triage or @helper")
    assert await starts() == ["triage:issue_opened"]
    await repo.open_issue("Two", "A writer may call @triage and @helper")
    assert await starts() == ["helper:mention", "triage:mention"]
    await repo.label(1, "question")
    await repo.comment(1, "@fixer has no mention trigger")
    await pull_request(repo)
    assert await starts() == []
    await repo.label(1, "bug")
    await repo.label(3, "bug")
    assert await starts() == ["fixer:labels", "fixer:labels"]


async def test_assignment(site):
    repo = await site.repo(
        taker=agent(triggers="[issue_assigned]", aliases="[Stand-In]"),
        helper=agent(),
        reviewer=agent(triggers=ON_PULLS),
    )
    starts = Starts(site, repo)
    await repo.add_collaborator("stand-in")
    for title in "12345":
        await repo.open_issue(title)

    await repo.assign(1, "maintainer")
    await repo.label(1, "agent:reviewer")
    assert await starts() == []
    await repo.assign(2, "stand-in")
    await repo.assign(3, BOT)
    assert await starts() == ["taker:issue_assigned"] * 2
    await repo.label(4, "Agent:Helper")
    await repo.comment(5, "/crew assign @helper")
    assert await starts() == ["helper:issue_assigned"] * 2


async def test_the_app_asks_which_of_several_agents_is_assigned(site):
    taker = agent(triggers="[issue_assigned]")
    repo = await site.repo(first=taker, second=taker)
    starts = Starts(site, repo)
    await repo.open_issue("Work")

    await repo.assign(1, BOT)
    assert await starts() == []
    [question] = await bot_comments(repo, 1)
    assert "`/crew assign first` or `/crew assign second`" in question

    await repo.comment(1, "/crew assign second")
    assert await starts() == ["second:issue_assigned"]


async def test_review_requests(site):
    reviewer = agent(triggers="[review_requested]", aliases="[stand-in, reviewing/robots]")
    repo = await site.repo(org="reviewing", reviewer=reviewer, helper=agent())
    starts = Starts(site, repo)
    await site.maintainer.post("/orgs/reviewing/teams", name="robots")
    await site.maintainer.put(f"/orgs/reviewing/teams/robots{repo.path}", permission="push")
    for login in ("stand-in", "writer"):
        await repo.add_collaborator(login)
    for branch in "abc":
        await pull_request(repo, branch)

    await repo.request_review(1, "writer")
    await repo.comment(1, "/crew request helper")
    assert await starts() == []
    assert "no `review_requested` trigger" in (await bot_comments(repo, 1))[0]

    await repo.request_review(1, "stand-in")
    await repo.request_review(2, BOT)
    await repo.post("/pulls/3/requested_reviewers", team_reviewers=["robots"])
    assert await starts() == ["reviewer:review_requested"] * 3
    await repo.comment(1, "/crew request reviewer")
    assert await starts() == ["reviewer:review_requested"]


async def test_what_is_a_mention(site):
    repo = await site.repo(
        {".github/agents/speckit.plan.md": "Plan this: $ARGUMENTS"}, helper=agent()
    )
    starts = Starts(site, repo)
    await repo.open_issue("Talk")

    for text in [
        "> @helper do it\n\nthanks",
        "`@helper`",
        "```\n/helper\n```",
        "<!-- @helper -->",
        "[@helper](https://example.com/@helper)",
        "ops@helper.example",
        "@helper-two",
        "@helper/team",
        "see /helper",
    ]:
        await repo.comment(1, text)
    assert await starts() == []
    assert await bot_comments(repo, 1) == []

    for text in [
        "Could @Helper, maybe, look?",
        "Hello\n/helper look",
        "/crew helper look",
        "@repocrew helper look",
        "@helper, @helper and\n/helper",
    ]:
        await repo.comment(1, text)
        assert await starts() == ["helper:mention"], text
        assert text in last_request(site, "helper").prompt

    await repo.comment(1, "/speckit.plan the migration")
    assert await starts() == ["speckit-plan:mention"]
    assert "the migration" in last_request(site, "speckit-plan").system


async def test_a_writer_with_an_agents_handle_is_the_one_mentioned(site):
    repo = await site.repo(namesake=agent())
    starts = Starts(site, repo)
    await repo.as_("namesake").open_issue("This account has no write access yet")

    await repo.comment(1, "@namesake")
    assert await starts() == ["namesake:mention"]
    await repo.add_collaborator("namesake")
    await repo.comment(1, "@namesake")
    assert await starts() == []
    await repo.comment(1, "/namesake")
    assert await starts() == ["namesake:mention"]


async def test_an_edit_fires_only_the_mention_that_it_adds(site):
    repo = await site.repo(helper=agent(), triage=agent(triggers="[issue_opened, mention]"))
    starts, outsider = Starts(site, repo), repo.as_("outsider")
    await repo.open_issue("Talk", "Hello")
    own = f"/issues/comments/{(await repo.comment(1, '@helper wy?'))['id']}"
    theirs = f"/issues/comments/{(await outsider.comment(1, 'Hm'))['id']}"
    assert await starts() == ["helper:mention", "triage:issue_opened"]

    for body in ("@helper why?", "Why?", "@helper why?\n/crew help"):
        await repo.patch(own, body=body)
    await outsider.patch(theirs, body="Hm, @triage")
    assert await starts() == []
    assert len(await bot_comments(repo, 1)) == 2

    await repo.patch(theirs, body="Hm, @triage and @helper")
    assert await starts() == ["helper:mention"]
    assert (await site.sessions(repo))[-1].origin.standing.person == "maintainer"
    await repo.patch("/issues/1", body="Hello, @triage")
    assert await starts() == ["triage:mention"]


async def test_mentions_in_reviews(site):
    site.script(say("An answer."))
    repo = await site.repo(helper=agent(kind="chat", trigger="{on: everyone}"))
    starts = Starts(site, repo)
    await pull_request(repo, files={"calc.py": "a\nb\nc\n"})
    inline = [{"path": "calc.py", "line": n, "body": f"@helper point {n}"} for n in (1, 2, 3)]

    for reviewer in (repo, repo.as_("outsider")):
        await reviewer.review(1, "@helper three points", comments=inline)
        assert await starts() == ["helper:mention"]
        prompt = last_request(site, "helper").prompt
        assert all(f"point {n}" in prompt for n in (1, 2, 3))

    await repo.review(1, "@helper in the body alone")
    assert await starts() == ["helper:mention"]

    thread = (await repo.review_comments(1))[1]["id"]
    await repo.reply(1, thread, "@helper and here?")
    assert await starts() == ["helper:mention"]
    answer = (await repo.review_comments(1))[-1]
    assert (answer["user"]["login"], answer["in_reply_to_id"]) == (BOT, thread)
