"""Parses source files with tree-sitter, to find their definitions and the uses of a name."""
