"""Scatter plots of the rows of all groups, with a color for each group."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from engine import pipeline
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import Chart, Layer, Line, Points, compute_limits
from engine.plotting.styles import GroupRole, SeriesRole
from engine.presentation.data.scatter import (
    PredictorSlice,
    ScatterGroup,
    build_predictor_slice,
    build_response_axis,
    build_scatter_layers,
    compute_scatter_limits,
    get_excluded_scatter_group,
    get_visible_split_groups,
)
from engine.presentation.groups.accessors import format_grouping_title, get_group_names
from engine.presentation.model_selection.plots import plot_data

MAX_DISTINCT_GROUP_STYLE_COUNT = 30
"""If there are more groups than this, all share one style, since a legend could not distinguish them."""


def assign_group_roles(context: Context) -> dict[str, SeriesRole]:
    """Return the plot role of each group, by group name."""
    names = get_group_names(context)
    return {
        name: GroupRole(index, name) if len(names) <= MAX_DISTINCT_GROUP_STYLE_COUNT else "train"
        for index, name in enumerate(names)
    }


def build_group_scatter_layers(
    context: Context, points_by_group: Mapping[str, Sequence[Points]], is_log_by_axis: tuple[bool, bool]
) -> list[Layer]:
    """Merge `points_by_group` into one layer for each role. The excluded rows of all groups share the role "flag".

    Every input layer must have row keys. `is_log_by_axis` states whether the x and y axes are logarithmic.
    """
    group_roles = assign_group_roles(context)
    roles_by_layer: dict[Points, SeriesRole] = {
        layer: "flag" if layer.role == "flag" else group_roles[name]
        for name, layers in points_by_group.items()
        for layer in layers
    }
    distinct_roles = list(dict.fromkeys(roles_by_layer.values()))
    role_indices = np.repeat(
        [distinct_roles.index(role) for role in roles_by_layer.values()], [len(layer.x) for layer in roles_by_layer]
    )
    x, y, row_keys = (
        np.concatenate([getattr(layer, field_name) for layer in roles_by_layer])
        for field_name in ("x", "y", "row_keys")
    )
    scatter_groups = [
        ScatterGroup(role, "Excluded" if role == "flag" else "", role_indices == index)
        for index, role in enumerate(distinct_roles)
    ]
    return build_scatter_layers(x, y, scatter_groups, row_keys, is_log_by_axis)


@node
def get_group_slice(context: Context) -> PredictorSlice:
    """Return the predictor slice through the development set of one group."""
    return build_predictor_slice(context, pipeline.get_split_dataset(context).development_set.observations)


@node
def get_group_points(context: Context) -> list[Points]:
    """Return a layer of the included rows of one group and a layer of its excluded rows, without sealed test rows."""
    dataset, excluded_group = pipeline.get_dataset(context), get_excluded_scatter_group(context)
    x = get_group_slice(context).to_axis_positions(dataset.observations.x)
    y = dataset.to_original_scale(dataset.observations.y)
    is_visible = np.logical_or.reduce([split_group.row_mask for split_group in get_visible_split_groups(context)])
    return [
        Points(x[subset.row_mask], y[subset.row_mask], subset.role, row_keys=dataset.row_keys[subset.row_mask])
        for subset in (ScatterGroup("train", "", is_visible), excluded_group)
    ]


def build_group_scatter_chart(
    context: Context, title: str, predictor_slice: PredictorSlice, lines: Sequence[Line] = ()
) -> Chart:
    """Return a chart of the rows of all groups and of `lines`, with the x axis of `predictor_slice`."""
    points_by_group, dataset = pipeline.map_groups(context, get_group_points), predictor_slice.dataset
    is_log_by_axis = predictor_slice.is_log, dataset.column_settings.y_scale == "log"
    points = build_group_scatter_layers(context, points_by_group, is_log_by_axis)
    x_limits, (lower, upper) = compute_scatter_limits(points)
    # The lines may extend the y axis by at most the range of the points in each direction.
    clipped_line_y = (line.y.clip(2 * lower - upper, 2 * upper - lower) for line in lines)
    return Chart(
        title,
        predictor_slice.build_axis(x_limits, *(layer.x for layer in chain.from_iterable(points_by_group.values()))),
        build_response_axis(dataset, compute_limits(lower, upper, *clipped_line_y, margin=0.01), points),
        (*points, *lines),
    )


@node(key="all_data")
def plot_grouped_data(context: Context) -> Chart:
    """Plot the rows of all groups, with the x axis of the first group that has valid data."""
    slices = list(pipeline.map_groups(context, get_group_slice).values())
    # If no group has valid data, `get_fitted_group_names` raises the error that explains why.
    first_slice = (
        slices[0] if slices else get_group_slice(context.for_group(pipeline.get_fitted_group_names(context)[0]))
    )
    return build_group_scatter_chart(context, f"The data, by {format_grouping_title(context)}", first_slice)


plot_data_for_view = pipeline.make_group_switch(plot_data, plot_grouped_data)
