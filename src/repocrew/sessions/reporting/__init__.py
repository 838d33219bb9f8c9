"""What people see of a session on GitHub: its check run, comments and receipt."""
