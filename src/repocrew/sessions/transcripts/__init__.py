"""A session's stored steps: their types, how they are written, and what follows from them."""
