"""Analyses of one model per group of rows: a common form, comparisons between groups, and drift over runs."""
