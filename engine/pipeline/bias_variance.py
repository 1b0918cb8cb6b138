"""Bias and variance of the family in view and of every family, and how they change with the sample size."""

from dataclasses import replace

from engine.bias_variance.decomposition import BiasVarianceDecomposition
from engine.bias_variance.family_comparison import CandidateDecomposition, ErrorDecomposer, fit_reference
from engine.bias_variance.learning_curve import (
    LearningCurve,
    SampleSizeDecomposition,
    compute_learning_curve,
    extrapolate_sample_sizes,
    simulate_sample_sizes,
)
from engine.bias_variance.reference_fit import ReferenceFit
from engine.data.simulation import SimulationSettings
from engine.graph.node import node
from engine.model_selection.model_comparison import CandidateModel
from engine.model_selection.selection import list_default_families
from engine.model_selection.validation_curve import ValidationCurve
from engine.models.base import FitPath, ModelFamily
from engine.pipeline.context import Context
from engine.pipeline.fit import get_degree_sweep, get_fit_settings, get_selected_model, get_validation_curve
from engine.pipeline.model_selection import get_model_comparison, get_selected_candidate, get_viewed_degree
from engine.pipeline.sources import get_simulation
from engine.pipeline.test_set import get_split_dataset
from engine.progress import Job


@node
def get_viewed_candidate(context: Context) -> CandidateModel | None:
    """Return the candidate that the user clicked, or else the selected one. None is the polynomial."""
    if family_id := context.read_view(lambda view: view.candidate_key):
        comparison = get_model_comparison(context)
        for candidate in comparison.candidates:
            if candidate.family.id == family_id:
                return None if candidate is comparison.polynomial else candidate
    return get_selected_candidate(context)


def _get_viewed_curve(context: Context) -> ValidationCurve:
    candidate = get_viewed_candidate(context)
    return candidate.validation_curve if candidate else get_validation_curve(context)


@node
def get_viewed_fit_path(context: Context) -> FitPath:
    """Return the training fits of the family in view."""
    return _get_viewed_curve(context).fit_path


@node
def get_viewed_family(context: Context) -> ModelFamily:
    """Return the family in view."""
    return get_viewed_fit_path(context).family


@node
def get_viewed_complexity_index(context: Context) -> int:
    """Return the complexity in view, which is the selected one unless the user is looking at another."""
    if not (candidate := get_viewed_candidate(context)):
        return get_viewed_degree(context)
    index, indices = (
        context.read_view(lambda view: view.complexity_index),
        get_viewed_fit_path(context).complexity_indices,
    )
    return min(max(candidate.complexity_index if index is None else index, indices[0]), indices[-1])


@node
def get_reference_fit(context: Context) -> ReferenceFit:
    """Return the flexible fit that stands in for the truth of loaded data."""
    split_dataset, polynomials = get_split_dataset(context), get_degree_sweep(context).polynomials
    families = list_default_families(split_dataset, get_fit_settings(context), context.run_step)
    noise_model = get_selected_model(context).noise_model
    status_text = "Fitting a stand-in for the truth"
    return context.run_step(status_text, fit_reference, split_dataset, polynomials, families, noise_model)


def _build_decomposer(context: Context) -> ErrorDecomposer:
    return ErrorDecomposer(
        get_simulation(context) or get_reference_fit(context),
        get_validation_curve(context).fit_path.observations,
        context.read_project(lambda project: project.resampling),
    )


@node(status_text="Repeating the fits")
def get_polynomial_bias_variance(context: Context) -> Job[BiasVarianceDecomposition]:
    """Return the decomposition of every degree."""
    return _build_decomposer(context).decompose(get_validation_curve(context).fit_path)


@node(status_text="Repeating the fits")
def get_bias_variance(context: Context) -> Job[BiasVarianceDecomposition] | BiasVarianceDecomposition:
    """Return the decomposition along the path of the family in view."""
    if get_viewed_candidate(context):
        return _build_decomposer(context).decompose(get_viewed_fit_path(context))
    return get_polynomial_bias_variance(context)


@node(status_text="Repeating the fits of each kind of curve")
def get_bias_variance_by_family(context: Context) -> Job[tuple[CandidateDecomposition, ...]]:
    """Return the decomposition of each family at its selected complexity."""
    return _build_decomposer(context).compare(get_model_comparison(context).candidates)


@node
def get_simulation_without_sizes(context: Context) -> SimulationSettings | None:
    """Return the simulation with fixed row counts, so that changing them does not make the other sizes stale."""
    simulation = get_simulation(context)
    return simulation and replace(simulation, training_row_count=2, validation_row_count=1, test_row_count=0)


@node(status_text="Trying other sample sizes")
def get_bias_variance_by_sample_size(context: Context) -> Job[SampleSizeDecomposition] | SampleSizeDecomposition:
    """Return the decomposition at other sample sizes: simulated, or extrapolated for loaded data."""
    if simulation := get_simulation_without_sizes(context):
        settings = context.read_project(lambda project: project.resampling)
        return simulate_sample_sizes(simulation, get_viewed_family(context), settings)
    return extrapolate_sample_sizes(get_bias_variance(context))


@node(status_text="Fitting subsamples")
def get_learning_curve(context: Context) -> Job[LearningCurve]:
    """Return the errors of the family in view on subsamples of the training rows."""
    curve = _get_viewed_curve(context)
    return compute_learning_curve(curve.folds, curve.fit_path)
