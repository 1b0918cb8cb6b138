"""Bias–variance decomposition against a known true function or a reference fit, and as a function of sample size."""
