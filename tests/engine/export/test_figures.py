"""The size, content and fonts of exported figure files."""

import io
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from matplotlib.font_manager import FontEntry, fontManager
from PIL import Image
from pypdf import PdfReader

from engine.errors import InputError
from engine.export.figures.encoder import list_font_families, render_figure
from engine.pipeline.context import Evaluator, Request
from engine.presentation.figures import catalog
from engine.presentation.model_selection import plots
from engine.progress import run_to_completion
from engine.project.examples import EXAMPLES
from engine.settings.appearance import FIGURE_SIZE_PRESETS, FigureOptions
from tests.support.charts import extract_svg_texts, make_dose_response_chart
from tests.support.factories import make_evaluator, open_test_set

MM_PER_INCH = 25.4
POINTS_PER_INCH = 72
WHITE = 255
PRIVATE_USE_CHARACTER = "\U0010fff0"


def render_pdf_page(chart, **options):
    (page,) = PdfReader(io.BytesIO(render_figure(chart, FigureOptions(**options)))).pages
    return page


def render_image(chart, options):
    return Image.open(io.BytesIO(render_figure(chart, options)))


def write_cff_font(path, family_name):
    """Write a font with CFF outlines, whose only character is `PRIVATE_USE_CHARACTER`."""
    pen = T2CharStringPen(600, None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 0))
    pen.lineTo((250, 700))
    pen.closePath()
    glyph_names = [".notdef", "sign"]
    builder = FontBuilder(1000, isTTF=False)
    builder.setupGlyphOrder(glyph_names)
    builder.setupCharacterMap({ord(PRIVATE_USE_CHARACTER): "sign"})
    builder.setupCFF(family_name, {}, dict.fromkeys(glyph_names, pen.getCharString()), {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyph_names, (600, 0)))
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": family_name, "styleName": "Regular", "psName": family_name})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.fixture(scope="module")
def chart():
    return Evaluator(Request()).get(plots.plot_validation_curve)


@pytest.fixture(scope="module")
def pdf_page(chart):
    return render_pdf_page(chart, width_mm=183, height_mm=100)


def test_pdf_has_requested_size(pdf_page):
    assert [points * MM_PER_INCH / POINTS_PER_INCH for points in pdf_page.mediabox[2:]] == pytest.approx([183, 100])


def test_pdf_text_uses_embedded_fonts(pdf_page):
    assert "Polynomial degree" in pdf_page.extract_text()
    for font in pdf_page["/Resources"]["/Font"].values():
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]


@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_image_matches_options(chart, file_format):
    image = render_image(chart, FigureOptions(file_format=file_format, dpi=300, is_grayscale=True))
    assert image.size == (round(89 / MM_PER_INCH * 300), round(67 / MM_PER_INCH * 300))
    assert [float(dpi) for dpi in image.info["dpi"]] == pytest.approx([300, 300], abs=0.01)
    assert not np.ptp(np.array(image.convert("RGB")), axis=2).any()


@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_image_has_no_alpha_channel(file_format):
    assert render_image(make_dose_response_chart(), FigureOptions(file_format=file_format, dpi=72)).mode == "RGB"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_figures_are_not_clipped(example):
    project = run_to_completion(example.load())
    project = replace(project, resampling=replace(project.resampling, selection_repetition_count=10))
    evaluator = open_test_set(Evaluator(Request(project)))
    charts = list(catalog.iterate_available_charts(evaluator, catalog.ALL_PLOTS))
    assert len(charts) >= 11
    options = FigureOptions(file_format="png", dpi=80, has_title=True)
    for (name, chart), preset in zip(charts, cycle(FIGURE_SIZE_PRESETS)):
        pixels = np.array(render_image(chart, options.with_size_preset(preset)).convert("L"))
        border_pixels = np.append(pixels[[0, -1]], pixels[:, [0, -1]])
        assert border_pixels.min() == WHITE, name


def test_vector_file_of_million_points_is_small():
    rng = np.random.default_rng(0)
    chart = make_evaluator(rng.normal(size=10**6), rng.normal(size=10**6)).get(plots.plot_data)
    for file_format in ("pdf", "svg"):
        assert len(render_figure(chart, FigureOptions(file_format=file_format))) < 150_000


def test_oversized_image_is_rejected():
    with pytest.raises(InputError, match="pixels"):
        FigureOptions(file_format="png", width_mm=2000, height_mm=2000)


def test_oversized_font_is_rejected(chart):
    with pytest.raises(InputError, match="no room"):
        render_figure(chart, FigureOptions(font_size=60))


def test_control_characters_are_replaced_in_svg():
    assert "a b c" in extract_svg_texts(make_dose_response_chart(["a\x01b\x0bc"]))


def test_uninstalled_font_is_skipped(monkeypatch, tmp_path):
    missing_font = FontEntry(fname=str(tmp_path / "missing.ttf"), name="Arial", weight=400)
    other_fonts = [font for font in fontManager.ttflist if font.name != "Arial"]
    monkeypatch.setattr(fontManager, "ttflist", [missing_font, *other_fonts])
    page = render_pdf_page(make_dose_response_chart(["対照"]), font_family="Arial")
    assert "Response" in page.extract_text()
    assert "Arial" not in list_font_families()


def test_cff_font_is_embedded_as_type3(monkeypatch, tmp_path):
    font_path = tmp_path / "signs.ttc"
    write_cff_font(font_path, "Signs")
    cff_font = FontEntry(fname=str(font_path), name="Signs", weight=400, size="scalable")
    monkeypatch.setattr(fontManager, "ttflist", [*fontManager.ttflist, cff_font])
    page = render_pdf_page(make_dose_response_chart([PRIVATE_USE_CHARACTER]))
    subtypes = {font["/BaseFont"].split("+")[-1]: font["/Subtype"] for font in page["/Resources"]["/Font"].values()}
    assert subtypes["Signs"] == "/Type3"
