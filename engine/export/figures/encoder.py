"""Encoding of a chart, or a grid of charts, as PDF, SVG, PNG or TIFF of exactly the requested size.

This module imports no analysis code, so that the process that writes a report starts quickly.
"""

import io
import threading
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

lazy from matplotlib import style
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from PIL import Image

from engine.plotting.chart import Chart
from engine.plotting.grid import ChartGrid, GridCell
from engine.plotting.series import assign_layers_to_series, resolve_series_label
from engine.settings.appearance import FigureOptions
lazy from engine.export.figures.backend.canvas import FigureCanvas
lazy from engine.export.figures.backend.fonts import is_truetype, list_installed_fonts, select_font_families
lazy from engine.export.figures.backend.layout import draw_grid

TICK_LABEL_SYMBOLS = "−×⁻⁰⁴…"
"""The non-ASCII characters that the fonts must cover for tick labels."""
_MATPLOTLIB_LOCK = threading.Lock()
"""Serializes rendering, because matplotlib's rcParams are global."""


def list_font_families() -> list[str]:
    """Return the names of the installed font families. It is safe to call while another thread renders."""
    with _MATPLOTLIB_LOCK:
        return list_installed_fonts()


def _iterate_texts(grid: ChartGrid) -> Iterator[str]:
    """Yield every title, annotation, category label and series label in `grid`."""
    for cell in grid.cells:
        for chart in filter(None, (cell.chart, cell.residual_chart)):
            yield from (cell.title, chart.title, chart.caveat, *(annotation.text for annotation in chart.annotations))
            yield from (text for axis in (chart.x_axis, chart.y_axis) for text in (axis.title, *axis.category_labels))
            yield from (resolve_series_label(series, chart.style) for series in chain(*assign_layers_to_series(chart)))


def _build_rc_params(grid: ChartGrid, options: FigureOptions) -> dict[str, Any]:
    # Column names can be in any script, so the fallback fonts depend on the text.
    font_families = select_font_families(options.font_family, "".join(_iterate_texts(grid)) + TICK_LABEL_SYMBOLS)
    return {
        "font.family": [*font_families, "sans-serif"],
        "font.size": options.font_size,
        # Type 42 can embed only TrueType outlines.
        "pdf.fonttype": 42 if options.file_format != "pdf" or all(map(is_truetype, font_families)) else 3,
        "svg.fonttype": "none",
        "svg.hashsalt": "polysweep",
        "text.hinting": "none",
        "text.parse_math": False,
    }


def render_figure(figure: Chart | ChartGrid, options: FigureOptions) -> bytes:
    """Return the content of a file of `figure`, in the format, size and resolution of `options`."""
    grid, buffer = figure if isinstance(figure, ChartGrid) else ChartGrid((GridCell(figure),)), io.BytesIO()
    with _MATPLOTLIB_LOCK, style.context(["default", _build_rc_params(grid, options)]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = FigureCanvas(options)
        draw_grid(canvas, grid)
        if options.file_format in ("pdf", "svg"):
            canvas.figure.savefig(buffer, format=options.file_format, dpi=options.dpi)
        else:
            canvas.figure.set_dpi(options.dpi)
            pixels, size = FigureCanvasAgg(canvas.figure).print_to_buffer()  # type: ignore[no-untyped-call]
            # Journals reject an image with an alpha channel.
            image = Image.frombuffer("RGBA", size, pixels).convert("L" if options.is_grayscale else "RGB")
            encoder_options = {"compression": "tiff_lzw"} if options.file_format == "tiff" else {}
            image.save(buffer, options.file_format, dpi=(options.dpi, options.dpi), **encoder_options)
    return buffer.getvalue()
