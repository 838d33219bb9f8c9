"""Agent definitions, and reading and writing the files that hold them."""
