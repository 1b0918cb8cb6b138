"""The noise model: how the variance changes along the curve, whether rows are correlated, and which are outliers.

`model` defines the `NoiseModel`, and `variance_functions` the forms that its variance can take. `estimation` estimates
one from the residuals, by applying `outliers`, `variance_selection` and `autocorrelation` in that order. These compare
their alternatives by the criteria in `likelihood`, on the linear approximation in `linearized_path`.
"""
