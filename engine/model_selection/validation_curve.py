"""The training and validation errors of every candidate of a family. For polynomials, this is the degree sweep."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from engine.arrays import FloatArray
from engine.data.row_subset import RowSubset
from engine.models.base import FitPath, ModelFamily
from engine.models.scores import HeldOutScores
from engine.noise.model import NoiseModel
from engine.progress import Job, run_to_completion, scale_progress
from engine.splits.folds import FoldedObservations, arrange_folds
from engine.splits.splitters import Split

Metric = Literal["mse", "rmse", "r2"]
MAX_STANDARD_ERROR_ROWS = 4096
"""The size of the sample from which the standard error of the training MSE is estimated."""


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """A family's fits to the training rows, and their held-out errors. Arrays have shape (candidate_count,)."""

    folds: FoldedObservations
    fit_path: FitPath
    validation_scores: HeldOutScores
    baseline_validation_mse: float
    """The validation MSE of predicting the training mean."""
    notes: tuple[str, ...] = ()
    """Sentences for the user that explain why candidates or scores are missing."""
    unvalidated_count: int = 0
    """The number of trailing candidates that were fitted, but that some fold has too few rows to validate."""

    @property
    def degrees(self) -> range:
        """The complexity indices of the candidates, which for a polynomial are its degrees."""
        return self.fit_path.complexity_indices

    @property
    def validated_degrees(self) -> range:
        """The degrees that have a validation error."""
        return self.degrees[: len(self.degrees) - self.unvalidated_count]

    @property
    def training_mse(self) -> FloatArray:
        """The weighted mean squared error of each candidate on the training rows."""
        return self.fit_path.rss / self.fit_path.observations.total_weight

    @property
    def baseline_training_mse(self) -> float:
        """The training MSE of predicting the training mean."""
        fit_path = self.fit_path
        if self.degrees.start == 0 and fit_path.effective_dof[0] == 1 and fit_path.family.capabilities.is_nested:
            # The first candidate is the mean, so its R² must be exactly 0.
            return float(self.training_mse[0])
        return fit_path.observations.total_ss / fit_path.observations.total_weight

    @property
    def training_standard_error(self) -> FloatArray:
        """The standard error of `training_mse`, from the variation between rows."""
        observations = self.fit_path.observations
        sample = observations.subsample(MAX_STANDARD_ERROR_ROWS)
        scores = run_to_completion(self.fit_path.score(sample))
        return np.asarray(scores.standard_error * np.sqrt(len(sample) / len(observations)))


def convert_mse_to_metric(metric: Metric, mse: FloatArray, baseline_mse: float) -> FloatArray:
    """Convert `mse` to `metric`. R² is relative to `baseline_mse`, the MSE of the training mean on the same rows."""
    with np.errstate(all="ignore"):
        match metric:
            case "mse":
                return mse
            case "rmse":
                return np.asarray(np.sqrt(mse.clip(min=0)))
            case "r2":
                return 1 - mse / (baseline_mse or np.nan)


def compute_error_bars(metric: Metric, mse: FloatArray, standard_error: FloatArray, baseline_mse: float) -> FloatArray:
    """Return `metric` at `mse`, and at one `standard_error` below and above it, of shape (3, candidate_count)."""
    mse_with_bounds = np.array([mse, (mse - standard_error).clip(min=0), mse + standard_error])
    return convert_mse_to_metric(metric, mse_with_bounds, baseline_mse)


def compute_validation_curve(
    folds: FoldedObservations, family: ModelFamily, baseline_family: ModelFamily | None = None
) -> Job[ValidationCurve]:
    """Fit and validate every candidate of `family` on `folds`.

    The baseline of R² is the first candidate of `baseline_family`, which defaults to `family`. Pass one whose first
    candidate is the mean, if that of `family` is not.
    """
    result = baseline_result = yield from scale_progress(family.validate(folds), 0, 0.95)
    if baseline_family is not None:
        baseline_result = yield from scale_progress(baseline_family.validate(folds), 0.95, 1)
    return ValidationCurve(folds, result.fit_path, result.scores, float(baseline_result.scores.mse[0]), result.notes)


def _append_nan_rows(values: FloatArray, row_count: int) -> FloatArray:
    return np.concatenate([values, np.full((row_count, *values.shape[1:]), np.nan)])


def append_unvalidated_candidates(validation_curve: ValidationCurve) -> Job[ValidationCurve]:
    """Append the candidates that the training rows determine but some fold does not. Their scores are NaN."""
    family, scores = validation_curve.fit_path.family, validation_curve.validation_scores
    fit_path = yield from family.fit(validation_curve.folds.training_observations)
    unvalidated_count = len(fit_path.complexity_indices) - len(validation_curve.degrees)
    if unvalidated_count <= 0:
        return validation_curve
    padded_scores = replace(
        scores,
        mse=_append_nan_rows(scores.mse, unvalidated_count),
        standard_error=_append_nan_rows(scores.standard_error, unvalidated_count),
        unit_errors=_append_nan_rows(scores.unit_errors, unvalidated_count),
    )
    return replace(
        validation_curve,
        fit_path=fit_path,
        validation_scores=padded_scores,
        notes=(f"No rows can be spared to validate {family.format_model_name(validation_curve.degrees.stop)}.",),
        unvalidated_count=unvalidated_count,
    )


def build_weighted_folds(subset: RowSubset, split: Split, noise_model: NoiseModel) -> FoldedObservations:
    """Arrange the rows of `subset` into the folds of `split`, with the weights of `noise_model`."""
    subset_split = replace(split, unit_ids=None if split.unit_ids is None else split.unit_ids[subset.row_indices])
    observations = noise_model.apply_weights(subset.observations)
    return arrange_folds(observations, split.split_labels[subset.row_indices], subset_split)
