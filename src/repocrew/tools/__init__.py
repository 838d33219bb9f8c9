"""What a model can do: each tool is one thin, typed function."""
