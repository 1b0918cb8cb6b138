"""A registered family goes through the whole analysis, whichever capabilities it lacks."""

import json
import pickle
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from engine import pipeline
from engine.bias_variance.decomposition import ResamplingSettings
from engine.bias_variance.reference_bootstrap import bootstrap_bias_variance
from engine.bias_variance.reference_fit import estimate_bias_variance
from engine.cli import run_analyze_command
from engine.data.observations import Observations
from engine.data.simulation import SimulationSettings
from engine.errors import InputError
from engine.expressions.nodes import Call, FeatureReference, NumberLiteral
from engine.fit import fit_dataset
from engine.inference.prediction import predict_with_intervals
from engine.inference.settings import InferenceSettings
from engine.models.base import Capabilities, Equation, FitPath, FittedModel, ModelFamily, ParameterEstimates
from engine.models.nonlinear import build_catalog_family
from engine.models.nonlinear.catalog import MODEL_CATALOG, compute_example_values
from engine.models.registry import NONPARAMETRIC_FAMILIES, FamilyFactory
from engine.models.settings import ModelSettings
from engine.noise.model import NoiseModel
from engine.noise.variance_functions import CONSTANT_VARIANCE, PowerVariance
from engine.pipeline.context import Evaluator, Request
from engine.progress import Progress, run_to_completion
from engine.settings.project import Project
from tests.support.factories import make_project, open_test_set

NOISE_SD = 0.3
TRUE_FORMULA = "1 + x1 - 1.5x2^2"
NEIGHBOR_COUNTS = (40, 20, 10, 5, 2)
PENALTIES_BY_DEGREE = (
    (0, 1e3, 1e6, 1e6),
    (0, 0.1, 1e6, 1e6),
    (0, 0.1, 10, 1e3),
    (0, 0.1, 0.1, 10),
    (0, 0.01, 0.01, 0.01),
)
"""For each candidate, the ridge penalty on the terms of degree 0 to 3."""


@dataclass(frozen=True)
class ExampleFamily(ModelFamily):
    """A family whose candidates are fitted independently, by `model_class`."""

    def fit(self, observations):
        yield Progress(0.0)
        return ExampleFitPath(self, observations, [self.model_class(self, index, observations) for index in range(5)])


@dataclass(frozen=True, eq=False)
class ExampleFitPath(FitPath):
    models: list[FittedModel]
    complexity_indices = range(5)

    def get_model(self, complexity_index):
        return self.models[complexity_index]


class ExampleModel(FittedModel):
    @cached_property
    def rss(self):
        return float(self.compute_residuals(self.observations) ** 2 @ self.observations.weights)


class NeighborModel(ExampleModel):
    @property
    def neighbor_count(self):
        return min(NEIGHBOR_COUNTS[self.complexity_index], len(self.observations))

    @property
    def effective_dof(self):
        return len(self.observations) / self.neighbor_count

    def predict(self, x):
        _, indices = KDTree(self.observations.x.T).query(x.T, self.neighbor_count)
        return np.average(self.observations.y[indices], axis=1, weights=self.observations.weights[indices])


class NeighborFamily(ExampleFamily):
    """k nearest neighbors, which has neither a Jacobian nor an equation."""

    key, title, model_class = "knn", "Nearest neighbors", NeighborModel
    capabilities = Capabilities(has_parameters=False, has_equation=False, has_jacobian=False, has_path_basis=False)

    def format_model_name(self, complexity_index):
        return f"the mean of {NEIGHBOR_COUNTS[complexity_index]} neighbors"


class RidgeModel(ExampleModel):
    @cached_property
    def exponents(self):
        """The exponents of the monomials up to degree 3, of shape (term_count, feature_count)."""
        return np.array([powers for powers in product(range(4), repeat=len(self.observations.x)) if sum(powers) <= 3])

    def evaluate_terms(self, x):
        powers = np.array([np.ones_like(x), x, x * x, x * x * x])
        return powers[self.exponents, np.arange(len(x))].prod(axis=1)

    @cached_property
    def whitening_matrix(self):
        terms = self.evaluate_terms(self.observations.x)
        penalties = np.take(PENALTIES_BY_DEGREE[self.complexity_index], self.exponents.sum(axis=1))
        return np.linalg.inv(np.linalg.cholesky((terms * self.observations.weights) @ terms.T + np.diag(penalties)))

    def compute_whitened_jacobian(self, x):
        return self.whitening_matrix @ self.evaluate_terms(x)

    @cached_property
    def parameters(self):
        effects = self.compute_whitened_jacobian(self.observations.x) @ (
            self.observations.weights * self.observations.y
        )
        names = tuple("b" + "".join(map(str, powers)) for powers in self.exponents)
        return ParameterEstimates(names, effects @ self.whitening_matrix, self.whitening_matrix.T)

    @cached_property
    def effective_dof(self):
        return float((self.compute_whitened_jacobian(self.observations.x) ** 2 @ self.observations.weights).sum())

    def predict(self, x):
        return self.parameters.values @ self.evaluate_terms(x)

    def build_equation(self):
        terms = []
        for value, powers in zip(self.parameters.values.tolist(), self.exponents, strict=True):
            term = NumberLiteral(value, is_fitted=True)
            for feature_index in np.repeat(range(len(powers)), powers).tolist():
                term = Call("*", (term, FeatureReference(feature_index)))
            terms.append(term)
        return Equation(Call("+", tuple(terms)))


class RidgeFamily(ExampleFamily):
    """Ridge regression with one penalty for each degree. The penalties vary independently, so no basis is shared."""

    key, title, model_class = "ridge", "Ridge", RidgeModel
    capabilities = Capabilities(is_penalized=True, has_path_basis=False)

    def format_model_name(self, complexity_index):
        return "the ridge regression"


FAMILIES = frozendict(knn=NeighborFamily(), ridge=RidgeFamily())
for_each_family = pytest.mark.parametrize("key", FAMILIES)


@pytest.fixture(autouse=True)
def registered_families(monkeypatch):
    for key, family in FAMILIES.items():
        factory = FamilyFactory(family.title, lambda _, family=family: family, accepts_multiple_predictors=True)
        monkeypatch.setitem(NONPARAMETRIC_FAMILIES, key, factory)


def compute_true_values(x):
    return 1 + x[0] - 1.5 * x[1] ** 2


def draw_rows(rng, row_count=300):
    x = rng.uniform(-1, 1, (2, row_count))
    return x, compute_true_values(x) + rng.normal(0, NOISE_SD, row_count)


def build_evaluator(key, x, y):
    model, resampling = ModelSettings(family_key=key), ResamplingSettings(repetition_count=30)
    return Evaluator(
        Request(make_project(x, y, weighting="auto", correlation="auto", model=model, resampling=resampling))
    )


def fit_rows(key, x, y):
    evaluator = build_evaluator(key, x, y)
    return fit_dataset(evaluator.get(pipeline.get_split_dataset), evaluator.request.project.fit_settings)


def compute_coverage(lower, values, upper):
    return np.mean((lower <= values) & (values <= upper))


@for_each_family
def test_complexity_with_lowest_validation_error_is_selected(key):
    x, y = draw_rows(np.random.default_rng(0))
    evaluator, fit = build_evaluator(key, x, y), pickle.loads(pickle.dumps(fit_rows(key, x, y)))
    validation_mse = evaluator.get(pipeline.get_selected_candidate).validation_curve.validation_scores.mse
    assert fit.result.family_key == key
    assert 0 < fit.selected_model.complexity_index == validation_mse.argmin() < 4
    graph_result = evaluator.get(pipeline.get_fit_result)
    assert_array_equal(fit.result.compute_variance_and_leverage(x), graph_result.compute_variance_and_leverage(x))
    assert evaluator.get(pipeline.get_selected_model).noise_model is evaluator.get(pipeline.get_noise_model)


@for_each_family
@pytest.mark.parametrize("sd_slope", [0, 0.45, 0.9], ids=["constant noise", "unweighted", "weighted"])
def test_intervals_have_nominal_coverage(key, sd_slope):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(6):
        x = rng.uniform(-1, 1, (2, 600))
        true_values = compute_true_values(x)
        y = true_values + rng.normal(0, NOISE_SD * (1 + sd_slope * x[0]))
        result = predict_with_intervals(fit_rows(key, x[:, :300], y[:300]).result, x[:, 300:], InferenceSettings())
        prediction_coverage = compute_coverage(result.prediction_lower, y[300:], result.prediction_upper)
        band_coverage = compute_coverage(result.confidence_lower, true_values[300:], result.confidence_upper)
        coverages.append((prediction_coverage, band_coverage))
    prediction_coverage, band_coverage = np.mean(coverages, axis=0)
    assert 0.93 < prediction_coverage < 0.98
    assert band_coverage > 0.85


def test_bootstrap_leverage_of_neighbors_is_one_over_k():
    evaluator = build_evaluator("knn", *draw_rows(np.random.default_rng(0)))
    fit_result = evaluator.get(pipeline.get_fit_result)
    _, leverages = fit_result.compute_variance_and_leverage(fit_result.observations.x)
    assert leverages.mean() == pytest.approx(1 / fit_result.model.neighbor_count, rel=0.1)
    assert evaluator.get(pipeline.get_diagnostics).standardized_residuals.std() == pytest.approx(1, rel=0.1)


@for_each_family
def test_autocorrelated_noise_is_supported(key):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (2, 300)), rng.normal(0, NOISE_SD, 300)
    for index in range(1, len(noise)):
        noise[index] += 0.8 * noise[index - 1]
    evaluator = build_evaluator(key, x, compute_true_values(x) + noise)
    fit_result = evaluator.get(pipeline.get_fit_result)
    assert fit_result.noise_model.autocorrelation
    # Most of the variance is that of the noise's mean, which the autocorrelation inflates about ninefold.
    assert fit_result.compute_variance_and_leverage(x)[0].min() > 4 * noise.var() / len(noise)
    assert evaluator.get(pipeline.get_bias_variance).variance.min() > 4 * noise.var() / len(noise)


@for_each_family
def test_test_score_is_close_to_noise_variance(key):
    evaluator = open_test_set(build_evaluator(key, *draw_rows(np.random.default_rng(0), 1000)))
    complexity_index = evaluator.get(pipeline.get_selected_model).complexity_index
    test_mse = evaluator.get(pipeline.get_selected_test_scores).scores.mse[complexity_index]
    assert test_mse == pytest.approx(NOISE_SD**2, rel=0.3)


def compute_exact_components(family, training_x, x):
    """Return the squared bias and variance at `x` of a linear smoother, from its response to each unit vector."""

    def predict(y):
        fit_path = run_to_completion(family.fit(Observations(training_x, y)))
        return np.array([model.predict(x) for model in fit_path.models])

    bias = predict(compute_true_values(training_x)) - compute_true_values(x)
    variance = NOISE_SD**2 * sum(predict(y) ** 2 for y in np.eye(training_x.shape[1]))
    return (bias**2).mean(axis=1), variance.mean(axis=1)


@for_each_family
def test_decomposition_of_loaded_data_matches_exact_values(key):
    decomposition = build_evaluator(key, *draw_rows(np.random.default_rng(0), 150)).get(pipeline.get_bias_variance)
    x = decomposition.fit_path.observations.x
    squared_bias, variance = compute_exact_components(FAMILIES[key], x, x)
    assert_allclose(decomposition.variance, variance, rtol=0.3)
    assert_allclose(decomposition.squared_bias, squared_bias, rtol=0.3, atol=0.002)
    assert decomposition.ensemble.decompose_at(2, x).variance.mean() == pytest.approx(variance[2], rel=0.3)


def test_bootstrap_decomposition_matches_closed_form():
    evaluator = build_evaluator("polynomial", *draw_rows(np.random.default_rng(0), 100))
    arguments = evaluator.get(pipeline.get_validation_curve).fit_path, evaluator.get(pipeline.get_reference_fit), 200
    actual = run_to_completion(bootstrap_bias_variance(*arguments)).estimated_components
    expected = run_to_completion(estimate_bias_variance(*arguments)).estimated_components
    for name, expected_values in vars(expected).items():
        assert_allclose(getattr(actual, name), expected_values, rtol=0.1, atol=3e-4, err_msg=name)


def build_simulation_evaluator(key, resampling, formula=TRUE_FORMULA):
    simulation = SimulationSettings(formula=formula, sigma=NOISE_SD, training_row_count=60, test_row_count=100)
    return Evaluator(
        Request(Project(simulation=simulation, model=ModelSettings(family_key=key), resampling=resampling))
    )


@for_each_family
def test_decomposition_of_simulation_matches_exact_values(key):
    evaluator = build_simulation_evaluator(key, ResamplingSettings(repetition_count=24))
    decomposition = evaluator.get(pipeline.get_bias_variance)
    grid = evaluator.request.project.simulation.build_evaluation_grid()[:, ::8]
    squared_bias, variance = compute_exact_components(FAMILIES[key], decomposition.fit_path.observations.x, grid)
    assert_allclose(decomposition.variance, variance, rtol=0.35)
    assert_allclose(decomposition.squared_bias, squared_bias, rtol=0.2, atol=0.003)


@for_each_family
def test_variance_in_random_design_follows_effective_dof(key):
    resampling = ResamplingSettings(repetition_count=20, resample_inputs=True)
    decomposition = build_simulation_evaluator(key, resampling, "1 + x - 1.5x^2").get(pipeline.get_bias_variance)
    # The last candidate has 60 / 2 effective parameters for k nearest neighbors, and 4 for the ridge.
    expected_variance = NOISE_SD**2 * decomposition.fit_path.effective_dof[-1] / 60
    assert decomposition.variance[-1] == pytest.approx(expected_variance, rel=0.5)
    assert decomposition.squared_bias.argmax() == 0


def test_variance_by_sample_size_is_simulated_without_path_basis():
    evaluator = build_simulation_evaluator("ridge", ResamplingSettings(repetition_count=20), "1 + x - 1.5x^2")
    decomposition = evaluator.get(pipeline.get_bias_variance_by_sample_size)
    expected_variance = 4 * NOISE_SD**2 / decomposition.sample_sizes[-1]
    assert decomposition.variance[-1, -1] == pytest.approx(expected_variance, rel=0.5)


def test_only_families_that_accept_multiple_predictors_are_compared():
    x, y = draw_rows(np.random.default_rng(0))
    comparison = build_evaluator("auto", x, y).get(pipeline.get_model_comparison)
    assert [candidate.family.key for candidate in comparison.alternatives] == list(FAMILIES)
    with pytest.raises(InputError, match="A spline takes one numeric predictor"):
        fit_rows("spline", x, y)


def test_missing_equation_is_reported():
    with pytest.raises(InputError, match=r"There is no equation for the mean of \d+ neighbors"):
        build_evaluator("knn", *draw_rows(np.random.default_rng(0))).get(pipeline.get_equation)


def test_parameters_require_jacobian():
    with pytest.raises(ValueError, match="has_parameters=False"):
        replace(NeighborFamily.capabilities, has_parameters=True)


@pytest.mark.parametrize("key", ["knn", "ridge"])
def test_analyze_reports_model_and_test_score(key, tmp_path):
    path = tmp_path / "data.csv"
    np.savetxt(path, np.vstack(draw_rows(np.random.default_rng(0))).T, delimiter=",", header="a,b,y", comments="")
    options = ["--x", "a", "--x", "b", "--y", "y", "--model", key, "--json"]
    options += ["--report", str(tmp_path / "report.html"), "--results", str(tmp_path / "results.xlsx")]
    results = json.loads(run_analyze_command([str(path), *options]))
    assert results["model"]["family"] == key
    assert results["model"]["test_mse"] == pytest.approx(NOISE_SD**2, rel=0.5)


def test_constant_variance_keeps_its_identity_after_pickling():
    noise_model, power_variance = pickle.loads(pickle.dumps((NoiseModel(), PowerVariance(0, 2.0))))
    assert noise_model.variance_function is CONSTANT_VARIANCE
    assert power_variance.exponent == 2


def build_example_observations(definition):
    x = np.linspace(0.02, 1, 30)
    if definition.key == "arrhenius":
        x = 290 + 60 * x
        y = 1e11 * np.exp(-9000 / x)
    elif definition.key == "steinhart-hart":
        x = np.geomspace(1e3, 1e5, len(x))
        y = 1 / (1.1e-3 + 2.3e-4 * np.log(x) + 9e-8 * np.log(x) ** 3)
    else:
        y = compute_example_values(definition, x)
    return Observations(x[None], y * np.random.default_rng(0).normal(1, 1e-4, len(x)))


@pytest.mark.parametrize("definition", MODEL_CATALOG, ids=lambda definition: definition.key)
def test_catalog_model_survives_pickling(definition):
    family = build_catalog_family(definition.key, ecx_percentages=[90])
    observations = build_example_observations(definition)
    single_model = run_to_completion(family.fit_candidate(observations, 0))
    batched_model, _ = run_to_completion(family.fit_separately([observations] * 2, 0))
    for model in (single_model, batched_model):
        restored = pickle.loads(pickle.dumps(model))
        assert restored.family == family
        assert_array_equal(restored.predict(observations.x), model.predict(observations.x))
        assert_array_equal(restored.parameters.parameter_jacobian, model.parameters.parameter_jacobian)
