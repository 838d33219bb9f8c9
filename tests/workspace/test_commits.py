import asyncio
import random
import socket
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp
import pytest

from repocrew.github import GitHub, Repo, RetryPolicy
from repocrew.simulator import Simulator
from repocrew.simulator.people import Person, Repository
from repocrew.workspace.commits import CommitIntent, commit, merge_base_branch, preview_merge
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.merging import resolution
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.workspace import Workspace
from tests.support.origin import Executable, Link, Origin, Submodule

BRANCH = "agents/coder/1#é"
LINES = "".join(f"line {n}\n" for n in range(12))


class Crash(Exception):
    pass


@dataclass
class Project:
    """A repository on the simulator, a maintainer's working copy of it, and the App's view."""

    origin: Origin
    hosted: Repository
    repo: Repo
    objects: ObjectStore
    remembered: list[str] = field(default_factory=list)

    async def git(self, command, *args):
        url = self.hosted.clone_url.replace("://", "://git:user%3Amaintainer@")
        await asyncio.to_thread(self.origin.git, command, "-q", url, *args)

    async def push(self, branch, files, start=None):
        if start:
            self.origin.git("checkout", "-q", "--detach", start)
        sha = self.origin.commit(files)
        await self.git("push", f"HEAD:refs/heads/{branch}")
        return sha

    async def start(self, files, branch="main"):
        return Workspace(self.objects, await self.push(branch, files), {}, [".github/workflows/"])

    async def tip(self):
        await self.git("fetch", BRANCH)
        return self.origin.sha("FETCH_HEAD")

    async def files(self):
        return self.origin.files(await self.tip())

    async def remember(self, sha):
        self.remembered.append(sha)

    async def commit(self, workspace, remembered=None, remember=None):
        intent = CommitIntent(remembered, remember or self.remember)
        return await commit(self.repo, workspace, BRANCH, "Fix it", intent)

    async def merge(self, workspace, remembered=None):
        intent = CommitIntent(remembered, self.remember)
        return await merge_base_branch(self.repo, workspace, BRANCH, "main", "Merge", intent)


@pytest.fixture(scope="module")
async def github_and_maintainer(tmp_path_factory):
    with socket.socket() as deaf:  # Bound and not listening, so deliveries are turned away.
        deaf.bind(("127.0.0.1", 0))
        webhook = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        async with Simulator(tmp_path_factory.mktemp("github"), webhook) as simulator:
            env = simulator.env
            key = Path(env["GITHUB_PRIVATE_KEY_PATH"]).read_text()
            quick = {
                "writes_per_minute": 0,
                "retry_policy": RetryPolicy(sleep=lambda _: asyncio.sleep(0)),
            }
            async with (
                GitHub(env["GITHUB_API_URL"], env["GITHUB_APP_ID"], key, **quick) as github,
                aiohttp.ClientSession() as http,
            ):
                yield github, Person(http, simulator.url, "maintainer")


@pytest.fixture
async def project(github_and_maintainer, origin, stores):
    github, maintainer = github_and_maintainer
    hosted = await maintainer.create_repo(uuid.uuid4().hex, private=True)
    [installation] = await github.installations()
    repo = github.repo(installation.id, hosted.id, hosted.full_name)

    async def remote(renew):
        found = await repo.git_remote(renew=renew)
        return found.url, found.env

    return Project(origin, hosted, repo, stores.open(repo.id, remote))


async def test_a_commit_has_exact_bytes_and_modes(project):
    untouched = {".gitattributes": b"* text=auto\n", "lib": Submodule()}
    workspace = await project.start(
        {
            **untouched,
            **{"run": Executable(b"a\r\nb"), "latin": b"caf\xe9 1\n", "png": b"\0\xff"},
            **{"link": Link("run"), "gone/a": "x"},
        }
    )
    base = workspace.base
    await workspace.edit("run", "a", "A")
    await workspace.edit("latin", "1", "2")
    await workspace.rename("png", "img/é.png")
    await workspace.rename("link", "alias")
    await workspace.delete("gone/a")
    await workspace.write("gone", "")
    sha = await project.commit(workspace)
    assert await project.files() == {
        **untouched,
        **{"run": Executable(b"A\r\nb"), "latin": b"caf\xe9 2\n", "img/é.png": b"\0\xff"},
        **{"alias": Link("run"), "gone": b""},
    }
    assert (workspace.base, workspace.edits, project.remembered) == (sha, {}, [sha])
    made = await project.repo.git.commit(await project.tip())
    assert (made.sha, made.parents, made.verified) == (sha, (base,), True)
    assert await project.repo.git.head("main") == base
    assert await workspace.read_bytes("alias") == b"A\r\nb"


PATHS = ["a", "a/b", "a/b/c", "a/d", "a.txt", "e f/é", 'q"\\', "-x", "*"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
async def test_any_edits_give_the_tree_that_git_gives(project, origin, seed):
    rng = random.Random(seed)
    contents = [b"T\n", b"x\r\nT\ny", b"\xffT\r\n", Executable(b"\xef\xbb\xbfT")]
    workspace = await project.start({"keep": "1", **{p: rng.choice(contents) for p in PATHS[2:]}})

    def is_free(path):
        names = origin.git("ls-files", "-z").decode().split("\0")
        return not any(f"{n}/".startswith(f"{path}/") or path.startswith(f"{n}/") for n in names)

    for step in range(24):
        path, other = rng.sample(PATHS, 2)
        file = origin.folder / path
        if is_free(path):
            await workspace.write(path, f"T{step}\n")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"T{step}\n")
        elif not file.is_file():
            with pytest.raises(WorkspaceError):
                await workspace.write(path, "clash")
        elif rng.random() < 0.3:
            await workspace.edit(path, "T", f"T{step}")
            file.write_bytes(file.read_bytes().replace(b"T", b"T%d" % step))
        else:
            content, mode = file.read_bytes(), file.stat().st_mode
            origin.git("rm", "-qf", "--", path)
            if is_free(other):
                await workspace.rename(path, other)
                (origin.folder / other).parent.mkdir(parents=True, exist_ok=True)
                (origin.folder / other).write_bytes(content)
                (origin.folder / other).chmod(mode)
            else:
                await workspace.delete(path)
        origin.git("add", "--all")
        if step % 8 == 7 and workspace.edits:
            await project.commit(workspace)
            assert origin.sha(f"{await project.tip()}^{{tree}}") == (
                origin.git("write-tree").decode().strip()
            )
    assert project.remembered


async def test_many_files_take_few_requests(project):
    workspace = await project.start({"a": "1"})
    await workspace.stage({f"d/{n}": Edit(b"%d" % n) for n in range(700)})
    await project.commit(workspace)
    listing = project.origin.git("ls-tree", "-r", await project.tip())
    assert listing.count(b"\n") == 701
    ours = [r for r in await project.hosted.person.requests() if project.hosted.path in r["path"]]
    assert sum(request["method"] == "POST" for request in ours) == 5


async def test_what_someone_pushed_meanwhile_survives(project):
    workspace = await project.start({"both": LINES, "old-name": LINES * 2})
    await workspace.edit("both", "line 0", "ours")
    await workspace.write("old-name", LINES * 2 + "ours\n")
    theirs = await project.push(
        BRANCH,
        {
            "both": Executable(LINES.encode() + b"theirs\n"),
            **{"added": "x", "old-name": None, "new-name": LINES * 2},
        },
    )
    await project.commit(workspace)
    assert await project.files() == {
        "both": Executable(LINES.replace("line 0", "ours").encode() + b"theirs\n"),
        "added": b"x",
        "new-name": LINES.encode() * 2 + b"ours\n",
    }
    assert project.origin.sha("FETCH_HEAD^") == theirs


@pytest.mark.parametrize("exists", [False, True])
async def test_a_push_just_before_the_branch_moves_survives(project, exists):
    workspace = await project.start({"a": "1"}, BRANCH if exists else "main")
    await workspace.write("ours", "1")

    async def remember(sha):
        if not project.remembered:
            await project.push(BRANCH, {"theirs": "1"})
        await project.remember(sha)

    assert await project.commit(workspace, remember=remember) == project.remembered[1]
    assert sorted(await project.files()) == ["a", "ours", "theirs"]


async def test_a_conflict_comes_back_to_be_resolved(project):
    workspace = await project.start({"text": "a\r\nb\r\n", "dropped": "1", "wanted": LINES})
    await workspace.edit("text", "b", "ours")
    await workspace.delete("dropped")
    await workspace.edit("wanted", "line 0", "ours")
    await workspace.write("new", "kept")
    theirs = await project.push(BRANCH, {"text": "a\r\ntheirs\r\n", "dropped": "2", "wanted": None})
    named = r"dropped \(you deleted.*text \(both changed.*wanted \(they deleted"
    with pytest.raises(WorkspaceError, match=named):
        await project.commit(workspace)
    assert workspace.base == theirs
    markers = "<<<<<<< your edits\nours\n=======\ntheirs\n>>>>>>> the branch\n"
    assert workspace.edits["text"].content == f"a\n{markers}".replace("\n", "\r\n").encode()
    with pytest.raises(WorkspaceError, match="Resolve the conflict markers in text"):
        await project.commit(workspace)
    assert await project.tip() == theirs

    await workspace.edit("text", markers, "both\n")
    await project.commit(workspace)
    assert await project.files() == {
        "text": b"a\r\nboth\r\n",
        "dropped": b"2",
        "wanted": LINES.replace("line 0", "ours").encode(),
        "new": b"kept",
    }


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"x": Edit(b"ours\0")}, {"x": b"theirs\0"}),
        ({"x": Edit(b"ours\0")}, {"x/y": "theirs"}),
        ({"x/y": Edit(b"ours\0")}, {"x": "theirs"}),
        ({"x": Edit(b"ours\0")}, {"x": Link("a")}),
    ],
)
async def test_a_clash_without_markers_loses_no_edit(project, ours, theirs):
    workspace = await project.start({"a": "1"})
    await workspace.stage(ours)
    tip = await project.push(BRANCH, theirs)
    with pytest.raises(WorkspaceError, match="conflicts in: x"):
        await project.commit(workspace)
    assert Edit(b"ours\0") in workspace.edits.values()
    assert await project.tip() == tip


async def test_an_edit_does_not_follow_a_rename_into_a_protected_folder(project):
    workspace = await project.start({"ci.yml": LINES})
    await workspace.edit("ci.yml", "line 0", "ours")
    await project.push(BRANCH, {"ci.yml": None, ".github/workflows/ci.yml": LINES})
    with pytest.raises(WorkspaceError, match="is protected"):
        await project.commit(workspace)
    assert project.remembered == []


async def test_nothing_to_commit_is_said(project):
    workspace = await project.start({"a": "1"})
    with pytest.raises(WorkspaceError, match="no edit is pending"):
        await project.commit(workspace)
    await workspace.write("a", "2")
    with pytest.raises(WorkspaceError, match="repository is empty"):
        await project.commit(replace(workspace, base=None))
    with pytest.raises(WorkspaceError, match="a is protected"):
        await project.commit(replace(workspace, protected=["a"]))
    await project.push(BRANCH, {"a": "2"})
    with pytest.raises(WorkspaceError, match="has these changes already"):
        await project.commit(workspace)
    assert project.remembered == []


@pytest.mark.parametrize("pushed_since", [False, True])
async def test_a_crash_after_the_branch_moved_gives_one_commit(project, pushed_since):
    workspace = await project.start({"a": "1"})
    await workspace.write("a", "2")
    tip = sha = await project.commit(replace(workspace))
    if pushed_since:
        tip = await project.push(BRANCH, {"a": "3"}, start=await project.tip())
    assert await project.commit(workspace, remembered=sha) == sha
    assert (workspace.base, workspace.edits, project.remembered) == (sha, {}, [sha])
    assert await project.tip() == tip


async def test_a_crash_before_the_branch_moved_gives_one_commit(project):
    workspace = await project.start({"a": "1"}, BRANCH)
    base = workspace.base
    await workspace.write("a", "2")

    async def crash(sha):
        await project.remember(sha)
        raise Crash

    with pytest.raises(Crash):
        await project.commit(workspace, remember=crash)
    assert await project.tip() == base
    await project.commit(workspace, remembered=project.remembered[0])
    assert await project.files() == {"a": b"2"}
    assert project.origin.sha("FETCH_HEAD^") == base


@pytest.mark.parametrize(("method", "branch"), [("POST", "main"), ("PATCH", BRANCH)])
async def test_a_lost_answer_gives_one_commit(project, method, branch):
    workspace = await project.start({"a": "1"}, branch)
    await workspace.write("a", "2")
    refs = f"{project.hosted.path}/git/refs"
    await project.hosted.person.fault(method, refs, 502, after_write=True)
    await project.commit(workspace)
    assert project.remembered == [await project.tip()]


async def test_a_refused_push_loses_no_edit(project):
    workspace = await project.start({"a": "1"}, BRANCH)
    await workspace.write("a", "2")
    await project.hosted.person.fault("PATCH", project.hosted.path, 422)
    with pytest.raises(WorkspaceError, match="GitHub refused the push"):
        await project.commit(workspace)
    assert workspace.edits == {"a": Edit(b"2")}
    await project.commit(workspace)
    assert await project.files() == {"a": b"2"}


async def diverged(project, ours, theirs):
    root = await project.push("main", {"both": LINES, "gone": "x"})
    workspace = await project.start(ours, BRANCH)
    await project.push("main", {"step": "1"}, start=root)
    return workspace, await project.push("main", theirs)


async def test_merging_the_base_gives_what_git_gives(project, origin):
    ours = {"both": "ours\n" + LINES, "png": b"\0\xff", "run": Executable(b"x"), "gone": None}
    workspace, main = await diverged(project, ours, {"both": LINES + "theirs\n", "l": Link("x")})
    before = replace(workspace)
    preview = await preview_merge(project.repo, workspace, BRANCH, "main")
    assert await project.tip() == before.base

    sha = await project.merge(workspace)
    assert workspace.base == sha == await project.tip()
    assert origin.git("rev-parse", f"{sha}^@").decode().split() == [before.base, main]
    expected = origin.git("merge-tree", "--write-tree", before.base, main).decode().strip()
    assert origin.sha(f"{sha}^{{tree}}") == expected
    assert preview == origin.git("diff", before.base, sha).decode()

    assert await project.merge(before, remembered=sha) == sha == before.base
    assert await project.merge(workspace) is None
    assert await preview_merge(project.repo, workspace, BRANCH, "main") == ""
    assert project.remembered == [sha]


async def test_a_conflict_with_the_base_is_resolved_in_a_commit_with_two_parents(project, origin):
    brought = {".github/agents/a.md": "protected", "lib": Submodule(), "big": b"\0" * 10_000_001}
    workspace, main = await diverged(
        project, {"both": "ours\n", "gone": None}, {"both": "theirs\n", "gone": "y", **brought}
    )
    workspace.protected, tip = [".github/agents/"], workspace.base
    with pytest.raises(WorkspaceError, match="conflicts with this branch in both, gone"):
        await project.merge(workspace)
    markers = b"<<<<<<< this branch\nours\n=======\ntheirs\n>>>>>>> the base branch\n"
    assert workspace.edits == {"both": Edit(markers), "gone": Edit(b"y")}
    assert await workspace.read_bytes(".github/agents/a.md") == b"protected"
    with pytest.raises(WorkspaceError, match="is protected"):
        await workspace.write(".github/agents/a.md", "changed")
    with pytest.raises(WorkspaceError, match="pending already"):
        await project.merge(workspace)
    for unfinished in (markers, b"ours\n=======\ntheirs\n"):
        await workspace.stage({"both": Edit(unfinished)})
        with pytest.raises(WorkspaceError, match="Resolve the conflict markers in both"):
            await project.commit(workspace)
    assert await project.tip() == tip

    await workspace.stage({"both": Edit(b"ours\n"), "gone": Edit(None)})
    assert workspace.edits == {}
    assert "\n-theirs\n" in await resolution(workspace)
    sha = await project.commit(workspace)

    expected = origin.files(main) | {"both": b"ours\n"}
    del expected["gone"]
    assert await project.files() == expected
    assert origin.git("rev-parse", f"{sha}^@").decode().split() == [tip, main]
    assert not workspace.has_pending_work


@pytest.mark.parametrize("merged_by_hand", [False, True])
async def test_a_pending_merge_follows_a_push(project, origin, merged_by_hand):
    workspace, main = await diverged(project, {"both": "ours\n"}, {"both": "theirs\n"})
    with pytest.raises(WorkspaceError, match="not committed yet"):
        await project.merge(workspace)
    await workspace.stage({"both": Edit(b"ours\n"), "mine": Edit(b"1")})
    origin.git("checkout", "-q", "--detach", workspace.base)
    if merged_by_hand:
        origin.git("merge", "-q", "-X", "ours", "--no-edit", main)
    pushed = await project.push(BRANCH, {"pushed": "1"})

    sha = await project.commit(workspace)

    ones = dict.fromkeys(["mine", "pushed", "step"], b"1")
    assert await project.files() == {"both": b"ours\n", "gone": b"x", **ones}
    parents = origin.git("rev-parse", f"{sha}^@").decode().split()
    assert parents == ([pushed] if merged_by_hand else [pushed, main])


async def test_a_conflict_that_the_agent_may_not_resolve_leaves_nothing_pending(project):
    workspace, _ = await diverged(project, {"both": "ours\n"}, {"both": "theirs\n"})
    with pytest.raises(WorkspaceError, match="Leave that to a person"):
        await preview_merge(project.repo, workspace, BRANCH, "main", may_resolve=False)
    workspace.protected = ["both"]
    with pytest.raises(WorkspaceError, match=r"Nothing was merged.*both is protected"):
        await project.merge(workspace)
    assert not workspace.has_pending_work


async def test_pending_edits_must_be_committed_before_a_merge(project):
    workspace, _ = await diverged(project, {"ours": "1"}, {})
    await workspace.write("pending", "1")
    with pytest.raises(WorkspaceError, match="before merging: pending"):
        await project.merge(workspace)
