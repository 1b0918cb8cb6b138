"""The sampling variability of degree selection: how often other samples would select each degree.

A simulation draws new samples. For loaded data, they are bootstrap samples of the fit plus new noise. Each degree's
effect is first shrunk toward zero, or a degree that was selected by chance would be true in every sample.
"""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from engine.arrays import FloatArray, IntArray, iterate_row_blocks, split_into_slices
from engine.data.observations import Observations, compute_design_point_means, concatenate_observations
from engine.data.simulation import SimulationSettings
from engine.errors import InputError
from engine.model_selection.criteria import HELD_OUT_RULES, SelectionCriteria, compute_selection_criteria
from engine.model_selection.held_out_bootstrap import compute_held_out_errors, iterate_partitions, summarize_partition
from engine.model_selection.settings import SelectionRule
from engine.model_selection.validation_curve import ValidationCurve, compute_validation_curve
from engine.models.base import FitPath, FittedModel, build_nested_filter_factors
from engine.models.scores import compute_paired_standard_error
from engine.models.selection_rules import LARGE_SAMPLE_SIZE, find_first_minimum
from engine.noise.model import NoiseModel
from engine.progress import Job, Progress, scale_progress
from engine.splits.folds import FoldedObservations

MAX_OPERATION_COUNT = 2e10
"""The budget for all repetitions together. Large problems get fewer repetitions, down to `MIN_REPETITIONS`."""
MIN_REPETITIONS = 20
SHRINKAGE_MULTIPLIER = 1.5
"""An effect's sum of squares is reduced by this multiple of its expectation under pure noise."""


@dataclass(frozen=True, eq=False)
class SelectionStability:
    """The number of samples in which a rule selected each of `degrees`."""

    degrees: range
    selection_counts: IntArray

    @property
    def selection_frequencies(self) -> FloatArray:
        """The fraction of the samples that selected each degree."""
        return np.asarray(self.selection_counts / max(int(self.selection_counts.sum()), 1), np.float64)


@dataclass(frozen=True, eq=False)
class SelectionBias:
    """For each simulated sample, the lowest validation MSE and the test MSE of the model that attained it."""

    validation_mse: FloatArray
    test_mse: FloatArray

    @property
    def optimism(self) -> float:
        """The mean amount by which the validation MSE underestimates the test MSE."""
        return float(np.mean(self.test_mse - self.validation_mse))

    @property
    def optimism_standard_error(self) -> float:
        """The Monte Carlo standard error of `optimism`."""
        return float(np.std(self.test_mse - self.validation_mse) / np.sqrt(max(len(self.test_mse) - 1, 1)))


def _limit_repetitions(requested_count: int, operations_per_repetition: float) -> int:
    """Return `requested_count`, reduced to fit within `MAX_OPERATION_COUNT`."""
    return min(requested_count, max(int(MAX_OPERATION_COUNT / operations_per_repetition), MIN_REPETITIONS))


def _estimate_operation_count(validation_curve: ValidationCurve, test_row_count: int = 0) -> float:
    """Estimate the operations for computing `validation_curve` on a new sample with `test_row_count` further rows."""
    row_count = len(validation_curve.folds.observations) + test_row_count
    return row_count * max(float(validation_curve.fit_path.effective_dof[-1]), 10) ** 2


def _draw_sample(simulation: SimulationSettings, rng: np.random.Generator) -> tuple[FoldedObservations, Observations]:
    """Draw a new sample, and return its training and validation rows as a holdout split, and its test rows."""
    training_set, validation_set, test_set = simulation.draw_observations(rng)
    observations = concatenate_observations([training_set, validation_set])
    return FoldedObservations(observations, (0, len(training_set), len(observations))), test_set


def simulate_selection_stability(
    validation_curve: ValidationCurve, rule: SelectionRule, simulation: SimulationSettings, requested_count: int
) -> Job[SelectionStability]:
    """Count the degrees that `rule` selects in up to `requested_count` new samples from `simulation`."""
    family, degrees = validation_curve.fit_path.family, validation_curve.degrees
    rng = np.random.default_rng(0)
    simulation = replace(simulation, test_row_count=0)
    repetition_count = _limit_repetitions(requested_count, _estimate_operation_count(validation_curve))
    selection_counts = np.zeros(len(degrees), np.intp)
    for repetition in range(repetition_count):
        progress = repetition / repetition_count
        try:
            folds, _ = _draw_sample(simulation, rng)
            sample_curve = yield from scale_progress(compute_validation_curve(folds, family), progress, progress)
        except InputError:
            continue
        degree = compute_selection_criteria(sample_curve, NoiseModel(), skip_inadmissible=False).degree_by_rule[rule]
        selection_counts[min(degree, degrees[-1]) - degrees.start] += 1
        yield Progress(progress, lambda: SelectionStability(degrees, selection_counts.copy()))
    return SelectionStability(degrees, selection_counts)


def simulate_selection_bias(
    validation_curve: ValidationCurve, simulation: SimulationSettings, requested_count: int
) -> Job[SelectionBias]:
    """Select by the lowest validation error in up to `requested_count` new samples, and score each on a test set."""
    family = validation_curve.fit_path.family
    rng = np.random.default_rng(0)
    simulation = replace(simulation, test_row_count=simulation.test_row_count or SimulationSettings.test_row_count)
    operation_count = _estimate_operation_count(validation_curve, simulation.test_row_count)
    repetition_count = _limit_repetitions(requested_count, operation_count)
    validation_mse, test_mse = [], []
    for repetition in range(repetition_count):
        progress = repetition / repetition_count
        folds, test_set = _draw_sample(simulation, rng)
        sample_curve = yield from scale_progress(compute_validation_curve(folds, family), progress, progress)
        best_index = int(find_first_minimum(sample_curve.validation_scores.mse))
        residuals = sample_curve.fit_path.get_model(sample_curve.degrees[best_index]).compute_residuals(test_set)
        validation_mse.append(sample_curve.validation_scores.mse[best_index])
        test_mse.append(residuals**2 @ test_set.weights / test_set.total_weight)
        yield Progress(progress, lambda: SelectionBias(np.array(validation_mse), np.array(test_mse)))
    return SelectionBias(np.array(validation_mse), np.array(test_mse))


def _find_reference_index(criteria: SelectionCriteria, selected_index: int) -> int:
    """Return the index of the candidate whose residuals estimate the noise.

    It is the most complex one that uses at most half of the degrees of freedom, but no simpler than `selected_index`.
    """
    selector = criteria.selector
    return max(int(np.count_nonzero(selector.effective_dof <= selector.sample_size / 2)) - 1, selected_index)


def _shrink_extra_ss(extra_ss: FloatArray, effective_dof: FloatArray, noise_variance: float) -> FloatArray:
    """Subtract the contribution of noise from `extra_ss`, each candidate's reduction in RSS from the previous one."""
    return np.maximum(extra_ss - SHRINKAGE_MULTIPLIER * noise_variance * np.diff(effective_dof), 0)


def _bootstrap_rss_rule(
    criteria: SelectionCriteria, rule: SelectionRule, selected_index: int, sample_count: int
) -> IntArray:
    """Return the index that an RSS-based `rule` selects in each bootstrap sample.

    The extra sums of squares of nested models are independent noncentral χ² variables, so they are drawn directly.
    """
    selector, reference_index = criteria.selector, _find_reference_index(criteria, selected_index)
    residual_dof = np.maximum(selector.sample_size - selector.effective_dof, 1e-9)
    noise_variance = float(criteria.rss[reference_index] / residual_dof[reference_index])
    # A candidate whose RSS is NaN is far too simple, so a very large effect keeps it from being selected.
    extra_ss = np.nan_to_num(-np.diff(criteria.rss), nan=1e12 * noise_variance)
    noncentralities = _shrink_extra_ss(extra_ss, selector.effective_dof, noise_variance) / noise_variance
    rng = np.random.default_rng(0)
    sampled_extra_ss = rng.noncentral_chisquare(
        np.diff(selector.effective_dof), noncentralities.clip(max=1e15), (sample_count, len(extra_ss))
    )
    components = np.column_stack([sampled_extra_ss, rng.chisquare(residual_dof[-1], sample_count) + 1e-300])
    return selector.select_by_rss(rule, np.cumsum(components[:, ::-1], axis=1)[:, ::-1])


def _average_replicates(folds: FoldedObservations) -> FoldedObservations:
    """Replace replicates by their means, which preserves every difference between two models' held-out errors."""
    if not folds.has_replicates:
        return folds
    fold_means = [
        compute_design_point_means(folds.observations[start:stop]).observations
        for start, stop in pairwise(folds.fold_boundaries)
    ]
    boundaries = tuple(accumulate(map(len, fold_means), initial=0))
    return FoldedObservations(concatenate_observations(fold_means), boundaries, folds.method)


def _compute_shrunk_coefficients(
    fit_path: FitPath, full_model: FittedModel, filter_factors: FloatArray, effective_dof: FloatArray, variance: float
) -> FloatArray:
    """Compute the bootstrap's true coefficients on the whitened Jacobian of `full_model`, for this noise `variance`."""
    observations, simplest_model = fit_path.observations, fit_path.get_model(fit_path.complexity_indices[0])
    coefficients = np.zeros(filter_factors.shape[1])
    for block in iterate_row_blocks(0, len(observations), len(coefficients)):
        batch = observations[block]
        weighted_residuals = simplest_model.compute_residuals(batch) * batch.weights
        coefficients += full_model.compute_whitened_jacobian(batch.x) @ weighted_residuals
    extra_ss = np.diff(filter_factors @ coefficients**2)
    shrinkage_factors = np.sqrt(_shrink_extra_ss(extra_ss, effective_dof, variance) / (extra_ss + 1e-300))
    return np.asarray(coefficients * (shrinkage_factors @ np.diff(filter_factors, axis=0)))


def _bootstrap_held_out_rule(
    validation_curve: ValidationCurve,
    criteria: SelectionCriteria,
    rule: SelectionRule,
    selected_index: int,
    requested_count: int,
) -> Job[SelectionStability]:
    """Count the degrees that one of `HELD_OUT_RULES` selects in up to `requested_count` bootstrap samples."""
    degrees, effective_dof = validation_curve.degrees, criteria.selector.effective_dof
    folds, fit_path = _average_replicates(validation_curve.folds), validation_curve.fit_path
    if folds.observations is not fit_path.observations:
        fit_path = yield from scale_progress(fit_path.refit(folds.observations), 0, 0.1)
    full_model = fit_path.get_model(degrees[-1])
    reference_model = fit_path.get_model(degrees[_find_reference_index(criteria, selected_index)])
    reference_rss = fit_path.rss[reference_model.complexity_index - fit_path.complexity_indices.start]
    variance = float(reference_rss / max(len(folds.observations) - reference_model.effective_dof, 1))
    column_count = round(full_model.effective_dof)
    filter_factors = build_nested_filter_factors(effective_dof, column_count)
    true_coefficients = _compute_shrunk_coefficients(fit_path, full_model, filter_factors, effective_dof, variance)

    # A small sample has too few residuals to resample, so it gets normal noise of the pooled SD.
    is_parametric = len(folds.observations) < LARGE_SAMPLE_SIZE
    pooled_sd = variance**0.5 if is_parametric else None
    partitions = []
    for row_indices in iterate_partitions(folds):
        job = summarize_partition(folds, row_indices, full_model, reference_model, pooled_sd)
        partitions.append((yield from scale_progress(job, 0.1, 0.1)))
    is_holdout = folds.method == "holdout"
    weights = np.array([partition.total_weight for partition in (partitions[1:] if is_holdout else partitions)])
    rng = np.random.default_rng(0)

    def draw_multipliers(*shape: int) -> FloatArray:
        return rng.standard_normal(shape) if is_parametric else rng.integers(0, 2, shape, np.int8) * 2.0 - 1

    selection_counts = np.zeros(len(degrees), np.intp)
    sample_count = _limit_repetitions(requested_count, len(partitions) * len(effective_dof) * column_count**2)
    for batch in split_into_slices(sample_count, max(30_000 // filter_factors.size, 1)):
        batch_size = batch.stop - batch.start
        multipliers = [draw_multipliers(batch_size, partition.multiplier_loadings.shape[1]) for partition in partitions]
        errors = compute_held_out_errors(
            partitions, multipliers, true_coefficients, filter_factors, is_holdout=is_holdout
        )
        standard_errors = compute_paired_standard_error(errors, weights)
        selected_indices = criteria.selector.select_by_validation_error(rule, errors, weights, standard_errors)
        np.add.at(selection_counts, selected_indices, 1)
        progress = 0.1 + 0.9 * batch.start / sample_count
        yield Progress(progress, lambda: SelectionStability(degrees, selection_counts.copy()))
    return SelectionStability(degrees, selection_counts)


def bootstrap_selection_stability(
    validation_curve: ValidationCurve, criteria: SelectionCriteria, rule: SelectionRule, requested_count: int
) -> Job[SelectionStability]:
    """Count the degrees that `rule` selects in up to `requested_count` bootstrap samples of loaded data."""
    degrees, selector = validation_curve.degrees, criteria.selector
    selected_index = degrees.index(criteria.degree_by_rule[rule])
    if selector.is_admissible.sum() < 2 or selector.sample_size <= selector.effective_dof[selected_index]:
        # There is no other degree to select, or no residual from which to estimate the noise.
        selected_indices: IntArray = np.full(requested_count, selected_index)
    elif rule in HELD_OUT_RULES:
        return (yield from _bootstrap_held_out_rule(validation_curve, criteria, rule, selected_index, requested_count))
    else:
        selected_indices = _bootstrap_rss_rule(criteria, rule, selected_index, requested_count)
    return SelectionStability(degrees, np.bincount(selected_indices, minlength=len(degrees)))
