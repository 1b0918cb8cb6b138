"""A simulation study of the default settings: how often they recover the true model from simulated data."""
