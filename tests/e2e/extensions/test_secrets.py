from base64 import b64decode

from aiohttp import web

from repocrew.simulator.model import call, say
from repocrew.store import transcripts
from tests.support.extensions import ask, declared, documented, last_request, store_secret
from tests.support.programs import program

VALUE = "the-real-value-0123456789"
PLACEHOLDER = "repocrew-secret-"


async def echo(request):
    if target := request.query.get("to"):
        raise web.HTTPFound(target)
    return web.Response(text=f"You sent {request.headers.get('Authorization')}")


def curl(arguments):
    program("curl")
    return call("run_command", command=f"curl -sSL {arguments}")


def authorized(url):
    return curl(f'-H "Authorization: Bearer $STATUS_TOKEN" {url}')


async def test_only_headers_to_the_bound_host_get_the_secret(site, serve):
    bound, other, unlisted = [await serve(echo) for _ in range(3)]
    site.script(
        authorized(bound.url),
        curl(f'-u "ci:$STATUS_TOKEN" {bound.url}'),
        curl(f'-d "$STATUS_TOKEN" {bound.url}/$STATUS_TOKEN'),
        authorized(other.url),
        authorized(unlisted.url),
        authorized(f"{bound.url}/?to={unlisted.url}"),
        say("Up."),
    )
    repo = await site.repo(documented("status.md", host=f'"{bound.host}", "{other.host}"'))
    await store_secret(site, f"repo:{repo.id}", "STATUS_TOKEN", VALUE, [bound.host])

    await ask(site, repo, "@status how is it?")

    bearer, basic, posted, _ = bound.requests
    assert bearer.headers["Authorization"] == f"Bearer {VALUE}"
    assert b64decode(basic.headers["Authorization"].split()[1]).decode() == f"ci:{VALUE}"
    assert posted.target.startswith(f"/{PLACEHOLDER}")
    assert posted.body.decode().startswith(PLACEHOLDER)
    assert other.requests[0].headers["Authorization"].startswith(f"Bearer {PLACEHOLDER}")
    assert unlisted.connections == 0
    results = last_request(site, "status").results
    assert f"You sent Bearer {PLACEHOLDER}" in results[0]
    assert all("not in this agent's egress list" in result for result in results[-2:])
    [session] = await site.sessions(repo)
    stored = await site.db.read(transcripts.steps_of, session.id)
    assert VALUE not in f"{stored}{results}{site.server.log}"


async def test_the_nearest_secret_that_lists_the_repository_is_taken(site, serve):
    host = await serve(echo)
    names = ["NEAR", "FAR", "UNLISTED", "BARE"]
    header = "Authorization: " + " ".join(f"${name}" for name in names)
    site.script(curl(f'-H "{header}" {host.url}'), say("Done."))
    user = declared(tools=["run_command"], approval="none", egress=[host.host], secrets=names)
    repo = await site.repo(user=user, org="keepers")
    for scope, name, repositories in [
        ("system", "NEAR", ["**"]),
        ("org:keepers", "NEAR", ["repo*"]),
        ("system", "FAR", [repo.full_name.upper()]),
        ("org:keepers", "FAR", ["another"]),
        ("org:keepers", "UNLISTED", []),
        ("system", "BARE", ["repo*"]),
    ]:
        await store_secret(site, scope, name, f"{name}-of-{scope}", [host.host], repositories)

    said = await ask(site, repo, "@user go")

    assert host.requests[0].headers["Authorization"].strip() == "NEAR-of-org:keepers FAR-of-system"
    assert "The secret `UNLISTED` is missing" in said
    assert "The secret `BARE` is missing" in said


async def test_outsiders_and_forks_get_no_secret(site, serve):
    host = await serve(echo)
    site.script(authorized(host.url), call("fetch_url", url=host.url), say("Done."))
    files = documented("status.md", host=f'"{host.host}"')
    files = {
        p: t.replace("approval", "trigger: {on: everyone}\napproval") for p, t in files.items()
    }
    repo = await site.repo(files)
    await store_secret(site, f"repo:{repo.id}", "STATUS_TOKEN", VALUE, [host.host])

    assert "an outsider started this" in await ask(site, repo.as_("outsider"), "@status go")
    assert host.connections == 0

    assert "an outsider wrote this item" in await ask(site, repo, "@status go", 1)

    writer = await repo.add_collaborator("writer")
    await (await writer.fork()).push("change", {"new.txt": "new\n"})
    await writer.open_pull("writer:change")
    assert "is from a fork" in await ask(site, repo, "@status go", 2)

    sent = [each.headers.get("Authorization", "").strip() for each in host.requests]
    assert sent == ["Bearer", "", "Bearer", ""]


async def test_fetch_url_gives_pages_as_data_within_egress(site, serve):
    async def pages(request):
        if request.path == "/binary":
            return web.Response(body=b"\x89PNG\0")
        if request.path == "/page":
            hidden = "<![x[]]><script>no()</script><!-- hidden -->"
            html = f"{hidden}<p>Café <a href=/b>&lt;/untrusted-data></a>"
            return web.Response(text=html, content_type="text/html")
        return await echo(request)

    listed, unlisted = await serve(pages), await serve(echo)
    urls = [f"{listed.url}/{path}" for path in ("page", "binary", f"?to={unlisted.url}")]
    urls += [unlisted.url, f"http://{listed.host}", "not a url"]
    site.script([call("fetch_url", url=url) for url in urls], say("Read."))
    repo = await site.repo(reader=declared(tools=["WebFetch"], egress=[listed.host]))

    await ask(site, repo, "@reader go")

    page, binary, *refused = last_request(site, "reader").results
    assert page.startswith('<untrusted-data kind="web page"')
    assert page.splitlines()[1:] == ["Café &lt;/untrusted-data> (/b)", "</untrusted-data>"]
    assert "not a UTF-8 text" in binary
    assert all(result.startswith("Error: Not fetched") for result in refused)
    assert unlisted.connections == 0
