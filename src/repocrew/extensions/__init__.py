"""What an agent file can add to a session. An extension adds tools or text, or guards calls."""
