"""Simulation of data from a known true function and noise distribution."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine import limits
from engine.arrays import FloatArray
from engine.data.observations import Observations, concatenate_observations
from engine.data.table import Column, Table
from engine.errors import require
from engine.expressions.formula import Formula, parse_true_function

NoiseKind = Literal["gaussian", "heavy", "growing"]
"""Gaussian noise, Student's t noise, or Gaussian noise whose standard deviation grows with x."""
Spacing = Literal["even", "random"]
STUDENT_T_DOF = 3
"""The degrees of freedom of "heavy" noise."""
GRID_POINT_COUNT = 201
"""The size of the evaluation grid for one predictor."""
SEED_CHECKSUM_PREFIX = "seed "
"""The `checksum` of a simulated table is this prefix followed by the seed."""
PRESET_FORMULAS = frozendict(
    {
        "Quadratic": "1 + x - 1.5x^2",
        "Straight line": "1 + 2x",
        "Cubic": "4x^3 - 2x",
        "Sine wave": "sin(pi x)",
        "Saturation": "1 - exp(-2(x + 1))",
        "Peak (Runge)": "1 / (1 + 25x^2)",
        "Kink": "2 abs(x)",
        "Step": "sign(x)",
        "Three predictors": "1 + x1 - 1.5x2^2 + x1 x3",
    }
)


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    """The true function, noise and design of a simulation. The defaults give the calibration demo.

    Construction raises InputError if the settings are invalid.
    """

    formula: str = PRESET_FORMULAS["Quadratic"]
    """The true function."""
    sigma: float = 0.3
    """The standard deviation of the noise."""
    noise_kind: NoiseKind = "gaussian"
    training_row_count: int = 24
    validation_row_count: int = 200
    test_row_count: int = 4000
    x_min: float = -1.0
    x_max: float = 1.0
    spacing: Spacing = "even"
    """The spacing of the training x. Validation and test x are always random."""
    seed: int = 8
    test_x_min: float | None = None
    """The lower limit of the test x. None means `x_min`."""
    test_x_max: float | None = None
    """The upper limit of the test x. None means `x_max`."""
    test_formula: str | None = None
    """The true function of the test rows. None means `formula`."""
    is_weighted: bool = False
    """Whether rows with "growing" noise are weighted by their true 1/σ²."""

    def __post_init__(self) -> None:
        require(
            self.predictor_count >= len(self.test_true_function.predictor_names),
            "The test formula has predictors that the formula lacks.",
        )
        require(0 <= self.sigma <= limits.MAX_MAGNITUDE, f"σ must lie between 0 and {limits.MAX_MAGNITUDE:g}.")
        require(self.training_row_count >= 2, "At least 2 training rows are needed.")
        require(self.validation_row_count >= 1, "At least 1 validation row is needed.")
        require(self.test_row_count >= 0 and self.seed >= 0, "The test size and the seed cannot be negative.")
        row_count = self.training_row_count + self.validation_row_count + self.test_row_count
        limits.require_at_most(row_count, limits.MAX_ROWS, "rows")
        limits.require_at_most(row_count * (self.predictor_count + 1), limits.MAX_CELLS, "cells (rows × columns)")
        for x_min, x_max in ((self.x_min, self.x_max), self.test_x_range):
            require(x_min < x_max, f"A range must run upwards, and {x_min:g} is not below {x_max:g}.")
            require(max(-x_min, x_max) <= limits.MAX_MAGNITUDE, f"A range must lie within ±{limits.MAX_MAGNITUDE:g}.")

    @property
    def true_function(self) -> Formula:
        """The parsed true function of the training and validation rows."""
        return parse_true_function(self.formula)

    @property
    def test_true_function(self) -> Formula:
        """The parsed true function of the test rows."""
        return parse_true_function(self.test_formula or self.formula)

    @property
    def predictor_count(self) -> int:
        """The number of predictors of `true_function`."""
        return len(self.true_function.predictor_names)

    @property
    def test_x_range(self) -> tuple[float, float]:
        """The lower and upper limits of the test x."""
        return (
            self.x_min if self.test_x_min is None else self.test_x_min,
            self.x_max if self.test_x_max is None else self.test_x_max,
        )

    @property
    def is_evenly_spaced(self) -> bool:
        """Whether the training x is evenly spaced, which requires a single predictor."""
        return self.spacing == "even" and self.predictor_count == 1

    @property
    def has_weights(self) -> bool:
        """Whether the simulated observations have explicit weights."""
        return self.is_weighted and self.noise_kind == "growing" and self.sigma > 0

    def compute_noise_sd(self, x: FloatArray) -> FloatArray:
        """Return the standard deviation of the noise at `x`, shape `x.shape[1:]`.

        "Growing" noise increases linearly, sevenfold over the range of `x[0]`, and has a mean variance of `sigma`².
        """
        if self.noise_kind != "growing":
            return np.full(x.shape[1:], float(self.sigma))
        relative_x = ((x[0] - self.x_min) / (self.x_max - self.x_min)).clip(min=0)
        # 19 is the mean of (1 + 6u)² for u uniform on [0, 1].
        return np.asarray(self.sigma * (1 + 6 * relative_x) / np.sqrt(19))

    def compute_weights(self, x: FloatArray) -> FloatArray | None:
        """Return the inverse noise variance at `x`, or None unless `has_weights`."""
        return self.compute_noise_sd(x) ** -2 if self.has_weights else None

    def draw_unit_noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> FloatArray:
        """Draw an array of noise with mean 0 and variance 1."""
        if self.noise_kind == "heavy":
            return np.asarray(rng.standard_t(STUDENT_T_DOF, shape) * np.sqrt(1 - 2 / STUDENT_T_DOF))
        return rng.standard_normal(shape)

    def draw_random_x(self, rng: np.random.Generator, *shape: int) -> FloatArray:
        """Draw x uniformly from `x_min` to `x_max`, shape (predictor_count, *shape)."""
        return rng.uniform(self.x_min, self.x_max, (self.predictor_count, *shape))

    def generate_training_x(self, rng: np.random.Generator, row_count: int) -> FloatArray:
        """Return evenly spaced or random training x, shape (predictor_count, row_count)."""
        if self.is_evenly_spaced:
            return np.linspace(self.x_min, self.x_max, row_count)[None]
        return self.draw_random_x(rng, row_count)

    def build_evaluation_grid(self) -> FloatArray:
        """Return the points over which bias and variance are averaged, shape (predictor_count, point_count)."""
        if self.predictor_count == 1:
            return np.linspace(self.x_min, self.x_max, GRID_POINT_COUNT)[None]
        return self.draw_random_x(np.random.default_rng(0), 20 * GRID_POINT_COUNT)

    def draw_observations(self, rng: np.random.Generator) -> tuple[Observations, Observations, Observations]:
        """Draw the training, validation and test observations.

        The order of the draws determines the data that a seed gives, and `create_repetition_rng` depends on it.
        """

        def draw_responses(x: FloatArray, true_function: Formula) -> Observations:
            y = true_function(x) + self.compute_noise_sd(x) * self.draw_unit_noise(rng, x.shape[1:])
            return Observations(x, y, self.compute_weights(x))

        validation_x = self.draw_random_x(rng, self.validation_row_count)
        training_set = draw_responses(self.generate_training_x(rng, self.training_row_count), self.true_function)
        validation_set = draw_responses(validation_x, self.true_function)
        test_x = rng.uniform(*self.test_x_range, (self.predictor_count, self.test_row_count))
        return training_set, validation_set, draw_responses(test_x, self.test_true_function)

    def create_repetition_rng(self) -> np.random.Generator:
        """Return the generator for Monte Carlo repetitions, which continues the stream that drew the data.

        It is advanced by the same draws as in `draw_observations`, without evaluating the true function.
        """
        rng = np.random.default_rng(self.seed)
        random_x_count = self.validation_row_count + (0 if self.is_evenly_spaced else self.training_row_count)
        rng.random(self.predictor_count * random_x_count)
        self.draw_unit_noise(rng, (self.training_row_count + self.validation_row_count,))
        rng.random(self.predictor_count * self.test_row_count)
        self.draw_unit_noise(rng, (self.test_row_count,))
        return rng


def simulate_table(simulation: SimulationSettings) -> Table:
    """Draw the observations of `simulation` as a table, so that they are analyzed like the rows of a file."""
    splits = simulation.draw_observations(np.random.default_rng(simulation.seed))
    observations = concatenate_observations(splits)
    predictor_names = simulation.true_function.predictor_names
    columns = [Column(name, "number", x) for name, x in zip(predictor_names, observations.x, strict=True)]
    columns.append(Column("y", "number", observations.y))
    if simulation.noise_kind == "growing":
        columns.append(Column("sigma", "number", simulation.compute_noise_sd(observations.x)))
    split_labels = np.repeat([0.0, 1.0, 2.0], [len(split) for split in splits])
    columns.append(Column("part", "text", split_labels, labels=("train", "validation", "test")))
    # The rows are numbered as in a file with a header on line 1.
    line_numbers = np.arange(2, len(observations) + 2, dtype=np.int32)
    return Table("Simulation", f"{SEED_CHECKSUM_PREFIX}{simulation.seed}", tuple(columns), line_numbers)
