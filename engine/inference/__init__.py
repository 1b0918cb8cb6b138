"""The final model: its fit, its covariance, its predictions and its residual diagnostics."""
