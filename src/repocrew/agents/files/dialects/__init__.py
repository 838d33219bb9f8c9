"""Translates what other tools write in their agent files into our own keys."""
