"""The final model: its parameters, diagnostics and predictions."""
