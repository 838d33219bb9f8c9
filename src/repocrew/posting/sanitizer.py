"""Turns what a model wrote into a body that is safe to post under the agent's name."""

import html
from collections.abc import Collection
from dataclasses import dataclass

from repocrew.agents.definition import AgentDefinition
from repocrew.text.line_breaks import with_line_breaks
from repocrew.text.outgoing import clip, defuse
from repocrew.text.redaction import Redactor

# GitHub takes 65,536 characters; the rest is for the heading, the receipt and the marker.
MAX_TEXT = 56_000


@dataclass(frozen=True)
class Sanitizer:
    """Cleans text for one thread."""

    redact: Redactor
    # The logins that the text may notify, and the host from which it may show images.
    known: Collection[str]
    github_host: str

    def sanitize(self, text: str, limit: int = MAX_TEXT) -> str:
        """Removes secrets, and the power to notify strangers or load their images."""
        text = clip(self.redact(with_line_breaks(text)), limit)
        return clip(defuse(text, known=self.known, own_hosts=[self.github_host]), limit)


def heading(agent: AgentDefinition) -> str:
    """All agents share one account, so each post says whose it is."""
    name = defuse(html.escape(" ".join(agent.display_name.split())), known=(), own_hosts=())
    if not (agent.avatar or "").startswith(("https://", "http://")):
        return f"<b>{name}</b>"
    source = html.escape("".join(str(agent.avatar).split()))
    return f'<img src="{source}" alt="" width="20" height="20" align="top"> <b>{name}</b>'
