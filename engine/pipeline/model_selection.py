"""Model selection in detail: the degree, the comparison of families, and the stability of both."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from engine.errors import InputError
from engine.graph.node import node
from engine.model_selection.criteria import SelectionCriteria, compute_selection_criteria
from engine.model_selection.degree_sweep import DegreeSweep
from engine.model_selection.settings import FitSettings, SelectionRule, SelectionSettings
from engine.model_selection.stored_model import StoredModel
from engine.pipeline.context import Context
from engine.pipeline.data import map_groups
from engine.pipeline.fit import (
    get_degree_sweep,
    get_fit_settings,
    get_input_digest,
    get_noise_model,
    get_selected_model,
    get_specified_settings,
    get_validation_curve,
)
from engine.pipeline.sources import get_group_columns, get_simulation
from engine.pipeline.test_set import get_split_dataset, has_test_set
from engine.progress import Job
from engine.settings.project import SavedSelection
from engine.splits.split_dataset import SplitDataset
from engine.steps import StepRunner
lazy from engine.inference.selection_uncertainty import bootstrap_family_selection
lazy from engine.model_selection import selection, stability
lazy from engine.model_selection.model_comparison import CandidateModel, ModelComparison
lazy from engine.model_selection.model_selector import ModelSelector
lazy from engine.model_selection.stability import SelectionBias, SelectionStability


@node
def get_criteria(context: Context) -> SelectionCriteria:
    """Return the statistics of every degree, and each rule's pick."""
    return get_degree_sweep(context).criteria


@node
def get_rule(context: Context) -> SelectionRule:
    """Return the rule that selects the degree."""
    return get_degree_sweep(context).selection.rule


@node
def get_selected_degree(context: Context) -> int:
    """Return the degree that the rule or the user selected."""
    return get_degree_sweep(context).selection.degree


@node
def get_viewed_degree(context: Context) -> int:
    """Return the degree in view, which is the selected one unless the user is looking at another."""
    degree, sweep = context.read_view(lambda view: view.degree), get_degree_sweep(context)
    degrees = sweep.validation_curve.degrees
    return sweep.selection.degree if degree is None else min(max(degree, degrees[0]), degrees[-1])


@node
def get_viewed_degree_and_range(context: Context) -> tuple[int, range]:
    """Return the degree in view, and all that can be viewed."""
    return get_viewed_degree(context), get_degree_sweep(context).validation_curve.degrees


def _call_after_sweep[T](
    context: Context, phase: Callable[[SplitDataset, FitSettings, DegreeSweep, StepRunner], T]
) -> T:
    return phase(get_split_dataset(context), get_fit_settings(context), get_degree_sweep(context), context.run_step)


@node
def get_model_selector(context: Context) -> ModelSelector:
    """Return the rows, folds and noise model that every family is scored on."""
    return _call_after_sweep(context, selection.build_selector)


@node
def get_model_comparison(context: Context) -> ModelComparison:
    """Return the scores of all families, including those that the settings keep from being selected."""
    return _call_after_sweep(context, selection.compare_all_families)


@node
def get_deciding_comparison(context: Context) -> ModelComparison:
    """Return the scores of the families that the model was selected from."""
    return _call_after_sweep(context, selection.compare_eligible_families)


@node
def get_selected_candidate(context: Context) -> CandidateModel | None:
    """Return the selected entry of the comparison, or None for the polynomial."""
    return _call_after_sweep(context, selection.select_candidate)


@node
def get_locked_selection(context: Context) -> SelectionSettings:
    """Return the settings that keep the selected model, whatever the rules come to say."""
    settings = get_fit_settings(context).selection
    if get_selected_candidate(context) is None:
        return replace(settings, degree=get_selected_degree(context))
    selected = get_selected_model(context)
    return replace(settings, family_id=selected.family.id, complexity_index=selected.complexity_index)


@node(status_text="Repeating the choice")
def get_degree_stability(context: Context) -> Job[SelectionStability]:
    """Return how often other samples would select each degree."""
    sample_count = context.read_project(lambda project: project.resampling.selection_repetition_count)
    curve, rule = get_validation_curve(context), get_rule(context)
    if simulation := get_simulation(context):
        return stability.simulate_selection_stability(curve, rule, simulation, sample_count)
    criteria = get_criteria(context)
    if inlier_curve := get_degree_sweep(context).inlier_curve:
        criteria = compute_selection_criteria(inlier_curve, get_noise_model(context), skip_inadmissible=True)
    return stability.bootstrap_selection_stability(inlier_curve or curve, criteria, rule, sample_count)


@node(status_text="Repeating the choice of curve")
def get_family_stability(context: Context) -> Job[Counter[str]]:
    """Return how often other samples would select each family."""
    return bootstrap_family_selection(get_model_selector(context), get_model_comparison(context))


@node(status_text="Simulating whole studies")
def get_selection_bias(context: Context) -> Job[SelectionBias]:
    """Return how far the validation error of the selected degree understates its true error."""
    if not (simulation := get_simulation(context)):
        raise InputError("The price of peeking needs fresh data at will, so it is shown for simulations only.")
    study_count, row_count = context.read_project(
        lambda project: (project.resampling.selection_repetition_count, project.resampling.selection_bias_row_count)
    )
    simulation = replace(simulation, validation_row_count=row_count)
    return stability.simulate_selection_bias(get_validation_curve(context), simulation, study_count)


@node
def get_saved_selection(context: Context) -> SavedSelection:
    """Return the group's selected model in the form that a project file holds."""
    settings, stored_model = (
        get_specified_settings(context),
        StoredModel.from_selected_model(get_selected_model(context)),
    )
    selections = (settings.selection, get_locked_selection(context)) if has_test_set(context) else (settings.selection,)
    return SavedSelection(context.group, get_input_digest(context), settings.model, selections, stored_model)


@node
def get_saved_selections(context: Context) -> tuple[SavedSelection, ...]:
    """Return the selected model of every group that has one. A simulation's follows from its rule alone."""
    if get_simulation(context):
        return ()
    if get_group_columns(context):
        return tuple(map_groups(context, get_saved_selection).values())
    return (get_saved_selection(context.for_group(None)),)
