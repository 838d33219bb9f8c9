"""Makes text safe to post on GitHub, and posts it once."""
