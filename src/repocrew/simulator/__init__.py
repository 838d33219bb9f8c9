"""A strict local GitHub, backed by real git repositories."""

from repocrew.simulator.server import Simulator

__all__ = ["Simulator"]
