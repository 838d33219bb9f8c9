"""Hooks: commands and model prompts that run at fixed points of a session."""
