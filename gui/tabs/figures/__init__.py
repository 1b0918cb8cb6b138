"""The Figure tab."""
