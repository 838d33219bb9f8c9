"""A commit plus pending edits: reading, changing and committing it, and running commands on it."""
