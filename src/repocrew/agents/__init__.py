"""Agent definitions, and the files they are written in. Values in, values out."""
