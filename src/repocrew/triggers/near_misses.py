"""Explains a text that looks as if it calls an agent, and does not."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.spelling import one_typo_apart
from repocrew.triggers.commands import Addressed, addressed_in
from repocrew.triggers.events import Event
from repocrew.triggers.matching import NOT_MENTIONED, Miss, is_mentionable, names_of

# Each unknown name is compared with every handle, and anyone can write a comment.
MAX_UNKNOWN_NAMES = 20
_CALL = re.compile(
    r"(?:(?<![\w@/])@|(?:^|(?<=[`>]))[ \t]*+/(?:crew +(?:assign +|request +)?@?)?)"
    r"([a-z0-9]++(?:[._-]++[a-z0-9]++)*+)(?!/)",
    re.MULTILINE | re.IGNORECASE,
)


def text_of(event: Event) -> str:
    """The text that the event brings, whether or not it can call an agent."""
    if event.post:
        return event.post.body
    return event.item.body if event.item and event.kind in {"opened", "edited"} else ""


def names_anywhere_in(text: str) -> set[str]:
    """Every `@name` and `/name`, also in code and quotes."""
    return {name.lower() for name in _CALL.findall(text)}


def near_misses(
    event: Event, app_slug: str, addressed: Addressed, names: Collection[str]
) -> dict[str, str]:
    """For each of the agents' names that the text nearly calls, the reason why it does not.

    `addressed` holds the calls that did count.
    """
    if not (anywhere := names_anywhere_in(text_of(event))):
        return {}
    in_prose = addressed_in(text_of(event), app_slug)
    written = in_prose.names | in_prose.commanded
    reasons = _misspellings(written.difference(names), sorted(names))
    for name in (anywhere | written).intersection(names):
        reasons[name] = _reason(event, app_slug, in_prose, name)
    counted = addressed.names | addressed.commanded
    return {name: reason for name, reason in reasons.items() if name not in counted}


def with_near_miss(miss: Miss, agent: AgentDefinition, reasons: dict[str, str]) -> Miss:
    """The agent's miss, with the reason from `near_misses` if there is one for it."""
    reason = next((reasons[name] for name in sorted(names_of(agent)) if name in reasons), None)
    if reason is None:
        return miss
    if not is_mentionable(agent):
        reason += " (it also has no `mention` trigger)"
    # The lack of some other trigger is irrelevant to someone who tried to call the agent.
    is_irrelevant = miss == NOT_MENTIONED or miss.reason.startswith("it has no ")
    return Miss(reason if is_irrelevant else f"{miss.reason}; and {reason}")


def _reason(event: Event, app_slug: str, in_prose: Addressed, name: str) -> str:
    if event.post is None:
        return "a mention in a pull request's description calls no agent; write it in a comment"
    if name not in in_prose.names | in_prose.commanded:
        return "the mention is in code, a quote, a link or an HTML comment, where it does not count"
    if name in addressed_in(event.post.body_before_edit, app_slug).names:
        return "the mention was there before the edit, and an edit counts only if it adds one"
    if name in in_prose.commanded:
        return "a command counts only in a new comment by a person with write access"
    return (
        f"`@{name}` is also the login of a person with write access, so it means that person; "
        f"start a line with `/{name}` to call the agent"
    )


def _misspellings(unknown: Collection[str], names: list[str]) -> dict[str, str]:
    reasons = {}
    for written in sorted(each for each in unknown if 2 < len(each) < 50)[:MAX_UNKNOWN_NAMES]:
        near = [name for name in names if one_typo_apart(written, name)]
        for name in near[:1] or get_close_matches(written, names, n=1, cutoff=0.8):
            reasons[name] = f"there is no agent `{written}`; did you mean `@{name}`?"
    return reasons
