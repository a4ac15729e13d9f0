"""A whole study: its file, its steps, and its output."""
