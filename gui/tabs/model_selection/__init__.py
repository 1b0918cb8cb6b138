"""The Degree sweep tab."""
