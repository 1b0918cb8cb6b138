"""The Final model tab."""
