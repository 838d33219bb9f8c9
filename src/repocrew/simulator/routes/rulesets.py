"""Rulesets, which restrict what may happen to the branches that they cover."""

from typing import Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator.routing import ApiCall, Form, Routes, reply
from repocrew.simulator.state import Role, Ruleset

route = Routes()


class RefNames(Form):
    include: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)


class Conditions(Form):
    ref_name: RefNames = Field(default_factory=RefNames)


class RulesetRule(Form):
    type: str


class NewRuleset(Form):
    name: str
    enforcement: Literal["active", "disabled", "evaluate"]
    target: Literal["branch"] = "branch"
    conditions: Conditions = Field(default_factory=Conditions)
    rules: list[RulesetRule] = Field(default_factory=list)


@route("repos/create-repo-ruleset", "POST ~/rulesets", "administration:write", Role.ADMIN)
async def create_ruleset(call: ApiCall) -> web.Response:
    form = call.form(NewRuleset)
    names, rules = form.conditions.ref_name, {rule.type for rule in form.rules}
    ruleset = Ruleset(
        id=call.hub.next_id(), include=names.include, exclude=names.exclude, rules=rules
    )
    if form.enforcement == "active":
        call.repo.rulesets.append(ruleset)
    data = form.model_dump(exclude={"rules"})
    return reply(data | {"id": ruleset.id, "source": call.repo.full_name}, 201)
