"""Settings for the style of plots and the layout of figures. None of them affects a numerical result."""

import re
from dataclasses import dataclass, field, fields, replace
from typing import Literal

from engine import limits
from engine.errors import require
from engine.model_selection.validation_curve import Metric

# These aliases are not `type` statements, because callers list their values with `typing.get_args`.
MarkerShape = Literal["circle", "square", "triangle", "triangle-down", "diamond", "cross"]
LineStyleName = Literal["solid", "dashed", "dotted", "dash-dot", "long"]
Corner = Literal["top left", "top right", "bottom left", "bottom right"]
LegendLocation = Literal["above", "right", "top left", "top right", "bottom left", "bottom right", "none"]
ReplicateDisplay = Literal["each", "sd", "sem", "interval"]
"""Every replicate, or their mean with the SD, the SEM or a 95% confidence interval as its error bar."""
PanelLabelStyle = Literal["a", "A", "(a)", "none"]
AxisName = Literal["x", "y"]
FigureFormat = Literal["pdf", "svg", "png", "tiff"]

MM_PER_INCH = 25.4
FIGURE_SIZE_PRESETS = frozendict(
    {
        "Single column (89 mm)": (89.0, 67.0, 7.0),
        "Double column (183 mm)": (183.0, 100.0, 8.0),
        "Nature, 183 mm": (183.0, 100.0, 7.0),
        "Science, 57 mm": (57.0, 50.0, 6.0),
        "Science, 121 mm": (121.0, 80.0, 7.0),
        "Cell, 85 mm": (85.0, 64.0, 7.0),
        "Cell, 174 mm": (174.0, 95.0, 7.0),
        "Elsevier, 90 mm": (90.0, 68.0, 7.0),
        "Elsevier, 190 mm": (190.0, 104.0, 7.0),
        "ACS, 3.25 in": (82.55, 62.0, 7.0),
        "ACS, 7 in": (177.8, 97.0, 8.0),
        "PLOS, 132 mm": (132.0, 88.0, 9.0),
        "Slide (16:9)": (254.0, 143.0, 16.0),
    }
)
"""The (width in mm, height in mm, font size in points) of each preset."""


@dataclass(frozen=True, kw_only=True)
class AxisStyle:
    """Overrides for one axis. An empty or None field keeps the chart's default."""

    title: str = ""
    is_log: bool | None = None
    lower_limit: float | None = None
    upper_limit: float | None = None
    """On a date axis, both limits are timestamps in seconds, because the unit of the axis depends on the data."""

    def __post_init__(self) -> None:
        if self.lower_limit is not None and self.upper_limit is not None:
            require(self.lower_limit < self.upper_limit, "An axis must start below its end.")
        require(
            all(1e-200 <= abs(limit or 1) <= 1e200 for limit in (self.lower_limit, self.upper_limit)),
            "That limit is out of range.",
        )

    @property
    def has_limit(self) -> bool:
        """Whether at least one limit is overridden."""
        return self.lower_limit is not None or self.upper_limit is not None


@dataclass(frozen=True, kw_only=True)
class SeriesStyle:
    """Overrides for the series with `key`. An empty or None field keeps the default of the series."""

    key: str
    is_global: bool = False
    """Whether the style applies in every plot, as that of a group does."""
    label: str = ""
    color: str = ""
    marker: MarkerShape | None = None
    line_style: LineStyleName | None = None

    def __post_init__(self) -> None:
        require(re.fullmatch("(#[0-9a-fA-F]{6})?", self.color), "A colour is written like #0072b2.")


@dataclass(frozen=True, kw_only=True)
class PlotStyle:
    """The user's overrides for one plot."""

    plot_key: str = ""
    """The key of the graph node that builds the chart."""
    title: str = ""
    x_axis: AxisStyle = field(default_factory=AxisStyle)
    y_axis: AxisStyle = field(default_factory=AxisStyle)
    replicate_display: ReplicateDisplay = "each"
    legend_location: LegendLocation = "above"
    hidden_series_keys: tuple[str, ...] = ()
    series_styles: tuple[SeriesStyle, ...] = ()
    visible_annotation_keys: tuple[str, ...] = ()
    annotation_corner: Corner | None = None
    """None selects the corner with the least data."""

    def get_axis_style(self, axis_name: AxisName) -> AxisStyle:
        """Return the style of the x or the y axis."""
        return self.x_axis if axis_name == "x" else self.y_axis

    def with_axis_style(self, axis_name: AxisName, axis_style: AxisStyle) -> PlotStyle:
        """Return a copy with `axis_style` for the x or the y axis."""
        return replace(self, x_axis=axis_style) if axis_name == "x" else replace(self, y_axis=axis_style)

    def with_defaults(self, series_keys: set[str]) -> PlotStyle:
        """Return the default style for a plot that contains the series `series_keys`.

        The global styles of other series are preserved, because they belong to other plots.
        """
        other_styles = tuple(style for style in self.series_styles if style.is_global and style.key not in series_keys)
        return PlotStyle(plot_key=self.plot_key, series_styles=other_styles)

    def get_series_style(self, key: str, *, is_global: bool = False) -> SeriesStyle:
        """Return the style of the series `key`, or else a style with `is_global` and no overrides."""
        matching_styles = (style for style in self.series_styles if style.key == key)
        return next(matching_styles, SeriesStyle(key=key, is_global=is_global))

    def with_series_style(self, series_style: SeriesStyle) -> PlotStyle:
        """Return a copy in which `series_style` replaces the style with its key. A default style is not stored."""
        other_styles = tuple(style for style in self.series_styles if style.key != series_style.key)
        is_default = series_style == SeriesStyle(key=series_style.key, is_global=series_style.is_global)
        return replace(self, series_styles=other_styles if is_default else (*other_styles, series_style))

    def with_series_visibility(self, key: str, is_visible: bool) -> PlotStyle:
        """Return a copy in which the series `key` is visible or hidden."""
        return replace(self, hidden_series_keys=_set_membership(self.hidden_series_keys, key, not is_visible))

    def with_annotation_visibility(self, key: str, is_visible: bool) -> PlotStyle:
        """Return a copy in which the annotation `key` is visible or hidden."""
        return replace(self, visible_annotation_keys=_set_membership(self.visible_annotation_keys, key, is_visible))


def _set_membership(keys: tuple[str, ...], key: str, is_member: bool) -> tuple[str, ...]:
    """Return the sorted `keys`, with `key` added if `is_member` and removed otherwise."""
    return tuple(sorted({*keys, key} if is_member else {*keys} - {key}))


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    """The file format, size and font of an exported figure."""

    file_format: FigureFormat = "pdf"
    width_mm: float = 89.0
    height_mm: float = 67.0
    dpi: int = 600
    font_family: str = ""
    """An empty string selects Arial, or the most similar installed font."""
    font_size: float = 7.0
    """The size of the text, in points."""
    is_grayscale: bool = False
    has_title: bool = False
    """Whether chart titles are drawn. Journals put the title in the caption instead."""

    def __post_init__(self) -> None:
        require(
            25 <= self.width_mm <= 2000 and 25 <= self.height_mm <= 2000, "A figure's sides must be 25 to 2,000 mm."
        )
        require(30 <= self.dpi <= 2400, "The resolution must be 30 to 2,400 dpi.")
        require(3 <= self.font_size <= 72, "The text must be 3 to 72 points.")
        if self.file_format in ("png", "tiff"):
            pixel_count = self.width_mm * self.height_mm * (self.dpi / MM_PER_INCH) ** 2
            limits.require_at_most(pixel_count, limits.MAX_FIGURE_PIXELS, "pixels in the figure")

    def with_size_preset(self, preset_name: str) -> FigureOptions:
        """Return a copy with the width, height and font size of an entry of `FIGURE_SIZE_PRESETS`."""
        width_mm, height_mm, font_size = FIGURE_SIZE_PRESETS[preset_name]
        return replace(self, width_mm=width_mm, height_mm=height_mm, font_size=font_size)

    @property
    def size_preset_name(self) -> str | None:
        """The name of the preset with this width and font size, regardless of height, or None if there is none."""
        matching_names = (
            name
            for name, (width_mm, _, font_size) in FIGURE_SIZE_PRESETS.items()
            if (width_mm, font_size) == (self.width_mm, self.font_size)
        )
        return next(matching_names, None)


@dataclass(frozen=True, kw_only=True)
class PlotViewSettings:
    """The fields of the window's `View` that determine what a plot displays. Each figure panel stores a copy."""

    degree: int | None = None
    """The polynomial degree to display, or None for the selected degree."""
    candidate_key: str | None = None
    """The candidate model to display, or None for the selected model."""
    complexity_index: int | None = None
    """The complexity at which a non-polynomial candidate is displayed, or None for its selected complexity."""
    metric: Metric = "mse"
    is_log_scale: bool = False
    x_axis_predictor: str | None = None
    """The predictor on the x axis, if there are several."""
    is_stacked: bool = False
    cursor_position: float | None = None
    extrapolation_percent: int = 0
    """The distance by which the final model is drawn beyond the data, as a percentage of their range."""
    extrapolation_limit_text: str = ""
    """The x value or date to which the final model is extrapolated, as the user entered it."""

    def __post_init__(self) -> None:
        require(0 <= self.extrapolation_percent <= 1000, "A curve can be extended by up to 1,000%.")

    @classmethod
    def from_view(cls, view: object) -> PlotViewSettings:
        """Copy the fields of this class from the attributes of `view` with the same names."""
        return cls(**{view_field.name: getattr(view, view_field.name) for view_field in fields(cls)})


@dataclass(frozen=True)
class FigurePanel:
    """The plot that one panel of a figure displays."""

    plot_key: str = "final_model"
    group_name: str | None = None
    """The group to display, or None for all groups."""
    has_residual_plot: bool = False
    """Whether the residuals are plotted below the fit."""
    view: PlotViewSettings = field(default_factory=PlotViewSettings)


@dataclass(frozen=True, kw_only=True)
class FigureLayout:
    """A named figure: its panels, their arrangement and its export options."""

    name: str = "Figure 1"
    panels: tuple[FigurePanel, ...] = (FigurePanel(),)
    column_count: int | None = None
    """None derives the column count from the width of the figure."""
    share_x: bool = True
    share_y: bool = True
    """`share_x` and `share_y` apply only among axes that display the same quantity."""
    panel_label_style: PanelLabelStyle = "a"
    options: FigureOptions = field(default_factory=FigureOptions)
    has_custom_height: bool = False
    """Whether `options.height_mm` is used, instead of a height computed from the panel rows."""

    def __post_init__(self) -> None:
        require(self.file_stem, "A figure's name needs a letter or a digit.")
        require(len(self.name) <= 60, "A figure's name can have up to 60 characters.")
        require(self.panels, "A figure needs a panel.")
        limits.require_at_most(len(self.panels), limits.MAX_PANELS, "panels in a figure")
        require(
            self.column_count is None or 1 <= self.column_count <= limits.MAX_PANELS,
            f"A figure has 1 to {limits.MAX_PANELS} columns.",
        )

    @property
    def file_stem(self) -> str:
        """The file name without a suffix. It starts with "figure", so it cannot collide with that of a single plot."""
        words = re.findall(r"\w+", self.name.casefold())
        return "-".join(words if not words or words[0] == "figure" else ["figure", *words])


@dataclass(frozen=True, kw_only=True)
class AppearanceSettings:
    """The plot styles and figures of a project."""

    plot_styles: tuple[PlotStyle, ...] = ()
    group_styles: tuple[SeriesStyle, ...] = ()
    """The global series styles, which apply in every plot."""
    figure_layouts: tuple[FigureLayout, ...] = ()

    def __post_init__(self) -> None:
        limits.require_at_most(len(self.figure_layouts), limits.MAX_FIGURES, "figures")
        file_stems = {layout.file_stem for layout in self.figure_layouts}
        require(len(file_stems) == len(self.figure_layouts), "Another figure has that name.")

    def get_figure_layout(self, index: int, view: PlotViewSettings) -> FigureLayout:
        """Return the figure at `index`, or the last figure if `index` is too large.

        A project without figures gets a default figure with `view`, which is not stored until the user edits it.
        """
        if not self.figure_layouts:
            return FigureLayout(panels=(FigurePanel(view=view),))
        return self.figure_layouts[min(index, len(self.figure_layouts) - 1)]

    def get_plot_style(self, plot_key: str) -> PlotStyle:
        """Return the style of the plot `plot_key`, with the global series styles appended to its own."""
        matching_styles = (style for style in self.plot_styles if style.plot_key == plot_key)
        plot_style = next(matching_styles, PlotStyle(plot_key=plot_key))
        return replace(plot_style, series_styles=plot_style.series_styles + self.group_styles)

    def with_plot_style(self, plot_style: PlotStyle) -> AppearanceSettings:
        """Return a copy that stores `plot_style`, whose global series styles replace `group_styles`."""
        group_styles = tuple(style for style in plot_style.series_styles if style.is_global)
        local_styles = tuple(style for style in plot_style.series_styles if not style.is_global)
        stored_style = replace(plot_style, series_styles=local_styles)
        plot_styles = [style for style in self.plot_styles if style.plot_key != plot_style.plot_key]
        if stored_style != PlotStyle(plot_key=plot_style.plot_key):
            plot_styles.append(stored_style)
        plot_styles.sort(key=lambda style: style.plot_key)
        return replace(self, plot_styles=tuple(plot_styles), group_styles=group_styles)
