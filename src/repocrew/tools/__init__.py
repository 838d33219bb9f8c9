"""What a model can do: one typed function a tool, one module a family."""
