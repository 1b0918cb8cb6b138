"""The noise model, and the evidence for it."""
