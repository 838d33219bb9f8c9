"""A self-hosted GitHub App that runs the agents a repository declares as files."""
