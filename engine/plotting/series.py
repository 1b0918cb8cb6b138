"""The grouping of a chart's layers into series, and the label, style and visibility of each series."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.plotting.chart import Chart, Layer, Points
from engine.plotting.rich_text import parse_markup
from engine.plotting.styles import DASH_PATTERNS, GroupRole, RenderStyle, SeriesRole, get_role_style
from engine.settings.appearance import PlotStyle

MIN_DARK_THEME_BRIGHTNESS = 150
"""The mean RGB channel value, out of 255, to which a custom color is raised in the dark theme."""


@dataclass(frozen=True)
class PlotSeries:
    """A set of layers that have one legend entry, and are styled and hidden together."""

    key: str
    """The identifier in saved styles. Unlike `label`, it does not change with the data."""
    label: str
    role: SeriesRole | None
    """None for a series that spans all groups, such as their confidence bands."""


def build_group_series(group_role: GroupRole) -> PlotSeries:
    """Return the series that contains every layer of one group."""
    return PlotSeries(f"group {group_role.name}", group_role.name, group_role)


def assign_layers_to_series(chart: Chart) -> list[tuple[PlotSeries, ...]]:
    """Return, for each layer of `chart`, the series that it belongs to. The first series determines its style.

    A group's layer with a label of its own, such as a band, belongs to two series: the group, and the layers
    of all groups with that label. Every other layer belongs to one.
    """
    labels_by_prefix: dict[str, list[str]] = defaultdict(list)
    series_by_layer: list[tuple[PlotSeries, ...]] = []
    for layer in chart.layers:
        group_role = layer.role if isinstance(layer.role, GroupRole) else None
        if group_role and layer.label in ("", group_role.name):
            series_by_layer.append((build_group_series(group_role),))
            continue
        # The default key consists of the role, the kind of layer and the ordinal of the label, as in "fit band 2".
        key_prefix = f"{'every' if group_role else layer.role} {layer.kind_key}"
        labels = labels_by_prefix[key_prefix]
        if layer.label not in labels:
            labels.append(layer.label)
        key = layer.series_key or f"{key_prefix} {labels.index(layer.label) + 1}"
        series = PlotSeries(key, layer.label, None if group_role else layer.role)
        series_by_layer.append((build_group_series(group_role), series) if group_role else (series,))
    return series_by_layer


def list_editable_series(chart: Chart) -> list[PlotSeries]:
    """Return the series that the user can restyle, each with a distinct, non-empty label."""
    series_by_label: dict[str, PlotSeries] = {}
    for layer, layer_series in zip(chart.layers, assign_layers_to_series(chart), strict=True):
        if isinstance(layer, Points) and not len(layer.x):
            continue
        for series in layer_series:
            if series.label or layer.role != "quiet":
                label = series.label or layer.kind_key.capitalize()
                series_by_label.setdefault(label, replace(series, label=label))
    return list(series_by_label.values())


def list_group_roles(chart: Chart) -> list[GroupRole]:
    """Return the distinct group roles of the layers of `chart`, in order of first occurrence."""
    return list(dict.fromkeys(layer.role for layer in chart.layers if isinstance(layer.role, GroupRole)))


def is_layer_visible(layer_series: tuple[PlotSeries, ...], style: PlotStyle) -> bool:
    """Return whether `style` hides none of the series that a layer belongs to."""
    return not any(series.key in style.hidden_series_keys for series in layer_series)


def get_visible_layers(chart: Chart) -> list[Layer]:
    """Return the layers that the style of `chart` does not hide."""
    return [
        layer
        for layer, layer_series in zip(chart.layers, assign_layers_to_series(chart), strict=True)
        if is_layer_visible(layer_series, chart.style)
    ]


def remove_orphaned_highlights(removed_layers: Sequence[Layer], layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Return `layers` without the highlight markers that surround a point of `removed_layers`."""
    scatter_layers = (layer for layer in removed_layers if isinstance(layer, Points) and not layer.is_highlight)
    removed_points = {point for layer in scatter_layers for point in zip(layer.x, layer.y, strict=True)}

    def filter_highlights(layer: Points) -> Points:
        keep_mask = np.array([point not in removed_points for point in zip(layer.x, layer.y, strict=True)], bool)
        return replace(layer, x=layer.x[keep_mask], y=layer.y[keep_mask], row_keys=None)

    return tuple(
        filter_highlights(layer) if removed_points and isinstance(layer, Points) and layer.is_highlight else layer
        for layer in layers
    )


def resolve_series_label(series: PlotSeries, style: PlotStyle) -> str:
    """Return the custom label that `style` gives `series`, parsed as markup, or else its default label."""
    custom_label = style.get_series_style(series.key).label
    return parse_markup(custom_label) if custom_label else series.label


def resolve_series_style(series: PlotSeries, style: PlotStyle) -> RenderStyle:
    """Return the default style of the role of `series`, with the overrides in `style` applied."""
    render_style = get_role_style(series.role or "quiet")
    overrides = style.get_series_style(series.key)
    if color := overrides.color:
        render_style = replace(render_style, light_theme_color=color, dark_theme_color=_lighten_color(color))
    if overrides.marker:
        render_style = replace(render_style, marker=overrides.marker)
    if overrides.line_style:
        render_style = replace(render_style, dash_pattern=DASH_PATTERNS[overrides.line_style])
    return render_style


def _lighten_color(color: str) -> str:
    """Return the "#rrggbb" `color`, lightened just enough to be visible in the dark theme."""
    channels = bytes.fromhex(color[1:])
    increment = max(MIN_DARK_THEME_BRIGHTNESS - sum(channels) // 3, 0)
    return "#" + bytes(min(channel + increment, 255) for channel in channels).hex()
