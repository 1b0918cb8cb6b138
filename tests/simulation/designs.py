"""The designs of the study: how each dataset is simulated, and the targets that the default settings must meet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Design:
    """A data-generating process, with the targets for its analysis."""

    name: str
    sample_x: Callable
    """Returns x, given a random generator."""
    true_function: Callable
    noise_sd: Callable
    """Returns the standard deviation of the noise, given x."""
    target_ranges: Mapping[str, tuple[float, float]]
    """The inclusive limits of each metric, by its key in `estimate_metrics`."""
    true_degree: int | None = None
    """None if `true_function` is not a polynomial."""
    rho: float = 0.0
    """The AR(1) coefficient of the noise."""

    def draw_data(self, rng):
        """Return x and y of one simulated dataset."""
        x = np.asarray(self.sample_x(rng), float)
        noise = rng.standard_normal(len(x))
        if self.rho:
            for index in range(1, len(x)):
                noise[index] = self.rho * noise[index - 1] + np.sqrt(1 - self.rho**2) * noise[index]
        return x, self.true_function(x) + self.noise_sd(x) * noise


def make_uniform_sampler(row_count, x_min=-1.0, x_max=1.0):
    return lambda rng: rng.uniform(x_min, x_max, row_count)


def make_fixed_sampler(levels, replicate_count=1):
    return lambda _: np.repeat(levels, replicate_count)


def make_constant_sd(sd):
    return lambda x: np.full(len(x), sd)


def make_relative_sd(fraction, true_function):
    return lambda x: fraction * true_function(x)


def evaluate_line(x):
    return 0.02 + 2 * x


def evaluate_quadratic(x):
    return 1 + x - 1.5 * x**2


def evaluate_cubic(x):
    return 4 * x**3 - 2 * x


def evaluate_4pl(x):
    with np.errstate(divide="ignore"):
        return 0.05 + 3 / (1 + (30 / x) ** 1.2)


def evaluate_michaelis_menten(x):
    return 200 * x / (0.07 + x)


SEVEN_LOG_LEVELS = np.geomspace(1, 1000, 7)
EIGHT_LOG_LEVELS = np.geomspace(1, 1000, 8)
DILUTION_SERIES = 1000 / 3.0 ** np.arange(8)
TIMES = np.linspace(0, 10, 200)

CONSTANT_VARIANCE_TARGETS = frozendict(
    true_degree_rate=(85, np.inf),
    polynomial_rate=(95, np.inf),
    confidence_coverage=(92, 97),
    min_prediction_coverage=(90, np.inf),
)
REPLICATED_TARGETS = frozendict(
    true_degree_rate=(85, np.inf),
    min_prediction_coverage=(88, np.inf),
    max_prediction_coverage=(0, 98),
    width_ratio=(0, 1.5),
)
UNREPLICATED_TARGETS = frozendict(
    true_degree_rate=(80, np.inf), min_prediction_coverage=(75, np.inf), min_confidence_coverage=(75, np.inf)
)
NONLINEAR_TARGETS = frozendict(accurate_fit_rate=(85, np.inf), confidence_coverage=(88, np.inf))

DESIGNS = (
    Design(
        "A quadratic, equal noise, 30 rows",
        sample_x=make_uniform_sampler(30),
        true_function=evaluate_quadratic,
        noise_sd=make_constant_sd(0.3),
        target_ranges=CONSTANT_VARIANCE_TARGETS,
        true_degree=2,
    ),
    Design(
        "A line, equal noise, 60 rows",
        sample_x=make_uniform_sampler(60, x_min=1, x_max=10),
        true_function=evaluate_line,
        noise_sd=make_constant_sd(1.0),
        target_ranges=CONSTANT_VARIANCE_TARGETS,
        true_degree=1,
    ),
    Design(
        "A cubic, equal noise, 100 rows",
        sample_x=make_uniform_sampler(100),
        true_function=evaluate_cubic,
        noise_sd=make_constant_sd(0.3),
        target_ranges=CONSTANT_VARIANCE_TARGETS,
        true_degree=3,
    ),
    Design(
        "A quadratic, equal noise, 2,000 rows",
        sample_x=make_uniform_sampler(2000),
        true_function=evaluate_quadratic,
        noise_sd=make_constant_sd(0.3),
        target_ranges=CONSTANT_VARIANCE_TARGETS,
        true_degree=2,
    ),
    Design(
        "A line, 5% noise, 7 levels × 3",
        sample_x=make_fixed_sampler(SEVEN_LOG_LEVELS, replicate_count=3),
        true_function=evaluate_line,
        noise_sd=make_relative_sd(0.05, evaluate_line),
        target_ranges=REPLICATED_TARGETS,
        true_degree=1,
    ),
    Design(
        "The same, 8 single standards",
        sample_x=make_fixed_sampler(EIGHT_LOG_LEVELS),
        true_function=evaluate_line,
        noise_sd=make_relative_sd(0.05, evaluate_line),
        target_ranges=UNREPLICATED_TARGETS,
        true_degree=1,
    ),
    Design(
        "The same, with a blank and a noise floor",
        sample_x=make_fixed_sampler(np.append(0, SEVEN_LOG_LEVELS)),
        true_function=evaluate_line,
        noise_sd=lambda x: np.hypot(0.2, 0.05 * evaluate_line(x)),
        target_ranges=UNREPLICATED_TARGETS,
        true_degree=1,
    ),
    Design(
        "A line, equal noise, 8 standards over three decades",
        sample_x=make_fixed_sampler(EIGHT_LOG_LEVELS),
        true_function=evaluate_line,
        noise_sd=make_constant_sd(2.0),
        target_ranges=UNREPLICATED_TARGETS,
        true_degree=1,
    ),
    Design(
        "A line, AR(1) 0.9, 200 rows",
        sample_x=make_fixed_sampler(TIMES),
        true_function=evaluate_line,
        noise_sd=make_constant_sd(1.0),
        target_ranges={
            "true_degree_rate": (70, np.inf),
            "confidence_coverage": (85, np.inf),
            "slope_coverage": (75, np.inf),
            "test_mse_coverage": (70, np.inf),
        },
        true_degree=1,
        rho=0.9,
    ),
    Design(
        "A line, AR(1) 0.5, 200 rows",
        sample_x=make_fixed_sampler(TIMES),
        true_function=evaluate_line,
        noise_sd=make_constant_sd(1.0),
        target_ranges={"true_degree_rate": (85, np.inf), "slope_coverage": (85, np.inf)},
        true_degree=1,
        rho=0.5,
    ),
    Design(
        "A bending calibration, 6 levels × 2",
        sample_x=make_fixed_sampler(np.linspace(0, 10, 6), replicate_count=2),
        true_function=lambda x: x - 0.02 * x**2,
        noise_sd=make_constant_sd(0.05),
        target_ranges={"polynomial_rate": (95, np.inf), "confidence_coverage": (88, np.inf)},
        true_degree=2,
    ),
    Design(
        "A line, 10 single standards",
        sample_x=make_fixed_sampler(np.linspace(1, 10, 10)),
        true_function=evaluate_line,
        noise_sd=make_constant_sd(0.3),
        target_ranges={"polynomial_rate": (95, np.inf), "true_degree_rate": (85, np.inf)},
        true_degree=1,
    ),
    Design(
        "4PL, 8 levels × 3",
        sample_x=make_fixed_sampler(DILUTION_SERIES, replicate_count=3),
        true_function=evaluate_4pl,
        noise_sd=make_constant_sd(0.05),
        target_ranges=NONLINEAR_TARGETS,
    ),
    Design(
        "4PL, 4% noise, 8 levels × 2",
        sample_x=make_fixed_sampler(DILUTION_SERIES, replicate_count=2),
        true_function=evaluate_4pl,
        noise_sd=make_relative_sd(0.04, evaluate_4pl),
        target_ranges=NONLINEAR_TARGETS,
    ),
    Design(
        "Michaelis–Menten, 7 levels × 2",
        sample_x=make_fixed_sampler(np.geomspace(0.02, 1.1, 7), replicate_count=2),
        true_function=evaluate_michaelis_menten,
        noise_sd=make_constant_sd(5.0),
        target_ranges=NONLINEAR_TARGETS,
    ),
    Design(
        "A line in log x, 6 levels × 3",
        sample_x=make_fixed_sampler(10.0 ** np.arange(1, 7), replicate_count=3),
        true_function=lambda x: 38 - 3.3 * np.log10(x),
        noise_sd=make_constant_sd(0.15),
        target_ranges=NONLINEAR_TARGETS,
    ),
)
