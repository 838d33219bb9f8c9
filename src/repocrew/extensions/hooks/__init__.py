"""Hooks: programs and questions that a session meets at fixed points."""
