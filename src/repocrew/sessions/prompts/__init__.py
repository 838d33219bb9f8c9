"""What the model is told at the start of a conversation."""
