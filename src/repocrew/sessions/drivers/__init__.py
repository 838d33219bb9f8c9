"""What picks a session's next step: the model loop, a review around it, or a Python agent."""
