"""Agent definitions, and the files they are written in. The rules here are pure functions."""
