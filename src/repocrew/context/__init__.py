"""What tools, reviews and extensions know of the session that they run in."""
