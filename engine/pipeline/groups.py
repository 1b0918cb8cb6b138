"""The results of all groups together. A group that fails is reported, and the others go on."""

from contextlib import suppress
from functools import cache

from engine.data.sample_types import QC
from engine.errors import InputError
from engine.graph.node import Node, node
from engine.pipeline.context import Context, read_confidence_level
from engine.pipeline.data import (
    get_column_settings,
    get_full_table,
    get_groups,
    is_all_groups_view,
    map_group_errors,
    map_groups,
)
from engine.pipeline.test_set import is_sealed
lazy from engine.groups.contrasts import ParameterContrasts, compute_all_contrasts
lazy from engine.groups.control_chart import ControlChart
lazy from engine.groups.timeline import Timeline, build_control_charts, detect_timeline
lazy from engine.pipeline.calibration import get_acceptance, has_samples, is_run_accepted, should_show_samples
lazy from engine.pipeline.fit import get_fit_result, get_group_comparison, get_unconstrained_group_comparison
lazy from engine.pipeline.seal import get_seal
lazy from engine.test_set.seal import TestSetSeal

MAX_DETAILED_GROUPS = 12
"""Up to this many groups are each written out in full."""


@cache
def make_group_switch[T](group_node: Node[T], all_groups_node: Node[T]) -> Node[T]:
    """Return a node with the key of `group_node`, which gives `all_groups_node` while all groups are in view."""

    def compute(context: Context) -> T:
        return context.get(all_groups_node if is_all_groups_view(context) else group_node)

    return Node(compute, key=group_node.key)


@node
def is_single_group_view(context: Context) -> bool:
    """Return whether one curve is in view. That is assumed while the groups cannot be determined."""
    with suppress(InputError):
        return not is_all_groups_view(context)
    return True


@node
def is_multi_group_view(context: Context) -> bool:
    """Return whether two or more groups are in view."""
    with suppress(InputError):
        return is_all_groups_view(context) and len(get_groups(context).row_indices_by_group) > 1
    return False


@node
def get_group_errors(context: Context) -> dict[str, str]:
    """Return the reason for each group that has no final model."""
    return map_group_errors(context, get_fit_result)


@node
def get_fitted_group_names(context: Context) -> tuple[str, ...]:
    """Return the groups that have a final model. If none has, raise the first one's error."""
    errors = get_group_errors(context)
    names = tuple(group for group in get_groups(context).row_indices_by_group if group not in errors)
    if errors and not names:
        group, reason = next(iter(errors.items()))
        raise InputError(reason if set(errors.values()) == {reason} else f"No group can be fitted. {group}: {reason}")
    return names


@node
def get_unopened_seals(context: Context) -> tuple[TestSetSeal, ...]:
    """Return the seal of each group whose test set is withheld."""
    group_contexts = map(context.for_group, get_fitted_group_names(context))
    return tuple(map(get_seal, filter(is_sealed, group_contexts)))


@node
def should_show_samples_tab(context: Context) -> bool:
    """Return whether any group in view has samples."""
    if is_single_group_view(context):
        return should_show_samples(context)
    return any(map_groups(context, should_show_samples).values())


@node
def are_all_runs_accepted(context: Context) -> bool:
    """Return whether every group has a final model, and no group's run fails."""
    return not get_group_errors(context) and False not in map_groups(context, is_run_accepted).values()


@node
def get_contrasts(context: Context) -> list[ParameterContrasts]:
    """Return each parameter's differences from the reference group."""
    reference_group, confidence_level = context.read_project(
        lambda project: (project.grouping.reference_group, project.inference.confidence_level)
    )
    return compute_all_contrasts(get_group_comparison(context), reference_group, confidence_level)


@node
def get_timeline(context: Context) -> Timeline | None:
    """Return the time of each group, if the groups are runs."""
    return detect_timeline(get_full_table(context), get_groups(context), get_column_settings(context).x)


@node
def has_timeline_view(context: Context) -> bool:
    """Return whether several runs are in view."""
    return is_multi_group_view(context) and get_timeline(context) is not None


@node
def get_qc_accuracies(context: Context) -> dict[str, float]:
    """Return the group's mean accuracy at each QC level, in percent."""
    if not has_samples(context) or not (acceptance := get_acceptance(context)):
        return {}
    levels = acceptance.levels
    return {
        f"QC at {nominal:g} (% of nominal)": 100 * float(accuracy)
        for sample_type, nominal, accuracy in zip(levels.sample_type, levels.nominal, levels.accuracy.mean, strict=True)
        if sample_type == QC
    }


def _get_parameter_values(context: Context) -> dict[str, dict[str, float]]:
    """Return each group's parameters in the common form, since a slope means something else beside a square term."""
    with suppress(InputError):
        comparison = get_unconstrained_group_comparison(context)
        titles = comparison.parameter_titles
        return {
            group: {title: estimate.get_value_and_loadings(name)[0] for name, title in titles.items()}
            for group, estimate in zip(comparison.group_names, comparison.separate_fit.estimates, strict=True)
        }
    return {}


@node
def get_control_charts(context: Context) -> list[ControlChart]:
    """Return a control chart of each parameter and each QC level, in each series of runs."""
    if not (timeline := get_timeline(context)):
        return []
    quantities = (*_get_parameter_values(context).items(), *map_groups(context, get_qc_accuracies).items())
    confidence_level = read_confidence_level(context)
    return build_control_charts(timeline, get_groups(context), quantities, confidence_level)
