"""Rendering of a four-panel figure, against the equivalent matplotlib script."""

import io
from functools import partial

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from engine.export.figures.encoder import render_figure
from engine.plotting.chart import Axis, Band, Chart, Line, Points, compute_limits
from engine.plotting.grid import GridCell, arrange_grid
from engine.plotting.style_overrides import apply_style
from engine.plotting.styles import GroupRole
from engine.settings.appearance import AxisStyle, FigureLayout, FigureOptions, FigurePanel, PlotStyle
from tests.benchmarks.timing import compare_speed

DOSES = np.repeat(np.geomspace(0.1, 100, 7), 3)
X_GRID = np.geomspace(0.1, 100, 301)
NOISE = np.random.default_rng(0).normal(0, 0.03, len(DOSES))
GROUPS = [(f"Drug {ec50}", DOSES / (DOSES + ec50) + NOISE, X_GRID / (X_GRID + ec50)) for ec50 in (1, 3, 9)]
"""Each group's name, its responses at `DOSES` and its fitted values at `X_GRID`."""


def render_with_matplotlib(file_format):
    """Render the figure by calling matplotlib directly."""
    with matplotlib.rc_context({"font.size": 7, "pdf.fonttype": 42}):
        figure = Figure(figsize=(183 / 25.4, 100 / 25.4), layout="constrained")
        for panel_label, axes in zip("abcd", figure.subplots(2, 2, sharex=True, sharey=True).flat, strict=True):
            for name, responses, fitted_y in GROUPS:
                replicates = responses.reshape(-1, 3)
                axes.fill_between(X_GRID, fitted_y - 0.03, fitted_y + 0.03, alpha=0.2)
                axes.errorbar(DOSES[::3], replicates.mean(axis=1), replicates.std(axis=1, ddof=1), fmt="o", capsize=2)
                axes.plot(X_GRID, fitted_y, label=name)
            axes.set(xscale="log", xlabel="Dose", ylabel="Response", title=panel_label)
            axes.label_outer()
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        figure.savefig(io.BytesIO(), format=file_format, dpi=600)


def render_with_polysweep(file_format):
    """Build the charts, apply their style, arrange them in a grid and render it."""
    layers = []
    for index, (name, responses, fitted_y) in enumerate(GROUPS):
        role = GroupRole(index, name)
        layers += [
            Band(X_GRID, fitted_y - 0.03, fitted_y + 0.03, role),
            Points(DOSES, responses, role),
            Line(X_GRID, fitted_y, role),
        ]
    chart = Chart("", Axis("Dose", compute_limits(DOSES)), Axis("Response", (0, 1)), tuple(layers))
    style = PlotStyle(x_axis=AxisStyle(is_log=True), replicate_display="sd")
    cells = [GridCell(apply_style(chart, style)) for _ in range(4)]
    options = FigureOptions(file_format=file_format, width_mm=183, height_mm=100)
    render_figure(arrange_grid(cells, FigureLayout(panels=(FigurePanel(),) * 4, options=options)), options)


def run_benchmarks():
    """Yield the results for a vector format and a raster format."""
    for file_format in ("pdf", "png"):
        yield compare_speed(
            f"Four panels of three groups as {file_format.upper()}",
            "matplotlib by hand",
            partial(render_with_matplotlib, file_format),
            partial(render_with_polysweep, file_format),
            min_speedup=1,
        )
