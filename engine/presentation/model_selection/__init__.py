"""Plots, tables and summaries of the degree sweep, its fits, and the comparison of model families."""
