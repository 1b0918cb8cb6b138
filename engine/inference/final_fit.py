"""The refit of the selected model, with the estimate of its covariance."""

from dataclasses import replace

from engine import limits
from engine.data.dataset import Dataset
from engine.inference.result import FitResult, fit_selected_model
from engine.model_selection.candidates import apply_x_scale, limit_term_count
from engine.model_selection.degree_sweep import MAX_NOISE_SEARCH_TERMS, DegreeSweep
from engine.model_selection.model_comparison import SelectedModel
from engine.model_selection.settings import CorrelationMode, FitSettings
from engine.models.base import ModelFamily
from engine.progress import Job
from engine.splits.split_dataset import SplitDataset, SubsetName
from engine.steps import StepRunner

EXTRA_REFERENCE_DEGREES = 4


def fit_final_model(
    split_dataset: SplitDataset,
    settings: FitSettings,
    sweep: DegreeSweep | None,
    selected: SelectedModel,
    run_step: StepRunner,
    *,
    exclude_outliers: bool = False,
) -> FitResult:
    """Fit `selected` to the rows that `settings.refit_on` names, and estimate its uncertainty."""
    return run_step(
        "Fitting without the gross errors" if exclude_outliers else "Fitting the final model",
        _fit_subset,
        split_dataset,
        settings.refit_on,
        selected,
        _build_reference_family(split_dataset.dataset, sweep)
        if sweep and sweep.is_truncated_at(selected.family)
        else None,
        settings.correlation,
        absolute_sigma=settings.absolute_sigma,
        is_simulation=settings.is_simulation,
        exclude_outliers=exclude_outliers,
    )


def _build_reference_family(dataset: Dataset, sweep: DegreeSweep) -> ModelFamily | None:
    """Return polynomials beyond the sweep's last degree, which show the bias that a truncated sweep leaves."""
    max_degree = min(sweep.polynomials.max_degree + EXTRA_REFERENCE_DEGREES, limits.MAX_DEGREE)
    extended = limit_term_count(sweep.polynomials.with_max_degree(max_degree), 2 * MAX_NOISE_SEARCH_TERMS)
    return apply_x_scale(extended, dataset) if extended.max_degree > sweep.polynomials.max_degree else None


def _fit_subset(
    split_dataset: SplitDataset,
    subset_name: SubsetName,
    selected: SelectedModel,
    reference_family: ModelFamily | None,
    correlation: CorrelationMode,
    *,
    absolute_sigma: bool,
    is_simulation: bool,
    exclude_outliers: bool,
) -> Job[FitResult]:
    subset = split_dataset.select_subset(subset_name)
    if exclude_outliers:
        subset = subset.without_rows(selected.noise_model.outlier_indices)
    if correlation == "none":
        subset = replace(subset, has_replicates=False)
    return fit_selected_model(
        split_dataset.dataset,
        subset,
        selected,
        absolute_sigma=absolute_sigma,
        adjust_for_misspecification=correlation == "auto" and not is_simulation,
        reference_family=reference_family,
    )
