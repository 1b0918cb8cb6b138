"""The commands behind menu items and buttons. Each prompts the user if needed, and runs on a worker thread."""
