"""Whom a post addresses: agents by mention, and the App by `/crew` commands."""

import re
from dataclasses import dataclass

from repocrew.agents.definition import CREW_VERBS
from repocrew.text.prose import UNSPACED, command_lines, mentions

MAX_COMMANDS = 10
ASSIGNING_VERBS = ("assign", "request")
# This stands in as the verb of `/crew HANDLE`, which has none.
CALL = "call"
_NAME = rf"(?:[^\W{UNSPACED}]|[.-])*[^\W{UNSPACED}]|\w+"


@dataclass(frozen=True)
class Command:
    verb: str
    rest: str = ""

    @property
    def argument(self) -> str:
        """The first word after the verb, without any `@`, backticks or punctuation around it."""
        return "".join(self.rest.split()[:1]).strip("@`.,:;!").lower()


@dataclass(frozen=True)
class Addressed:
    # Names after an `@`, which may also be people's.
    mentioned: frozenset[str] = frozenset()
    # Names in `/name`, `/crew name` and `@app name`, which can only be agents'.
    called: frozenset[str] = frozenset()
    commands: tuple[Command, ...] = ()

    @property
    def names(self) -> frozenset[str]:
        return self.mentioned | self.called

    @property
    def commanded(self) -> frozenset[str]:
        """The names in the commands that start an agent."""
        return frozenset(
            each.argument for each in self.commands if each.verb in {*ASSIGNING_VERBS, CALL}
        )

    def says(self, verb: str, names: set[str]) -> bool:
        return any(each.verb == verb and each.argument in names for each in self.commands)

    def since(self, before: "Addressed") -> "Addressed":
        """Returns the names that an edit added. Commands count in new comments only."""
        return Addressed(self.mentioned - before.names, self.called - before.names)


def may_address(body: str) -> bool:
    """A quick test that spares most posts from being parsed as Markdown."""
    return "@" in body or any(line.lstrip().startswith("/") for line in body.splitlines())


def addressed_in(body: str, app_slug: str) -> Addressed:
    if not may_address(body):
        return Addressed()
    to_the_app = re.compile(
        rf"(?:/crew|@{re.escape(app_slug)}(?:\[bot\])?)[,:]?(?:\s+@?({_NAME})\S*\s*(.*))?",
        re.IGNORECASE,
    )
    called: set[str] = set()
    commands: list[Command] = []
    for line in command_lines(body):
        if found := to_the_app.fullmatch(line):
            word = (found[1] or "help").lower()
            if word in CREW_VERBS:
                commands.append(Command(word, found[2] or ""))
                continue
            called.add(word)
            # After `@app`, the word may just begin a sentence.
            if line.startswith("/"):
                commands.append(Command(CALL, word))
        elif found := re.match(rf"/({_NAME})[.,:;!?]*(?:[\s{UNSPACED}]|$)", line):
            called.add(found[1].lower())
    unique = tuple(dict.fromkeys(commands))[:MAX_COMMANDS]
    return Addressed(frozenset(mentions(body)), frozenset(called), unique)
