"""Selection of a model's complexity and family, and the stability of that selection."""
