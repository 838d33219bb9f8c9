"""What an agent file can add to a session. Each gives the loop tools, or wraps a call."""
