"""The final model as a calibration curve: inverse predictions, and a lab run's samples, acceptance and limits."""

import numpy as np

from engine.arrays import FloatArray
from engine.calibration.acceptance import RunAcceptance, evaluate_run_acceptance
from engine.calibration.curve import (
    CalibrationCurve,
    build_calibration_curve,
    build_reading_design_points,
    can_be_calibration_data,
    has_ratio_scale_x,
    invert_at_design_points,
    is_usable_calibration,
)
from engine.calibration.detection_limits import DetectionLimits, compute_detection_limits
from engine.calibration.flags import flag_samples
from engine.calibration.inverse_prediction import InversePredictions, InversionGrid
from engine.calibration.samples import (
    BackCalculation,
    ReplicateResults,
    SampleResults,
    SampleTable,
    StringArray,
    average_replicates,
    back_calculate_readings,
    build_sample_table,
    get_sample_types,
    quantify_samples,
)
from engine.calibration.settings import CHROMATOGRAPHY_CRITERIA, LIGAND_BINDING_CRITERIA, AcceptanceCriteria
from engine.calibration.weighting_comparison import ScoredWeighting, compare_weightings
from engine.data.dataset import Dataset
from engine.data.predictors import Predictor
from engine.data.sample_columns import find_dilution_column, find_sample_name_column
from engine.data.sample_types import UNKNOWN
from engine.data.table import Column, Table
from engine.data.user_input import PredictionQuery, parse_query
from engine.errors import InputError
from engine.graph.node import node
from engine.inference.settings import InferenceSettings
from engine.pipeline.context import Context
from engine.pipeline.data import get_dataset
from engine.pipeline.fit import get_fit_result, get_selected_model
from engine.pipeline.sources import get_simulation
from engine.pipeline.test_set import get_cell_mask, get_final_subset_name, get_split_dataset, mask_query
from engine.progress import Job

LIGAND_BINDING_FAMILY_KEYS = ("4pl", "5pl", "logistic")


def _read_inference_settings(context: Context) -> InferenceSettings:
    return context.read_project(lambda project: project.inference)


@node
def get_inverse_query(context: Context) -> PredictionQuery:
    """Return the readings to find x for, without sealed cells."""
    return mask_query(context, context.read_project(lambda project: project.inverse_query))


@node
def get_varying_predictors(context: Context) -> tuple[Predictor, ...]:
    """Return the predictors that a file of readings gives for each row. One predictor is left to solve for."""
    predictors = get_dataset(context).predictors
    if len(predictors) == 1 or not (table := get_inverse_query(context).table):
        return ()
    fixed_names = context.read_project(lambda project: {predictor.name for predictor in project.fixed_predictors})
    free = [predictor for predictor in predictors if predictor.name not in fixed_names]
    provided = [predictor for predictor in free if predictor.name in table.column_index_by_name]
    return tuple(free[1:] if provided == free else provided)


@node
def get_calibration(context: Context) -> CalibrationCurve:
    """Return the final model as a function of the one predictor that is solved for."""
    fixed_predictors = context.read_project(lambda project: project.fixed_predictors)
    return build_calibration_curve(get_fit_result(context), fixed_predictors, get_varying_predictors(context))


@node
def is_calibration(context: Context) -> bool:
    """Return whether the fitted rows are standards, so that back-calculating their x tests the curve."""
    dataset = get_dataset(context)
    if not has_ratio_scale_x(dataset):
        return False
    return dataset.sample_types is not None or is_usable_calibration(get_calibration(context))


@node
def get_inversion_grid(context: Context) -> InversionGrid:
    """Return the curve's monotonic pieces, within which roots are sought."""
    return get_calibration(context).inversion_grid


def make_response_predictor(dataset: Dataset) -> Predictor:
    """Describe the response as a predictor, which is the form that `parse_query` takes."""
    return Predictor(str(dataset.column_settings.y), dataset.y_title)


@node
def get_readings(context: Context) -> FloatArray:
    """Return the readings of the inverse query, of shape (reading_count,)."""
    return parse_query(get_inverse_query(context), [make_response_predictor(get_dataset(context))]).ravel()


@node
def get_reading_covariates(context: Context) -> FloatArray:
    """Return the predictors' values for each reading, of shape (feature_count, reading_count)."""
    predictors = get_varying_predictors(context)
    values = (
        parse_query(get_inverse_query(context), predictors) if predictors else np.empty((0, len(get_readings(context))))
    )
    return build_reading_design_points(get_calibration(context), predictors, values)


@node(status_text="Finding x from y")
def get_inverse_predictions(context: Context) -> Job[InversePredictions]:
    """Return every x that gives each reading, with its interval."""
    calibration, readings, settings = get_calibration(context), get_readings(context), _read_inference_settings(context)
    if get_varying_predictors(context):
        return invert_at_design_points(calibration, get_reading_covariates(context), readings, settings)
    return calibration.invert(readings, settings)


@node
def get_back_calculation(context: Context) -> Job[BackCalculation]:
    """Return each fitted row's x as it is calculated from its y."""
    fit_result, calibration = get_fit_result(context), get_calibration(context)
    readings = fit_result.dataset.response_column.values[fit_result.table_row_indices]
    x = fit_result.observations.x[calibration.predictor.first_feature_index]
    return back_calculate_readings(calibration, readings, x, _read_inference_settings(context))


@node(status_text="Comparing weightings")
def get_weighting_scores(context: Context) -> Job[list[ScoredWeighting]]:
    """Return the scores of the final model under each of the standard weightings."""
    subset = get_split_dataset(context).select_subset(get_final_subset_name(context))
    fit_result, selected = get_fit_result(context), get_selected_model(context)
    return compare_weightings(fit_result, subset, selected, has_standards=is_calibration(context))


@node
def has_samples(context: Context) -> bool:
    """Return whether the rows are standards and unknowns. An ordinary dataset that lacks a few x is not."""
    if get_simulation(context):
        return False
    dataset = get_dataset(context)
    if dataset.sample_types or is_calibration(context):
        return True
    if not can_be_calibration_data(dataset):
        return False
    assay = context.read_project(lambda project: project.assay)
    if assay.name_column or assay.dilution_column or assay.acceptance_criteria:
        return True
    return bool((get_sample_types(dataset) == UNKNOWN).any()) and is_usable_calibration(get_calibration(context))


@node
def should_show_samples(context: Context) -> bool:
    """Return whether to show the Samples tab. It stays on an error that one of its own settings may cause."""
    try:
        return has_samples(context)
    except InputError:
        return context.read_project(
            lambda project: bool(project.sources and (project.assay.type_column or project.assay.sample_type_mappings))
        )


@node
def get_masked_table(context: Context) -> Table:
    """Return the group's table with its sealed cells empty."""
    return get_cell_mask(context).apply(get_dataset(context).table)


@node
def get_name_column(context: Context) -> Column | None:
    """Return the column that names the samples."""
    name = context.read_project(lambda project: project.assay.name_column)
    return find_sample_name_column(get_masked_table(context), get_dataset(context).column_settings, name)


@node
def get_dilution_column(context: Context) -> Column | None:
    """Return the column of dilution factors."""
    name = context.read_project(lambda project: project.assay.dilution_column)
    return find_dilution_column(get_masked_table(context), get_dataset(context).column_settings, name)


@node
def get_sample_entries(context: Context) -> SampleTable:
    """Return the run's samples: every row but those of a sealed test set."""
    dataset, mask = get_dataset(context), get_cell_mask(context)
    is_sealed = mask.row_mask if dataset.column_settings.y in mask.column_names else None
    row_indices = np.arange(dataset.table.row_count) if is_sealed is None else np.flatnonzero(~is_sealed)
    x_name = get_calibration(context).predictor.name
    return build_sample_table(dataset, row_indices, x_name, get_name_column(context), get_dilution_column(context))


@node(status_text="Reading the samples off the curve")
def get_samples(context: Context) -> Job[SampleResults]:
    """Return each sample's calculated x, with its interval."""
    return quantify_samples(get_calibration(context), get_sample_entries(context), _read_inference_settings(context))


@node
def get_replicate_means(context: Context) -> Job[ReplicateResults]:
    """Return the results of the samples that were measured more than once."""
    return average_replicates(get_calibration(context), get_samples(context), _read_inference_settings(context))


@node
def get_default_criteria(context: Context) -> AcceptanceCriteria:
    """Return the acceptance criteria that suit the final model's family."""
    is_ligand_binding = get_fit_result(context).family_key in LIGAND_BINDING_FAMILY_KEYS
    return LIGAND_BINDING_CRITERIA if is_ligand_binding else CHROMATOGRAPHY_CRITERIA


@node
def get_acceptance(context: Context) -> RunAcceptance | None:
    """Return the run's acceptance, or None where x is no amount, so that percentages of it mean nothing."""
    if not has_ratio_scale_x(get_dataset(context)):
        return None
    criteria = context.read_project(lambda project: project.assay.acceptance_criteria)
    return evaluate_run_acceptance(get_samples(context), criteria or get_default_criteria(context))


@node
def has_verdict(context: Context) -> bool:
    """Return whether to say that the run passes or fails, which takes sample types or specified criteria."""
    has_criteria = context.read_project(lambda project: project.assay.acceptance_criteria is not None)
    return has_criteria or get_dataset(context).sample_types is not None


@node
def is_run_accepted(context: Context) -> bool | None:
    """Return whether the run passes, or None where it has no verdict."""
    if not (has_samples(context) and has_verdict(context)):
        return None
    try:
        acceptance = get_acceptance(context)
    except InputError:
        return False
    return acceptance.is_accepted if acceptance else None


@node
def get_failing_entry_indices(context: Context) -> tuple[int, ...]:
    """Return the indices of the samples that fail and are not excluded, the worst first."""
    if not (acceptance := get_acceptance(context)):
        return ()
    failing = np.flatnonzero(acceptance.failure_mask & ~get_sample_entries(context).is_excluded)
    excess = np.abs(get_samples(context).accuracy[failing] - 1) / acceptance.tolerance[failing]
    return tuple(failing[np.argsort(-excess, kind="stable")].tolist())


@node
def get_detection_limits(context: Context) -> Job[DetectionLimits] | None:
    """Return the limits of detection and quantification, where x is an amount."""
    if not has_ratio_scale_x(get_dataset(context)):
        return None
    alpha = context.read_project(lambda project: project.assay.alpha)
    return compute_detection_limits(get_calibration(context), _read_inference_settings(context), alpha)


@node
def get_sample_flags(context: Context) -> StringArray:
    """Return each sample's warnings."""
    calibration, samples = get_calibration(context), get_samples(context)
    return flag_samples(calibration, samples, get_detection_limits(context), get_acceptance(context))
