"""Records as the JSON that GitHub gives for them, in answers and in deliveries."""
