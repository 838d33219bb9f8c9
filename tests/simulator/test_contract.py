"""Every route and every kind of delivery, held to GitHub's published schemas."""

import base64
import json
from dataclasses import replace

import graphql
import pytest
from yarl import URL

from repocrew.simulator.deliveries import KINDS
from repocrew.simulator.routes import REST
from repocrew.simulator.routes.graphql_api import schema
from tests.simulator.harness import CALC, EDITED_CALC, commit_files, tip
from tests.support.contract import delivery_faults, exchange_faults
from tests.support.programs import node_package

UNCONDITIONAL = dict.fromkeys(
    ["required_status_checks", "enforce_admins", "required_pull_request_reviews", "restrictions"]
)


async def tour_accounts(repo):
    person, team = repo.person, "/orgs/acme/teams/core"
    await person.post("/orgs/acme/teams", name="Core")
    await person.put("/orgs/acme/memberships/member")
    await person.put(f"{team}/memberships/member")
    await person.put(f"{team}{repo.path}", permission="push")
    await repo.add_collaborator("writer")
    await repo.add_collaborator("former", "triage")
    for path in ("/user", "/users/acme", "/users/repocrew[bot]", f"{team}/memberships/member"):
        await person.get(path)
    await repo.get("/collaborators")
    await repo.get("/collaborators/former/permission")
    await repo.delete("/collaborators/former")
    await person.delete(f"{team}/memberships/member")


async def tour_git(repo, bot):
    main = await repo.push(
        "main", {"calc.py": CALC, "docs/a.md": "a", "link": "nowhere"}, modes={"link": "120000"}
    )
    await repo.push("topic", {"calc.py": EDITED_CALC, "docs/a.md": None, "docs/b.md": "a"})
    blob = await bot.post("/git/blobs", content="AAE=", encoding="base64")
    await bot.post("/git/refs", ref="refs/heads/work", sha=main)
    await bot.patch(
        "/git/refs/heads/work", sha=await commit_files(bot, main, {"b": "b"}), force=False
    )
    await bot.post("/merges", base="work", head="topic")
    await repo.put(
        "/contents/c", message="Add", content=base64.b64encode(b"c").decode(), branch="work"
    )
    await repo.put("/branches/main/protection", **UNCONDITIONAL)
    await repo.add_ruleset("deletion", branches="~DEFAULT_BRANCH")
    reads = """/branches /branches/main /commits /commits/topic /compare/main...work /languages
        /contents /contents/docs /contents/calc.py /contents/link /git/trees/main
        /git/matching-refs/heads"""
    for path in ("", f"/git/blobs/{blob['sha']}", *reads.split()):
        await bot.get(path)
    await bot.person.get(f"/repositories/{repo.id}")
    await repo.delete("/branches/main/protection")
    await bot.delete("/git/refs/heads/work")


async def tour_item(repo, bot, number):
    path = f"/issues/{number}"
    await repo.patch(path, title="Renamed", body="Rewritten")
    await repo.label(number, "bug")
    await repo.put(f"{path}/labels", labels=["urgent", "question"])
    await repo.delete(f"{path}/labels/urgent")
    await repo.assign(number, "writer")
    comment = f"/issues/comments/{(await bot.comment(number, 'One'))['id']}"
    await bot.patch(comment, body="Two")
    for subject in (path, comment):
        await bot.post(f"{subject}/reactions", content="eyes")
        await bot.get(f"{subject}/reactions")
    for listing in (
        path,
        comment,
        f"{path}/labels",
        f"{path}/events",
        f"{path}/comments",
        "/issues/comments",
        "/issues",
    ):
        await bot.get(listing)
    await bot.person.get("/search/issues", q=f"repo:{repo.full_name} Renamed")
    await repo.delete(comment)
    await repo.delete(f"{path}/assignees", assignees=["writer"])
    await repo.close(number)
    await repo.patch(path, state="open")


async def tour_reviews(repo, bot, number):
    path, head = f"/pulls/{number}", await tip(repo, "topic")
    wanted = {"reviewers": ["writer"], "team_reviewers": ["core"]}
    await repo.post(f"{path}/requested_reviewers", **wanted)
    await repo.get(f"{path}/requested_reviewers")
    await repo.delete(f"{path}/requested_reviewers", **wanted)
    finding = {"path": "calc.py", "start_line": 42, "line": 43, "body": "Why?"}
    review = await bot.review(number, "No", "REQUEST_CHANGES", [finding])
    review_path = f"{path}/reviews/{review['id']}"
    (first,) = await bot.get(f"{review_path}/comments")
    await bot.put(review_path, body="Not yet")
    await bot.put(f"{review_path}/dismissals", message="Stale")
    abandoned = await repo.post(f"{path}/reviews", body="Draft", comments=[finding])
    await repo.delete(f"{path}/reviews/{abandoned['id']}")
    pending = await repo.post(f"{path}/reviews", body="Draft")
    await repo.post(f"{path}/reviews/{pending['id']}/events", event="COMMENT")
    await repo.post(
        f"{path}/comments", body="All", commit_id=head, path="calc.py", subject_type="file"
    )
    reply = f"/pulls/comments/{(await repo.reply(number, first['id'], 'Because'))['id']}"
    await repo.patch(reply, body="Because so")
    await bot.post(f"{reply}/reactions", content="+1")
    threads = await repo.person.graphql(
        """query($number: Int!) { repository(owner: "acme", name: "calc") {
            pullRequest(number: $number) { reviewThreads(first: 1) { nodes { id } } } } }""",
        number=number,
    )
    (thread,) = threads["repository"]["pullRequest"]["reviewThreads"]["nodes"]
    for verb in ("resolve", "unresolve"):
        mutation = (
            "mutation($id: ID!) { VERBReviewThread(input: {threadId: $id}) { thread { id } } }"
        )
        await bot.person.graphql(mutation.replace("VERB", verb), **thread)
    await repo.push("topic", {"calc.py": CALC.replace("line 10\n", "")})
    for part in ("", "/files", "/commits", "/reviews", "/comments"):
        await bot.get(path + part)
    for read in ("/pulls", review_path, f"{review_path}/comments", reply, f"{reply}/reactions"):
        await bot.get(read)
    await repo.delete(reply)


async def tour_checks(harness, repo, bot):
    note = {
        "path": "a",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "failure",
        "message": "!",
    }
    run = await bot.post("/check-runs", name="reviewer", head_sha=await tip(repo, "topic"))
    path = f"/check-runs/{run['id']}"
    await bot.patch(
        path,
        conclusion="action_required",
        output={"title": "Waiting", "summary": "For you", "annotations": [note]},
        actions=[{"label": "Approve", "identifier": "approve", "description": "Go on"}],
    )
    await repo.person.click(run["id"], "approve")
    await repo.post(f"{path}/rerequest")
    await repo.post(f"/check-suites/{run['check_suite']['id']}/rerequest")
    workflow = f"/actions/runs/{(await repo.finish_workflow('topic', log='boom'))['id']}"
    job = f"/actions/jobs/{(await bot.get(f'{workflow}/jobs'))['jobs'][0]['id']}"
    await repo.post(f"/statuses/{run['head_sha']}", state="failure", context="ci/build")
    await repo.publish_release("v1", "The first.")
    await repo.get("/releases")
    for read in (
        "/commits/topic/status",
        path,
        f"{path}/annotations",
        "/commits/topic/check-runs",
        "/actions/runs",
        workflow,
        job,
    ):
        await bot.get(read)
    await harness.fetch(bot, f"{job}/logs")


async def tour_app(harness, repo, bot):
    app, address = harness.app(), harness.simulator.url
    manifest = {"url": address, "hook_attributes": {"url": address}, "redirect_url": address}
    sent = await harness.raw(
        None, "POST", "/settings/apps/new", data={"manifest": json.dumps(manifest)}
    )
    await repo.person.post(
        f"/app-manifests/{URL(sent.headers['Location']).query['code']}/conversions"
    )
    await harness.simulator.settle()
    installation = (await app.get("/app/installations"))[-1]["id"]
    delivery = f"/app/hook/deliveries/{(await app.get('/app/hook/deliveries'))[0]['id']}"
    for path in ("/app", "/app/hook/config", f"/app/installations/{installation}", delivery):
        await app.get(path)
    await app.post(f"{delivery}/attempts")
    await repo.person.get("/user/installations")
    await repo.person.get(f"/user/installations/{installation}/repositories")
    await bot.person.get("/installation/repositories")
    await bot.person.delete("/installation/token")
    await app.delete(f"/app/installations/{installation}")


async def tour_repository(person):
    repo = await person.create_repo("spare")
    await repo.push("trunk", {"a": "a"})
    await repo.patch(default_branch="trunk", description="Spare", private=True)
    await repo.patch(name="extra", private=False)
    await repo.post("/transfer", new_owner="acme")


async def test_every_route_and_every_kind_of_delivery_is_as_github_describes_it(harness, contract):
    repo = await harness.person("maintainer").create_repo("calc", org="acme")
    bot = await harness.installed(repo, repository_ids=[repo.id])
    await tour_accounts(repo)
    await tour_git(repo, bot)
    await repo.post("/labels", name="urgent", color="ff0000")
    await repo.get("/labels")
    issue = await repo.open_issue("Broken", labels=["bug"], assignees=["maintainer"])
    pull = await repo.open_pull("topic", draft=True)
    await repo.mark_ready(pull["number"])
    await repo.patch(f"/pulls/{pull['number']}", title="A better change")
    for item in (issue, pull):
        await tour_item(repo, bot, item["number"])
    await tour_reviews(repo, bot, pull["number"])
    await tour_checks(harness, repo, bot)
    await repo.enqueue(pull["number"])
    await repo.merge(pull["number"])
    await (await repo.as_("outsider").fork()).push("tidy", {"d": "d"})
    await repo.as_("outsider").open_pull("outsider:tidy")
    await tour_repository(repo.person)
    await tour_app(harness, repo, bot)

    served = {(e.method, e.template) for e in contract.exchanges if e.status < 400}
    assert served == {(route.method, route.template) for route in REST}
    sent = {(event, payload.get("action", "")) for event, payload in contract.deliveries}
    assert sent == {(event, action) for event in KINDS for action in KINDS[event].split(" ")}


async def test_the_contract_notices_a_breach(repo, contract):
    await repo.open_issue("Broken")
    exchange, (event, payload) = contract.exchanges[-1], contract.deliveries[-1]

    for change, complaint in [
        ({"operation": "issues/update"}, "is issues/create"),
        ({"request": b'{"title": "a", "lables": []}'}, "unknown field lables"),
        ({"request": b'{"body": "a"}'}, "'title' is a required property"),
        ({"query": {"draft": "1"}}, "unknown parameter draft"),
        ({"status": 200}, "undocumented status"),
        ({"response": b"{}"}, "'number' is a required property"),
    ]:
        assert complaint in "\n".join(exchange_faults(replace(exchange, **change)))
    del payload["issue"]["title"]
    assert "'title' is a required property" in "\n".join(delivery_faults(event, payload))
    contract.exchanges.append(replace(exchange, status=200))
    with pytest.raises(AssertionError, match="undocumented status"):
        contract.check()


def test_the_graphql_schema_is_a_subset_of_githubs():
    source = (node_package("@octokit/graphql-schema") / "schema.json").read_bytes()
    github = graphql.build_client_schema(json.loads(source), assume_valid=True)

    assert graphql.validate_schema(schema()) == []
    # Seen as a change from ours to GitHub's, nothing may be removed, retyped or newly required.
    changes = graphql.find_breaking_changes(schema(), github)
    assert [change for change in changes if "DIRECTIVE" not in change.type.name] == []
    for name, ours in schema().type_map.items():
        if not name.startswith("__"):
            for field, definition in getattr(ours, "fields", {}).items():
                assert str(definition.type) == str(github.type_map[name].fields[field].type)
