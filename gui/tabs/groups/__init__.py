"""The tabs that show all groups together."""
