"""Styled plots, and the multi-panel figures that the user composes from them."""
