"""People whose ordinary pushes are written straight into the simulator's repository.

A push over HTTP starts some twenty git processes, and nearly every test pushes to set itself up.
This makes the same commit and sends the same deliveries for a quarter of the CPU. A push that the
simulator might refuse still goes over HTTP.
"""

from dataclasses import dataclass

from repocrew.simulator import Simulator, refs
from repocrew.simulator.events import Events
from repocrew.simulator.people import Person, Repository, _import_script
from repocrew.simulator.state import Role


@dataclass(frozen=True)
class LocalPerson(Person):
    simulator: Simulator

    async def create_repo(self, *arguments, **options):
        return LocalRepository(**vars(await super().create_repo(*arguments, **options)))


class LocalRepository(Repository):
    async def fork(self):
        return LocalRepository(**vars(await super().fork()))

    async def push(self, branch, files, *, message="Change files", **options):
        hub = self.person.simulator.hub if isinstance(self.person, LocalPerson) else None
        repo = hub and hub.repos.get(self.full_name.lower())
        person = hub and hub.accounts.get(self.person.login.lower())
        may_push = repo and repo.role(person) >= Role.WRITE and not repo.is_protected(branch)
        if options or not may_push:
            return await super().push(branch, files, message=message, **options)
        ref = f"refs/heads/{branch}"
        async with repo.refs_lock:
            parent = repo.branch(branch) or repo.branch(repo.default_branch)
            entries = await repo.git.entries(parent, recursive=True) if parent else []
            modes = {entry.path: entry.mode for entry in entries if entry.type != "tree"}
            script = _import_script(self.person.login, message, parent, files, modes)
            script = script.replace(b"refs/heads/work", ref.encode(), 1)
            # Keeping the pack saves the process that would unpack it.
            command = ["-c", "fastimport.unpackLimit=0", "fast-import", "--date-format=now"]
            output = await repo.git.run(*command, "--quiet", stdin=script)
            sha = output.decode().strip()
            await refs.record_move(Events(hub, person), repo, ref, sha)
        return sha
