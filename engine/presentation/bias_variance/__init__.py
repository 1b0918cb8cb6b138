"""Plots, tables and summaries of the bias–variance decomposition, and of two tutorials on it."""
