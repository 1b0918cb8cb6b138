"""The Bias–variance tab."""
