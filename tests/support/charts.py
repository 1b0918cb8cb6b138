"""A dose–response chart for the tests of plotting and of figure export."""

from xml.etree import ElementTree

import numpy as np

from engine.export.figures.encoder import render_figure
from engine.plotting.chart import Annotation, Axis, Band, Chart, Line, Points, compute_limits, refine_grid_for_log_axis
from engine.plotting.rich_text import parse_markup
from engine.plotting.styles import GroupRole
from engine.settings.appearance import AxisStyle, FigureOptions

DOSES = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
LOG_AXIS_STYLE = AxisStyle(is_log=True)


def make_dose_response_chart(group_names=("Control", "Drug A", "Drug B"), max_response=100):
    """Return a chart with an EC50 annotation and three layers for each group: a band, the points and a line."""
    rng = np.random.default_rng(0)
    x_grid = refine_grid_for_log_axis(np.linspace(0, 100, 301), DOSES)
    layers, annotations = [], []
    for index, name in enumerate(group_names):
        role, ec50 = GroupRole(index, name), 3.0**index
        fitted_y = max_response * x_grid / (x_grid + ec50)
        responses = max_response * DOSES / (DOSES + ec50) + rng.normal(0, 4, len(DOSES))
        layers += [
            Band(x_grid, fitted_y - 3, fitted_y + 3, role, "95% confidence"),
            Points(DOSES, responses, role),
            Line(x_grid, fitted_y, role),
        ]
        annotations.append(Annotation("ec50", parse_markup(f"EC_{{50}} = {ec50:g}"), role))
    x_axis = Axis("Dose", compute_limits(DOSES))
    y_axis = Axis("Response", (-0.1 * max_response, 1.1 * max_response))
    return Chart("Doses", x_axis, y_axis, tuple(layers), annotations=tuple(annotations))


def extract_svg_texts(figure, **options):
    """Render `figure` as SVG with the `FigureOptions` in `options`, and return the content of its text elements."""
    svg = ElementTree.fromstring(render_figure(figure, FigureOptions(file_format="svg", **options)))
    return [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
