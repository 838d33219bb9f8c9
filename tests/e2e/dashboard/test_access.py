"""Every route of the server, as each kind of person."""

import itertools
import re
from typing import NamedTuple

import aiohttp
from aiohttp.test_utils import make_mocked_request

from repocrew.simulator.model import call
from repocrew.store import memories, tables
from tests.support.dashboard import PNG, api
from tests.support.site import ADMIN_TOKEN, agent

# Each may do all that those before may. The neighbour is a writer of another repository.
PEOPLE = ("nobody", "reader", "neighbour", "writer", "admin", "operator")
# In the name or the text of all that a writer, an admin or only the operator may see.
MARKS = {"writer": "for-writers", "admin": "for_admins", "operator": "for_the_operator"}
NEVER_SHOWN = "a-stored-credential"
# Without the sign-in's cookie or GitHub's signature, some of these refuse everyone.
PUBLIC = {
    ("GET", "/healthz"): 200,
    ("GET", "/metrics"): 200,
    ("GET", "/api/v1/openapi.json"): 200,
    ("POST", "/webhook"): 401,
    ("GET", "/static/style.css"): 200,
    ("GET", "/avatars/unguessable"): 404,
    ("GET", "/sign-in/callback"): 403,
    ("GET", "/sign-in"): 200,
    ("POST", "/sign-in"): 403,
}
SCOPE = {"scope": "repo:{repo}"}


class Case(NamedTuple):
    """`{names}` stand for what a `World` holds."""

    least: str
    path: str
    form: dict | None = None
    # It answers anyone who is signed in, leaving out what is not theirs.
    is_list: bool = False

    @property
    def method(self):
        return "GET" if self.form is None else "POST"


def stored(kind, **form):
    return [
        Case("admin", f"/{kind}s", is_list=True),
        Case("admin", f"/{kind}s?scope=repo:{{repo}}"),
        Case("admin", f"/{kind}s/new"),
        Case("admin", f"/{kind}s/new", SCOPE | form),
        Case("operator", f"/{kind}s/new", {"scope": "system", **form}),
        Case("operator", f"/{kind}s/new", {"scope": "org:acme", **form}),
        Case("admin", f"/{kind}s/{{{kind}}}"),
        Case("admin", f"/{kind}s/{{{kind}}}", form),
        Case("admin", f"/{kind}s/{{{kind}}}/delete", {}),
    ]


CASES = [
    *(Case("writer", path, is_list=True) for path in ("/", "/repos", "/deliveries", "/usage")),
    *(Case("writer", f"{path}?scope=repo:{{repo}}") for path in ("/", "/deliveries", "/usage")),
    *(Case("operator", f"{path}?scope=org:acme") for path in ("/", "/deliveries", "/usage")),
    Case("writer", "/repos/{repo}"),
    Case("writer", "/sessions/{waiting}"),
    Case("writer", "/sessions/{waiting}/next"),
    *(Case("writer", f"/sessions/{{waiting}}/{verb}", {}) for verb in ("approve", "reject")),
    Case("writer", "/sessions/{waiting}/cancel", {}),
    Case("writer", "/sessions/{ended}/continue", {"prompt": "Go on"}),
    Case("writer", "/sessions/{ended}/rerun", {}),
    *stored("agent", handle="agent-{unique}"),
    Case("admin", "/agents/{agent}/avatar", {"image": PNG}),
    *stored("connector", name="c{unique}", base_url="{model}"),
    Case("admin", "/connectors/{connector}/test", {}),
    *stored("secret", name="S{unique}", value=NEVER_SHOWN, hosts="index.invalid"),
    Case("operator", "/secrets?scope=system"),
    Case("operator", "/secrets/{system_secret}"),
    Case("operator", "/secrets/{system_secret}/delete", {}),
    Case("admin", "/memory", is_list=True),
    Case("admin", "/memory/{note}/delete", {}),
    Case("writer", "/settings?scope=repo:{repo}"),
    Case("operator", "/settings?scope=system"),
    Case("admin", "/settings", SCOPE | {"max_turns": "9"}),
    Case("operator", "/settings/pause", {"scope": "system"}),
    Case("operator", "/settings/resume", {"scope": "system"}),
    Case("admin", "/settings/pause", SCOPE),
    Case("admin", "/settings/resume", SCOPE),
]


class World(dict):
    """A repository, and a fresh one of each thing that a case names."""

    def __init__(self, site, repo):
        super().__init__(repo=repo.full_name, model=site.model.url)
        self.site, self.repo, self.numbers = site, repo, itertools.count()

    async def prepare(self, case):
        self["unique"] = next(self.numbers)
        for name in ("waiting", "ended", "agent", "connector", "secret", "system_secret", "note"):
            if f"{{{name}}}" in case.path:
                self[name] = await getattr(self, f"_{name}")()
        await self.site.idle()

    async def send(self, person, case, **overrides):
        path = case.path.format_map(self)
        if case.form is None:
            return await person.get(path)
        form = aiohttp.FormData()
        for name, value in {"csrf": person.csrf, **case.form, **overrides}.items():
            if isinstance(value, bytes):
                form.add_field(name, value, filename="upload")
            else:
                form.add_field(name, value.format_map(self))
        return await person.send("POST", path, data=form)

    async def contents(self):
        every = tables.sessions.metadata.sorted_tables
        kept = [each for each in every if each.name not in ("nodes", "repositories", "submissions")]
        return await self.site.db.read(lambda db: [db.execute(t.select()).all() for t in kept])

    async def _waiting(self):
        start = {"agent": MARKS["writer"], "number": (await self.repo.open_issue("Task"))["number"]}
        return (await api(self.site, "POST", f"/repos/{self['repo']}/sessions", **start))["id"]

    async def _ended(self):
        return (await api(self.site, "POST", f"/sessions/{await self._waiting()}/cancel"))["id"]

    async def _store(self, kind, scope=None, **spec):
        scope = scope or f"repo:{self['repo']}"
        return (await api(self.site, "POST", f"/{kind}s", scope=scope, spec=spec))["id"]

    async def _agent(self):
        return await self._store("agent", handle=f"stored-{self['unique']}")

    async def _connector(self):
        name, url = f"{MARKS['admin']}{self['unique']}", self.site.model.url
        return await self._store("connector", name=name, base_url=url, api_key=NEVER_SHOWN)

    async def _secret(self, scope=None, mark=MARKS["admin"]):
        name, hosts = f"{mark}{self['unique']}", ["index.invalid"]
        return await self._store("secret", scope, name=name, value=NEVER_SHOWN, hosts=hosts)

    async def _system_secret(self):
        return await self._secret("system", MARKS["operator"])

    async def _note(self):
        notebook, note_id = memories.Notebook(self.repo.id, "a", "project", ""), f"{self['unique']}"
        await self.site.db.write(memories.add, notebook, note_id, MARKS["admin"])
        return note_id


def api_routes(router):
    guarded = re.compile("/api/v1/(?!openapi)")
    return [each for each in router.routes() if guarded.match(each.resource.canonical)]


async def test_the_walk_leaves_out_no_route(router):
    names = {"repo": "a/b"} | dict.fromkeys(
        ("waiting", "ended", "agent", "connector", "secret", "system_secret", "note"), "1"
    )
    walked = [*PUBLIC, ("POST", "/sign-out"), *((c.method, c.path.format(**names)) for c in CASES)]
    reached = {(await router.resolve(make_mocked_request(*each))).route for each in walked}

    others = set(router.routes()) - reached - set(api_routes(router))
    # A HEAD is answered by the handler of its GET.
    assert [each for each in others if each.method != "HEAD"] == []


async def test_each_person_gets_only_what_is_theirs(own_site, visitor, router):
    site = await own_site(REPOCREW_ALLOW_PRIVATE_NETWORKS="true")
    site.script(call("post_comment", body=MARKS["writer"]))
    repo = await site.maintainer.create_repo(MARKS["writer"], org="acme", private=True)
    definition = agent(kind="chat", approval="all_writes")
    await repo.push("main", {f".github/agents/{MARKS['writer']}.md": definition})
    await repo.open_issue(MARKS["writer"], f"@{MARKS['writer']} hello")
    for login, permission in (("reader", "pull"), ("writer", "push"), ("admin", "admin")):
        await repo.add_collaborator(login, permission)
    await (await site.repo(org="acme")).add_collaborator("neighbour")
    people = {name: await visitor(site.server) for name in PEOPLE}
    for name in PEOPLE[1:]:
        await people[name].sign_in(None if name == "operator" else name)
    world = World(site, repo)
    await world.prepare(Case("", "{agent}{connector}{secret}{system_secret}{note}"))

    for case in CASES:
        await refuses_the_others(world, people, case)
        await serves_those_entitled(world, people, case)
    for name, person in people.items():
        await has_no_way_into_the_api(person, name, router)
        for (method, path), status in PUBLIC.items():
            answer = await person.send(method, path)
            assert answer.status == status, (name, path)
            assert_nothing_leaks(answer, "nobody", path)
        assert (await person.post("/sign-out", csrf="")).status == (403 if person.csrf else 303)


def assert_nothing_leaks(answer, name, case):
    hidden = [mark for least, mark in MARKS.items() if PEOPLE.index(name) < PEOPLE.index(least)]
    for text in (NEVER_SHOWN, ADMIN_TOKEN, *hidden):
        assert text not in answer.text, (name, case)
    if MARKS["admin"] in hidden:
        assert not re.search("/agents/[0-9a-f]{16}", answer.text), (name, case)


async def refuses_the_others(world, people, case):
    await world.prepare(case)
    before = await world.contents()
    for name in PEOPLE[: PEOPLE.index(case.least)]:
        answer = await world.send(people[name], case)
        if name == "nobody":
            assert answer.location.startswith("/sign-in"), case
        else:
            assert answer.status in ((200,) if case.is_list else (403, 404)), (name, case)
        assert_nothing_leaks(answer, name, case)
    if case.method == "POST":
        for forged in ("", people["writer"].csrf):
            assert (await world.send(people["operator"], case, csrf=forged)).status == 403, case
    assert await world.contents() == before, case


async def serves_those_entitled(world, people, case):
    entitled = PEOPLE[PEOPLE.index(case.least) :]
    # A form's target is used up, so the least of them stands for the rest.
    for name in entitled if case.method == "GET" else entitled[:1]:
        before = await world.contents()
        answer = await world.send(people[name], case)
        assert answer.status == (200 if case.method == "GET" else 303), (name, case, answer.text)
        assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert_nothing_leaks(answer, name, case)
        if case.method == "POST":
            assert (await world.contents() == before) == case.path.endswith("/test"), case
        elif not case.path.endswith(("/new", "/settings?scope=system")):
            without_menus = re.sub("<option.*", "", answer.text)
            assert any(mark in without_menus for mark in MARKS.values()), (name, case)


async def has_no_way_into_the_api(person, name, router):
    """The API takes the admin token alone: neither a cookie nor a token for GitHub."""
    for route in api_routes(router):
        path = route.resource.canonical.format(id=1, owner="acme", repo=MARKS["writer"])
        for headers in ({}, {"Authorization": f"Bearer user:{name}"}):
            answer = await person.send(route.method, path, headers=headers)
            assert answer.status == 401, (name, route)
