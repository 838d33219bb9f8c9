"""Gives an agent the rules for a path when it first reads or changes it."""

import asyncio
import posixpath
from dataclasses import dataclass

from repocrew.agents.toolset import EDITING
from repocrew.context.rules import repository_rules, show_rules
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.github import Unavailable
from repocrew.llm.answer import Call
from repocrew.text.digest import digest

MAX_RULE_BYTES = 20_000


@dataclass
class PathRulesExtension(Extension):
    ctx: SessionContext

    async def after_call(self, call: Call, result: str) -> str:
        if call.name not in {"read_file", *EDITING}:
            return ""
        written = filter(None, map(call.arguments.get, ("path", "new_path")))
        paths = [posixpath.normpath(str(path)) for path in written]
        try:
            rules = await repository_rules(self.ctx)
        except Unavailable:
            # Retrying would repeat the edit. The rules are given with the next call on this path.
            return ""
        given = self.ctx.progress.rules_given
        scoped = await asyncio.to_thread(rules.scoped, paths, reviewer=False)
        new = [rule for rule in scoped if digest(rule.scope, rule.text) not in given]
        if not new:
            return ""
        given += [digest(rule.scope, rule.text) for rule in new]
        text = show_rules(self.ctx, new, MAX_RULE_BYTES)
        return f"# The repository's instructions for this path\n\n{text}"
