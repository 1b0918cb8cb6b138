"""Analytical calibration: inverse prediction, sample quantification, run acceptance and detection limits."""
