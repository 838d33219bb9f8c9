"""The agents, instructions, connectors and settings that apply to a repository."""

from repocrew.catalog.catalog import Catalog
from repocrew.catalog.crew import Crew, Member

__all__ = ["Catalog", "Crew", "Member"]
