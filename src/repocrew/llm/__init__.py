"""OpenAI-compatible chat endpoints, and the odd ways in which they answer."""
