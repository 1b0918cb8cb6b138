"""The calls of `fit_dataset`, once for the table or once for each group.

Groups are fitted independently, but for three couplings, which are all here: a batched warm start, a common form,
and shared parameters. The earlier phases of `fit_dataset` have nodes of their own, so that they are shown first.
All of them run their steps through `context.run_step`, and so each step is computed once.
"""

from contextlib import suppress
from dataclasses import replace

from engine.data.hashes import compute_digest
from engine.errors import InputError, require
from engine.graph.node import node
from engine.model_selection import degree_sweep
from engine.model_selection.degree_sweep import DegreeSweep
from engine.model_selection.settings import FitSettings, compute_input_digest
from engine.model_selection.stored_model import StoredModel
from engine.model_selection.validation_curve import ValidationCurve
from engine.models.base import WarmStart
from engine.noise.model import NoiseModel
from engine.pipeline.context import Context
from engine.pipeline.data import get_dataset, get_groups, is_all_groups_view, map_group_errors, map_groups
from engine.pipeline.sources import get_group_columns
from engine.pipeline.test_set import get_final_subset_name, get_split_dataset, get_split_digest, has_test_set
from engine.progress import Job
lazy from engine.fit import DatasetFit, fit_dataset
lazy from engine.groups.common_form import GroupData, ModelForm, select_common_form
lazy from engine.groups.comparison import GroupComparison, add_shared_fit, apply_shared_fit, compare_groups
lazy from engine.groups.constraints import (
    BatchMember,
    PreferredForm,
    compute_warm_starts,
    impose_form,
    select_preferred_form,
)
lazy from engine.inference.result import FitResult
lazy from engine.model_selection.model_comparison import SelectedModel
lazy from engine.model_selection.selection import build_specified_family, select_model
lazy from engine.test_set.seal import compute_values_digest

MIN_BATCHED_GROUPS = 13


@node
def get_specified_settings(context: Context) -> FitSettings:
    """Return the group's settings as the user specified them."""
    group = context.group
    return context.read_project(lambda project: project.for_group(group).fit_settings)


@node
def get_values_digest(context: Context) -> str:
    """Return the digest of the group's observations."""
    return compute_values_digest(get_dataset(context))


@node
def get_own_input_digest(context: Context) -> str:
    """Return the digest of the group's data, split and scalar settings."""
    digests = get_values_digest(context), get_split_digest(context)
    return compute_input_digest(get_dataset(context), get_specified_settings(context), *digests)


@node
def uses_common_form(context: Context) -> bool:
    """Return whether the group must take the common form. A curve that the user names is common anyway."""
    is_requested = context.read_project(
        lambda project: project.grouping.has_common_form and project.model.allows_polynomial
    )
    return is_requested and context.group is not None and bool(get_group_columns(context))


@node
def get_joint_input_digest(context: Context) -> str:
    """Return the digest of the inputs of all groups."""
    return compute_digest(*map_groups(context, get_own_input_digest).items())


def get_input_digest(context: Context) -> str:
    """Return the digest of the inputs that the group's selection depends on: all groups', under a common form."""
    return get_joint_input_digest(context) if uses_common_form(context) else get_own_input_digest(context)


@node
def get_stored_model(context: Context) -> StoredModel | None:
    """Return the model that was selected when the project was saved, as long as its inputs are unchanged."""
    group = context.group
    saved = context.read_project(lambda project: project.find_saved_selection(group))
    return saved.stored_model if saved and saved.input_digest == get_input_digest(context) else None


@node
def has_stored_model(context: Context) -> bool:
    """Return whether a stored model applies to the group or, in the view of all groups, to any of them."""
    with suppress(InputError):
        if is_all_groups_view(context):
            return any(map_groups(context, get_stored_model).values())
        return get_stored_model(context) is not None
    return False


@node
def get_batch_member(context: Context) -> BatchMember | None:
    """Return the group's named curve and rows, if it has no test set or holdout and so needs no validation."""
    split_dataset = get_split_dataset(context)
    family = build_specified_family(split_dataset, get_specified_settings(context), context.run_step)
    if not family or split_dataset.split.method == "holdout" or has_test_set(context):
        return None
    return BatchMember(family, split_dataset.development_set.observations)


@node(status_text="Fitting all groups")
def get_warm_starts(context: Context) -> Job[dict[str, WarmStart]] | None:
    """Return starting values for a named curve in many groups, from one batched fit."""
    if len(get_groups(context).row_indices_by_group) < MIN_BATCHED_GROUPS:
        return None
    members = {group: member for group, member in map_groups(context, get_batch_member).items() if member}
    return compute_warm_starts(members) if members else None


@node
def get_independent_settings(context: Context) -> FitSettings:
    """Return the group's settings, with its stored model and warm start but no common form."""
    settings, group = get_specified_settings(context), context.group
    is_nonlinear = settings.model.is_nonlinear
    warm_start = (get_warm_starts(context) or {}).get(group) if group is not None and is_nonlinear else None
    return replace(settings, stored_model=get_stored_model(context), warm_start=warm_start)


@node(status_text="Choosing each group's curve")
def get_preferred_form(context: Context) -> PreferredForm:
    """Return the form that the group selects on its own."""
    return select_preferred_form(get_split_dataset(context), get_independent_settings(context), context.run_step)


@node(status_text="Finding one form for all groups")
def get_common_form(context: Context) -> Job[ModelForm]:
    """Return the form that suits all groups best."""
    preferences = map_groups(context, get_preferred_form).values()
    require(preferences, next(iter(map_group_errors(context, get_preferred_form).values()), "There are no groups."))
    return select_common_form([choice.form for choice in preferences], [choice.observations for choice in preferences])


@node
def get_fit_settings(context: Context) -> FitSettings:
    """Return the settings under which the group's model is selected."""
    settings = get_independent_settings(context)
    return (
        impose_form(get_common_form(context), get_dataset(context), settings) if uses_common_form(context) else settings
    )


def read_final_fit_settings(context: Context) -> FitSettings:
    """Return the settings with those added that affect only the final fit, and so make no selection stale."""
    absolute_sigma = context.read_project(lambda project: project.inference.absolute_sigma)
    return replace(get_fit_settings(context), refit_on=get_final_subset_name(context), absolute_sigma=absolute_sigma)


@node
def get_noise_model(context: Context) -> NoiseModel:
    """Return the noise model of the degree sweep."""
    return degree_sweep.estimate_polynomial_noise(
        get_split_dataset(context), get_fit_settings(context), context.run_step
    )


@node
def get_validation_curve(context: Context) -> ValidationCurve:
    """Return the training and validation error of every degree."""
    split_dataset, settings = get_split_dataset(context), get_fit_settings(context)
    noise_model = None if degree_sweep.has_fixed_weights(split_dataset.dataset, settings) else get_noise_model(context)
    return degree_sweep.validate_degrees(split_dataset, settings, noise_model, context.run_step)


@node
def get_degree_sweep(context: Context) -> DegreeSweep:
    """Return the first phase of `fit_dataset`."""
    return degree_sweep.sweep_degrees(get_split_dataset(context), get_fit_settings(context), context.run_step)


@node
def get_selected_model(context: Context) -> SelectedModel:
    """Return the second phase of `fit_dataset`."""
    settings = get_fit_settings(context)
    sweep = None if settings.warm_start else get_degree_sweep(context)
    return select_model(get_split_dataset(context), settings, sweep, context.run_step)


@node
def get_dataset_fit(context: Context) -> DatasetFit:
    """Return the result of `fit_dataset` for the group."""
    return fit_dataset(get_split_dataset(context), read_final_fit_settings(context), context.run_step)


@node
def get_group_data(context: Context) -> GroupData:
    """Return the rows of the group's final model, with their noise model."""
    subset = get_split_dataset(context).select_subset(get_final_subset_name(context))
    return GroupData(str(context.group), subset.observations, get_selected_model(context).noise_model)


@node(status_text="Comparing the groups")
def get_unconstrained_group_comparison(context: Context) -> Job[GroupComparison]:
    """Return separate curves and one pooled curve, all in the common form."""
    form, groups = get_common_form(context), map_groups(context, get_group_data)
    require(len(groups) > 1, "A comparison needs two groups that can be fitted.")
    require(
        len({get_dataset(context.for_group(group)).predictors for group in groups}) == 1,
        "The groups do not all have the same categories, so their curves cannot be compared.",
    )
    return compare_groups(form, list(groups.values()))


@node(status_text="Fitting the shared parameters")
def get_group_comparison(context: Context) -> Job[GroupComparison] | GroupComparison:
    """Return the comparison of the groups, with the fit of any shared parameters."""
    names = context.read_project(lambda project: project.grouping.shared_parameters)
    comparison = get_unconstrained_group_comparison(context)
    return add_shared_fit(comparison, names) if names else comparison


@node
def get_fit_result(context: Context) -> FitResult:
    """Return the final model. Where groups share parameters, it is this group's part of their joint fit."""
    result = get_dataset_fit(context).result
    if not (context.read_project(lambda project: project.grouping.shared_parameters) and get_group_columns(context)):
        return result
    family = result.model.family
    require(family.capabilities.has_parameters, f"A {family.key} has no parameters to share. Choose another curve.")
    return apply_shared_fit(result, get_group_comparison(context), str(context.group))
