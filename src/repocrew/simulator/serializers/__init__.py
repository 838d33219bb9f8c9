"""Renders the simulator's records as the JSON of GitHub's responses and deliveries."""
