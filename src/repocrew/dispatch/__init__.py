"""A delivery becomes decisions: which agents start, what a command does, and why."""
