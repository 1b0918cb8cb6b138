"""Monte Carlo estimates of bias and variance for simulations, against exact values and explicit refitting."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from engine import pipeline
from engine.data.simulation import PRESET_FORMULAS, SimulationSettings
from engine.models.settings import ModelSettings
from engine.progress import run_to_completion
from tests.support.bias_variance_cases import DECAY_SIMULATION, compute_smoother_matrix
from tests.support.evaluators import make_simulation_evaluator
from tests.support.memory import measure_peak_memory

SIMULATIONS = {
    "default": SimulationSettings(),
    "heavy_tails": SimulationSettings(noise_kind="heavy", formula="sin(3x)", training_row_count=50, spacing="random"),
    "heteroscedastic": SimulationSettings(noise_kind="growing", formula="exp(x)"),
    "weighted": SimulationSettings(noise_kind="growing", formula="exp(x)", is_weighted=True),
    "three_predictors": SimulationSettings(formula=PRESET_FORMULAS["Three predictors"], training_row_count=80),
}
PEAK_SIMULATION = SimulationSettings(
    formula="1 / (1 + 25x^2)", sigma=0.1, training_row_count=60, noise_kind="growing", test_row_count=0
)
EVALUATION_GRID = np.linspace(-1, 1, 201)


def decompose_simulation(simulation, **options):
    return make_simulation_evaluator(simulation, **options).get(pipeline.get_bias_variance)


def assert_estimates_converge(decomposition):
    """Assert that every estimated component is within 4.5 standard errors of its exact value."""
    for name, estimates in vars(decomposition.estimated_components).items():
        errors = abs(estimates - getattr(decomposition.exact_components, name))
        assert (errors < 4.5 * getattr(decomposition.standard_errors, name)).all(), name


@pytest.fixture(scope="module", params=SIMULATIONS)
def decomposition(request):
    return decompose_simulation(SIMULATIONS[request.param], repetition_count=4000)


@pytest.fixture(scope="module", params=[False, True], ids=["unweighted", "weighted"])
def spline_evaluator(request):
    simulation = replace(PEAK_SIMULATION, is_weighted=request.param)
    return make_simulation_evaluator(simulation, model=ModelSettings(family_key="spline"), repetition_count=3000)


def test_components_sum_to_prediction_error(decomposition):
    components = decomposition.estimated_components
    total = components.squared_bias + components.variance + decomposition.noise_variance
    assert_allclose(total, components.prediction_error, rtol=1e-12)


def test_polynomial_estimates_converge_to_exact_values(decomposition):
    assert_estimates_converge(decomposition)


def test_spline_estimates_converge_to_exact_values(spline_evaluator):
    assert_estimates_converge(spline_evaluator.get(pipeline.get_bias_variance))


def test_exact_polynomial_components_match_smoother_matrix():
    simulation = SIMULATIONS["weighted"]
    x = np.linspace(-1, 1, 24)
    noise_sd = simulation.compute_noise_sd(x[None])
    grid_weights = simulation.compute_weights(EVALUATION_GRID[None])
    smoother = compute_smoother_matrix(x, 2, EVALUATION_GRID, noise_sd**-2)
    bias = smoother @ np.exp(x) - np.exp(EVALUATION_GRID)
    variance = smoother**2 @ noise_sd**2

    actual = decompose_simulation(simulation).exact_components
    assert actual.squared_bias[2] == pytest.approx(np.average(bias**2, weights=grid_weights))
    assert actual.variance[2] == pytest.approx(np.average(variance, weights=grid_weights))


def test_exact_spline_components_match_smoother_matrix(spline_evaluator):
    simulation = spline_evaluator.request.project.simulation
    decomposition = spline_evaluator.get(pipeline.get_bias_variance)
    observations = decomposition.fit_path.observations
    grid = simulation.build_evaluation_grid()
    # A fit to a unit vector gives one row of the transposed smoother matrix.
    unit_fit_paths = [
        run_to_completion(decomposition.fit_path.refit(replace(observations, y=y))) for y in np.eye(len(observations))
    ]
    components = decomposition.exact_components
    for complexity_index in (0, 15, 39):
        smoother = np.array([fit_path.get_model(complexity_index).predict(grid) for fit_path in unit_fit_paths])
        bias = simulation.true_function(observations.x) @ smoother - simulation.true_function(grid)
        variance = simulation.compute_noise_sd(observations.x) ** 2 @ smoother**2
        expected = np.average([bias**2, variance], axis=1, weights=simulation.compute_weights(grid))
        actual = components.squared_bias[complexity_index], components.variance[complexity_index]
        assert_allclose(actual, expected, rtol=1e-5)


def test_pointwise_components_average_to_overall_components():
    decomposition = decompose_simulation(SimulationSettings())
    pointwise = decomposition.ensemble.decompose_at(1, EVALUATION_GRID[None])
    assert pointwise.predictions.var(axis=0).mean() == pytest.approx(0.008113, abs=5e-7)
    assert_allclose(pointwise.squared_bias.mean(), decomposition.squared_bias[1])
    assert_allclose(pointwise.variance.mean(), decomposition.variance[1])


def test_resampled_inputs_match_polyfit_loop():
    rng = np.random.default_rng(0)
    predictions = []
    for x in rng.uniform(-1, 1, (3000, 40)):
        y = 1 + x - 1.5 * x**2 + 0.3 * rng.normal(size=40)
        predictions.append(np.polyval(np.polyfit(x, y, 1), EVALUATION_GRID))
    expected_variance = np.var(predictions, axis=0).mean()

    simulation = SimulationSettings(training_row_count=40)
    decomposition = decompose_simulation(simulation, max_degree=3, repetition_count=3000, resample_inputs=True)
    components = decomposition.estimated_components
    assert decomposition.exact_components is None
    assert components.variance[1] == pytest.approx(expected_variance, abs=6 * decomposition.standard_errors.variance[1])
    assert components.training_error[2] == pytest.approx(0.09 * 37 / 40, rel=0.02)


def test_row_count_limits_degrees_with_resampled_inputs():
    simulation = SimulationSettings(training_row_count=5)
    evaluator = make_simulation_evaluator(simulation, repetition_count=20, resample_inputs=True)
    assert len(evaluator.get(pipeline.get_bias_variance).variance) == 5
    assert len(evaluator.get(pipeline.get_validation_curve).degrees) == 5
    assert np.isfinite(evaluator.get(pipeline.get_bias_variance_by_sample_size).variance[0]).sum() == 3


@pytest.mark.parametrize("resample_inputs", [False, True])
def test_misspecified_formula_matches_curve_fit_loop(resample_inputs):
    def compute_decay(x, amplitude, rate):
        return amplitude * np.exp(-rate * x)

    rng = np.random.default_rng(0)
    grid = np.linspace(0, 2, 201)
    predictions = []
    for _ in range(300):
        x = rng.uniform(0, 2, 20) if resample_inputs else np.linspace(0, 2, 20)
        y = 1 + 4 * np.exp(-3 * x) + 0.15 * rng.normal(size=20)
        parameters, _ = curve_fit(compute_decay, x, y, (4, 1))
        predictions.append(compute_decay(grid, *parameters))
    bias = np.mean(predictions, axis=0) - 1 - 4 * np.exp(-3 * grid)

    model = ModelSettings(family_key="formula", formula="a exp(-b x)")
    actual = decompose_simulation(DECAY_SIMULATION, model=model, repetition_count=150, resample_inputs=resample_inputs)
    assert actual.squared_bias[0] == pytest.approx(np.mean(bias**2), rel=0.35)
    assert actual.variance[0] == pytest.approx(np.var(predictions, axis=0).mean(), rel=0.35)
    assert actual.ensemble.decompose_at(0, grid[None]).variance.mean() == pytest.approx(actual.variance[0])


@pytest.mark.parametrize(
    "simulation",
    [
        pytest.param(SimulationSettings(), id="default"),
        pytest.param(PEAK_SIMULATION, id="heteroscedastic"),
        pytest.param(replace(PEAK_SIMULATION, noise_kind="heavy", spacing="random", test_row_count=7), id="random_x"),
    ],
)
def test_repetitions_continue_random_stream_of_observations(simulation):
    rng = np.random.default_rng(simulation.seed)
    simulation.draw_observations(rng)
    assert simulation.create_repetition_rng().random() == rng.random()


def test_peak_memory_is_independent_of_repetition_count():
    def measure_decomposition_memory(repetition_count):
        evaluator = make_simulation_evaluator(SimulationSettings(), repetition_count=repetition_count)
        # Cache the validation curve, so that it is not part of the measurement.
        evaluator.get(pipeline.get_validation_curve)
        return measure_peak_memory(evaluator, pipeline.get_bias_variance)

    assert measure_decomposition_memory(100_000) < 1.2 * measure_decomposition_memory(5000)
