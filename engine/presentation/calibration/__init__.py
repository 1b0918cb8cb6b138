"""An analytical run: its samples, its acceptance and its detection limits."""
