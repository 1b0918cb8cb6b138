"""Rendering of charts as figure files and previews, with matplotlib."""
