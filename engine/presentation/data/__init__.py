"""The rows of the data, as scatter layers and as tables."""
