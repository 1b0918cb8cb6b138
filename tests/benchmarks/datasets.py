"""Synthetic data for the benchmarks. Every generator has a fixed seed."""

import os
from pathlib import Path

import numpy as np

ROWS_PER_CHUNK = 100_000
X_SAMPLERS = frozendict(
    even=lambda rng, row_count: rng.uniform(-1, 1, row_count),
    skewed=lambda rng, row_count: rng.lognormal(0, 1, row_count),
    replicated=lambda _, row_count: np.resize(np.linspace(-1, 1, min(row_count // 3, 200)), row_count),
)


def evaluate_4pl(x, bottom, top, ec50, hill):
    """Return the four-parameter logistic function at `x`."""
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def generate_sine_data(row_count, x_distribution="even"):
    """Return x and y, where y is sin(3 arctan x) plus noise. `x_distribution` is a key of `X_SAMPLERS`."""
    rng = np.random.default_rng(0)
    x = X_SAMPLERS[x_distribution](rng, row_count)
    return x, np.sin(3 * np.arctan(x)) + 0.3 * rng.normal(size=row_count)


def generate_saturating_data(row_count):
    """Return x and y from a Michaelis–Menten model, which fits them better than any polynomial."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, row_count)
    return x, 10 * x / (4 + x) + 0.3 * rng.normal(size=row_count)


def generate_autocorrelated_data(row_count):
    """Return x and y of a quadratic time series with AR(1) noise, ρ = 0.8."""
    innovations = np.random.default_rng(0).normal(size=row_count)
    noise = np.convolve(innovations, 0.8 ** np.arange(80))[:row_count]
    return np.arange(row_count) / 100, 20 + 3 * np.linspace(0, 1, row_count) ** 2 + 0.05 * noise


def write_dataset(directory, row_count, kind="even"):
    """Write a CSV file of x and y in `directory`, and return its path.

    `kind` is "saturating", "autocorrelated" or a key of `X_SAMPLERS`.
    """
    match kind:
        case "saturating":
            columns = generate_saturating_data(row_count)
        case "autocorrelated":
            columns = generate_autocorrelated_data(row_count)
        case _:
            columns = generate_sine_data(row_count, kind)
    path = Path(directory) / f"{kind}-{row_count}.csv"
    with path.open("w") as file:
        file.write("x,y\n")
        for chunk in np.array_split(np.column_stack(columns), row_count // ROWS_PER_CHUNK + 1):
            file.write("%.8f,%.8f\n" * len(chunk) % tuple(chunk.ravel().tolist()))
        # Otherwise the write-back to disk would overlap the measurement.
        file.flush()
        os.fsync(file.fileno())
    return path
