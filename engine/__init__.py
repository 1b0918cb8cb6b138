"""The computational engine of Polysweep: data, models, analyses and export. It does not import Qt."""

__version__ = "3.0.0"
