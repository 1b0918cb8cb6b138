"""Four estimators of a population mean, which show that neither zero bias nor zero variance minimizes the MSE."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.errors import require


@dataclass(frozen=True, kw_only=True)
class PopulationSettings:
    """A normal population, and the size of the sample that is drawn from it."""

    mean: float = 3.0
    sigma: float = 2.0
    sample_size: int = 10

    def __post_init__(self) -> None:
        require(
            abs(self.mean) <= 1e6 and 1e-6 <= self.sigma <= 1e6,
            "μ must lie within ±1e6, and σ between 1e-6 and 1e6.",
        )
        require(1 <= self.sample_size <= 10**9, "The sample must have between 1 and a billion observations.")


@dataclass(frozen=True)
class MeanEstimator:
    """An estimator of the population mean, described by the moments of its normal sampling distribution."""

    name: str
    expected_value: float
    squared_bias: float
    variance: float

    @property
    def mse(self) -> float:
        """The mean squared error of the estimate."""
        return self.squared_bias + self.variance

    def compute_sampling_density(self) -> tuple[FloatArray, FloatArray]:
        """Return points within 4 SD of `expected_value`, and the sampling density there. Requires `variance` > 0."""
        z, sd = np.linspace(-4, 4, 161), np.sqrt(self.variance)
        return self.expected_value + sd * z, np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi))


def build_mean_estimators(population: PopulationSettings) -> list[MeanEstimator]:
    """Return the four estimators with their exact bias and variance for `population`."""
    mean, variance, sample_size = population.mean, population.sigma**2, population.sample_size
    return [
        MeanEstimator("The constant 5", 5.0, (5 - mean) ** 2, 0.0),
        MeanEstimator("First observation", mean, 0.0, variance),
        MeanEstimator("Sample mean", mean, 0.0, variance / sample_size),
        MeanEstimator("Sample mean + 1/√n", mean + sample_size**-0.5, 1 / sample_size, variance / sample_size),
    ]
