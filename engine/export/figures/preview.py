"""The preview of the figure that is being edited, rendered by the same code as its file."""

from dataclasses import dataclass, replace

from engine.export.figures.encoder import list_font_families, render_figure
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.plotting.grid import ChartGrid, resolve_figure_options
from engine.presentation.figures.panels import build_figure_grid
from engine.settings.appearance import MM_PER_INCH, FigureLayout, FigureOptions, PlotViewSettings

PREVIEW_SIZE_PIXELS = 1500
"""The length of the preview's longer side, which is enough to fill a window."""


@dataclass(frozen=True, eq=False)
class FigurePreview:
    """A rendered figure, with the inputs that its editor and its export need."""

    layout: FigureLayout
    grid: ChartGrid
    options: FigureOptions
    """The options of the exported file. The preview differs from them in format and resolution."""
    png_bytes: bytes
    font_families: tuple[str, ...]
    """The installed font families that the user can select."""


def to_png_options(options: FigureOptions, size_pixels: float) -> FigureOptions:
    """Return `options` for a PNG whose longer side is about `size_pixels`, at 30 to 2400 dpi."""
    dpi = size_pixels * MM_PER_INCH / max(options.width_mm, options.height_mm)
    return replace(options, file_format="png", dpi=min(max(round(dpi), 30), 2400))


@node(status_text="Drawing the figure")
def get_figure_preview(context: Context) -> FigurePreview:
    """Return the preview of the figure in view."""
    figure_index, plot_view = context.read_view(lambda view: (view.figure_index, PlotViewSettings.from_view(view)))
    layout = context.read_project(lambda project: project.appearance.get_figure_layout(figure_index, plot_view))
    grid, options = build_figure_grid(context, layout), resolve_figure_options(layout)
    png_bytes = render_figure(grid, to_png_options(options, PREVIEW_SIZE_PIXELS))
    return FigurePreview(layout, grid, options, png_bytes, tuple(list_font_families()))
