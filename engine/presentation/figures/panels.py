"""Conversion of a figure layout, whose panels refer to plots by key, into a grid of styled charts."""

from dataclasses import asdict, replace

from engine import pipeline
from engine.errors import InputError
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Chart, Points
from engine.plotting.grid import ChartGrid, GridCell, arrange_grid
from engine.plotting.series import (
    build_group_series,
    list_group_roles,
    remove_orphaned_highlights,
    resolve_series_label,
)
from engine.plotting.style_overrides import apply_style
from engine.plotting.styles import GroupRole
from engine.presentation.figures import catalog
from engine.presentation.figures.styled_plots import apply_project_style
from engine.presentation.file_names import PlotNode
from engine.presentation.groups.accessors import get_group_names
from engine.presentation.groups.plots import ALL_GROUPS_PLOTS, with_all_groups_variant
from engine.presentation.inference import plots as inference_plots
from engine.presentation.model_selection import plots as model_selection_plots
from engine.settings.appearance import FigureLayout, FigurePanel, PlotViewSettings

PLOTS_BY_KEY = frozendict({plot.key: plot for plot in (*catalog.ALL_PLOTS, *ALL_GROUPS_PLOTS)})
"""Every plot that a panel can show."""
RESIDUAL_PLOTS_BY_KEY = frozendict(
    {
        inference_plots.plot_final_model.key: inference_plots.plot_residuals_vs_predictor,
        model_selection_plots.plot_polynomial_fit.key: model_selection_plots.plot_polynomial_residuals,
    }
)
"""The residual plot that can be drawn below a fit, by the key of the plot of that fit."""
DEFAULT_PLOT_KEYS = (
    inference_plots.plot_final_model.key,
    inference_plots.plot_residuals_vs_predictor.key,
    model_selection_plots.plot_validation_curve.key,
    inference_plots.plot_normal_qq.key,
)
"""The plots that new panels show, in order of preference."""
PLOT_TITLES = frozendict(
    {
        "sweep": "Error by degree",
        "fit": "Fit of a degree",
        "residuals": "Residuals of a degree",
        "predicted_observed": "Predictions of a degree",
        **{plot.key: f"Gallery, fit {number}" for number, plot in enumerate(catalog.GALLERY_PLOTS, 1)},
        "rivals": "Error by kind of curve",
        "rival_fit": "Fit of another curve",
        "final_predicted_observed": "Predicted and observed",
        "noise_size": "Size of the noise",
        "residuals_by_fit": "Residuals by fitted value",
        "residuals_by_order": "Residuals in file order",
        "residuals_in_x": "Residuals in x's units",
        "normal_quantiles": "Normal Q–Q plot",
        "back_calculated": "Back-calculated standards",
        "accuracy": "Accuracy by level",
        "samples_on_curve": "Samples on the curve",
        "precision": "Precision profile",
        "bias_variance": "Bias–variance by degree",
        "bias_variance_by_kind": "Bias–variance by curve",
        "bias_variance_by_position": "Bias–variance along x",
        "bias_variance_by_size": "Bias–variance by rows",
        "error_map": "Error by degree and rows",
        "peeking": "The price of peeking",
        "all_curves": "Curves of all groups",
        "all_residuals": "Residuals of all groups",
        "all_accuracies": "Accuracy of all groups",
    }
)
"""Titles by plot key, for the plots whose title cannot be derived from the key."""


def get_plot_title(plot_key: str) -> str:
    """Return a title for the plot with `plot_key`, without computing the plot."""
    return PLOT_TITLES.get(plot_key) or plot_key.replace("_", " ").capitalize()


def build_default_panel(panels: tuple[FigurePanel, ...], view: PlotViewSettings) -> FigurePanel:
    """Return a new panel with the first of `DEFAULT_PLOT_KEYS` that none of `panels` shows, or else the very first."""
    used_keys = {panel.plot_key for panel in panels}
    return FigurePanel(
        next((key for key in DEFAULT_PLOT_KEYS if key not in used_keys), DEFAULT_PLOT_KEYS[0]), view=view
    )


@node
def get_panel_group_names(context: Context) -> tuple[str, ...]:
    """Return the names that a panel can be restricted to: the groups, or else the levels of a categorical predictor."""
    if pipeline.get_group_columns(context):
        return get_group_names(context)
    return tuple(role.name for role in list_group_roles(inference_plots.plot_final_model(context)))


def _extract_category(chart: Chart, category_name: str) -> Chart | None:
    """Return `chart` without the categories other than `category_name`, or None if it does not show that category."""
    roles = list_group_roles(chart)
    other_roles = [role for role in roles if role.name != category_name]
    if other_roles == roles:
        return None
    # The layer of excluded rows does not record their categories, so it is removed too.
    removed_layers = [
        layer
        for layer in chart.layers
        if layer.role in other_roles
        or (isinstance(layer, Points) and not layer.is_highlight and not isinstance(layer.role, GroupRole))
    ]
    remaining_layers = [layer for layer in chart.layers if layer not in removed_layers]
    return replace(
        chart,
        layers=remove_orphaned_highlights(removed_layers, remaining_layers),
        annotations=tuple(annotation for annotation in chart.annotations if annotation.role not in other_roles),
    )


def _build_styled_chart(context: Context, plot: PlotNode | None, group_name: str | None) -> Chart | None:
    """Return the styled chart of `plot`, or None if the data do not give one.

    `group_name` restricts the chart to one group or category. If it is None, the chart shows the groups in view.
    """
    if plot is None:
        return None
    if group_name is None:
        chart = with_all_groups_variant(plot)(context)
    elif pipeline.get_group_columns(context):
        chart = plot(context.for_group(group_name)) if group_name in get_group_names(context) else None
    else:
        chart = (full_chart := plot(context)) and _extract_category(full_chart, group_name)
    return apply_project_style(context, chart, plot.key)


def _build_residual_chart(context: Context, panel: FigurePanel, fit_chart: Chart) -> Chart | None:
    """Return the residual chart to draw below `fit_chart`, which hides the same groups and has no legend."""
    plot = RESIDUAL_PLOTS_BY_KEY.get(panel.plot_key) if panel.has_residual_plot else None
    if not (chart := _build_styled_chart(context, plot, panel.group_name)):
        return None
    group_keys = {build_group_series(role).key for role in list_group_roles(chart)}
    hidden_keys = (*chart.style.hidden_series_keys, *group_keys.intersection(fit_chart.style.hidden_series_keys))
    return apply_style(chart, replace(chart.style, hidden_series_keys=hidden_keys, legend_location="none"))


def _build_placeholder_cell(reason: str) -> GridCell:
    """Return an empty cell that displays `reason`. It keeps the letters of the following panels unchanged."""
    empty_axis = Axis("", (0, 1), category_labels=("",))
    return GridCell(Chart("", empty_axis, empty_axis, (), reason))


def _build_cell(context: Context, panel: FigurePanel) -> GridCell:
    """Return the cell of `panel`, computed with the view settings of that panel, or a placeholder if that fails."""
    plot, current_view = PLOTS_BY_KEY.get(panel.plot_key), context.read_view(lambda view: view)
    try:
        # Results in another view are not cached, so the current view goes first and caches all that they share.
        chart = _build_styled_chart(context, plot, panel.group_name)
        if plot and panel.view != PlotViewSettings.from_view(current_view):
            context = context.with_view(replace(current_view, **asdict(panel.view)))
            chart = _build_styled_chart(context, plot, panel.group_name)
        if not chart:
            group_text = "" if panel.group_name is None else f" for {panel.group_name}"
            return _build_placeholder_cell(f"these data give no “{get_plot_title(panel.plot_key)}”{group_text}")
        series = None if panel.group_name is None else build_group_series(GroupRole(0, panel.group_name))
        heading = resolve_series_label(series, chart.style) if series else ""
        return GridCell(chart, _build_residual_chart(context, panel, chart), heading)
    except InputError as error:
        return _build_placeholder_cell(str(error))


def build_figure_grid(context: Context, layout: FigureLayout) -> ChartGrid:
    """Compute the chart of each panel of `layout`, and arrange them in a grid."""
    return arrange_grid([_build_cell(context, panel) for panel in layout.panels], layout)
