"""The elements of a report, rendered as HTML by the macros of resources/report/report.html.jinja.

The template escapes all text. An element that has no content is rendered as an empty string.
"""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

lazy import jinja2

from engine.export.figures.encoder import render_figure
from engine.export.report.table_layout import build_column_blocks
from engine.plotting.chart import Chart
from engine.plotting.grid import ChartGrid
from engine.presentation.result_table import ResultTable
from engine.settings.appearance import MM_PER_INCH, FigureOptions
from resources import REPORT_TEMPLATE_DIRECTORY

CONTENT_WIDTH_MM, MAX_IMAGE_HEIGHT_MM = 178, 220
PIXELS_PER_MM = 96 / MM_PER_INCH
MAX_TABLE_ROW_COUNT = 1000
BASE_CSS = (REPORT_TEMPLATE_DIRECTORY / "base.css").read_text("utf-8")
BROWSER_CSS = (REPORT_TEMPLATE_DIRECTORY / "browser.css").read_text("utf-8")


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(REPORT_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja")


def _render_macro(name: str, *arguments: object) -> str:
    return str(getattr(_load_template().module, name)(*arguments))


@dataclass(frozen=True)
class ReportImage:
    """A figure of the report. Rendering is slow, so it is deferred to the process that writes the file."""

    figure: Chart | ChartGrid
    options: FigureOptions
    alt_text: str

    def to_html(self) -> str:
        """Render the figure as an embedded PNG, scaled down if it exceeds the page."""
        width_mm, height_mm = self.options.width_mm, self.options.height_mm
        scale = PIXELS_PER_MM * min(CONTENT_WIDTH_MM / width_mm, MAX_IMAGE_HEIGHT_MM / height_mm, 1)
        png_base64 = b64encode(render_figure(self.figure, self.options)).decode()
        return _render_macro("image", png_base64, round(width_mm * scale), round(height_mm * scale), self.alt_text)


type ReportElement = str | ReportImage
"""An HTML fragment from one of this module's `render_` functions, or a figure that is not yet rendered."""


@dataclass(frozen=True)
class ReportDocument:
    """A complete report. It can be pickled."""

    title: str
    footer: str
    """Printed on every page of the PDF."""
    elements: tuple[ReportElement, ...]

    def to_html(self, stylesheet: str = BASE_CSS + BROWSER_CSS) -> str:
        """Render the report as a self-contained HTML document."""
        fragments = [element if isinstance(element, str) else element.to_html() for element in self.elements]
        return _render_macro("document", self.title, stylesheet, fragments)


def render_heading(text: str, level: int = 2, *, has_page_break: bool = False) -> str:
    """Render a heading, which starts a new page if `has_page_break`."""
    return _render_macro("heading", text, level, has_page_break)


def render_paragraph(text: str, *, is_muted: bool = False) -> str:
    """Render `text` with its line breaks, in gray if `is_muted`."""
    return _render_macro("paragraph", text, is_muted)


def render_equation(equation_html: str) -> str:
    """Render a displayed equation. `equation_html` must already be escaped."""
    return _render_macro("equation", equation_html)


def render_status_banner(text: str, *, is_failure: bool) -> str:
    """Render `text` in a shaded box across the page, which is red if `is_failure`."""
    return _render_macro("status_banner", text, is_failure)


def render_metadata_table(items: Iterable[tuple[str, str]]) -> str:
    """Render a row for each (name, text) pair whose text is not empty."""
    return _render_macro("metadata_table", items)


def render_signature_lines(signer_labels: Iterable[str]) -> str:
    """Render a line for the signature and date of each signer."""
    return _render_macro("signature_lines", signer_labels)


def render_table(table: ResultTable | None, max_row_count: int = MAX_TABLE_ROW_COUNT) -> str:
    """Render the title and the first `max_row_count` rows of `table`, with a note if there are more."""
    if not table or not table.row_count:
        return ""
    row_indices = range(min(table.row_count, max_row_count))
    note = f"These are the first {max_row_count:,} of {table.row_count:,} rows. The workbook has more."
    return _render_macro(
        "result_table",
        table.title,
        build_column_blocks(table, row_indices),
        list(map(table.is_highlighted, row_indices)),
        note if table.row_count > max_row_count else "",
    )
