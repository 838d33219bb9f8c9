"""A session's life: its loop, gate and budget, and what it shows on GitHub."""
