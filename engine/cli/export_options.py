"""The options that name the files to write, and the writing of those files."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from engine.cli.parser import INTEGER, NUMBER, CommandParser, with_overrides
from engine.data.source import iterate_sources
from engine.errors import require
from engine.export.figures.renderer import iterate_figure_files
from engine.files import require_not_source_file
from engine.pipeline.context import Evaluator
from engine.presentation.figures import catalog
from engine.progress import run_to_completion
from engine.project.document import Document
from engine.settings.appearance import FigureFormat, FigureOptions
from engine.settings.project import Project
from engine.settings.report import OPTIONAL_SECTION_TITLES
lazy from engine.export.report.builder import build_report
lazy from engine.export.report.contents import collect_workbook_tables
lazy from engine.export.report.workbook import save_workbook
lazy from engine.export.report.writer import is_pdf, save_html, save_report_in_subprocess

EXPORTED_PLOTS = (
    *catalog.DATA_PLOTS,
    *catalog.SWEEP_PLOTS,
    *catalog.FINAL_MODEL_PLOTS,
    *catalog.DIAGNOSTIC_PLOTS,
    *catalog.MODEL_COMPARISON_PLOTS,
    *catalog.NOISE_PLOTS,
    *catalog.CALIBRATION_PLOTS,
)
"""The plots that `--figures` writes without `--bias-variance`."""


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for figures, the report, the workbook and the project file."""
    add = parser.add_argument_group("files to write").add_argument
    add("--figures", type=Path, metavar="DIR", help="every figure of the analyses run")
    add("--format", choices=get_args(FigureFormat))
    add("--width-mm", type=NUMBER, metavar="W")
    add("--dpi", type=INTEGER, metavar="N")
    add("--report", type=Path, metavar="FILE", help="a report: a PDF if FILE ends in .pdf, and otherwise HTML")
    add(
        "--section",
        action="append",
        choices=[*OPTIONAL_SECTION_TITLES, "all"],
        help="a further section of the report (repeatable)",
    )
    add("--analyst", metavar="NAME", help="for the report and the workbook")
    add("--notes", metavar="TEXT", help="the same")
    add("--results", type=Path, metavar="FILE", help="every table, as an .xlsx workbook")
    add("--save", type=Path, metavar="FILE", help="a project file")
    add("--overwrite", action="store_true", help="replace files that exist")


def apply_arguments(project: Project, options: Namespace) -> Project:
    """Return `project` with the analyst, the notes and the report sections in `options`."""
    suffix = options.results.suffix.lower() if options.results else ""
    require(suffix in ("", ".xlsx"), "--results writes an Excel workbook. Give a name that ends in .xlsx.")
    sections = [*(options.section or []), *(["bias-variance"] if options.bias_variance else [])]
    report_settings = with_overrides(project.report, analyst=options.analyst, notes=options.notes)
    return replace(
        project, report=report_settings.with_sections(*(OPTIONAL_SECTION_TITLES if "all" in sections else sections))
    )


def build_figure_options(options: Namespace) -> FigureOptions:
    """Return the options of the standard plots. With `--width-mm`, the height follows from the width."""
    width_mm = options.width_mm
    height_mm = None if width_mm is None else max((0.75 if width_mm < 120 else 0.6) * width_mm, 60)
    return with_overrides(
        FigureOptions(), file_format=options.format, width_mm=width_mm, height_mm=height_mm, dpi=options.dpi
    )


def _validate_output_paths(paths: list[Path], document: Document, options: Namespace) -> None:
    """Raise `InputError` if `paths` contain a duplicate, an input file, or an existing file without `--overwrite`."""
    require(len({path.resolve() for path in paths}) == len(paths), "Two of the files to write have the same name.")
    for path in paths:
        for source in iterate_sources(document.project):
            require_not_source_file(path, source.path)
        # A project may be saved over itself, to record that its test set was opened.
        if path != options.save or path.resolve() != document.path:
            for project_path in filter(None, (document.path, options.method)):
                require_not_source_file(path, str(project_path.resolve()))
            require(options.overwrite or not path.exists(), f"{path} exists. Add --overwrite to replace it.")


def write_output_files(
    document: Document, evaluator: Evaluator, options: Namespace, figure_options: FigureOptions
) -> None:
    """Write the project, figures, report and workbook that `options` request, after validating all their paths."""
    plots = EXPORTED_PLOTS + (catalog.BIAS_VARIANCE_PLOTS if options.bias_variance else ())
    override_options = partial(with_overrides, file_format=options.format, width_mm=options.width_mm, dpi=options.dpi)
    figure_files = (
        list(iterate_figure_files(evaluator, plots, figure_options, override_options)) if options.figures else []
    )
    paths = [options.figures / file.file_name for file in figure_files]
    _validate_output_paths([*paths, *filter(None, (options.report, options.results, options.save))], document, options)
    if options.save:
        run_to_completion(document.make_save_job(options.save)(evaluator))
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        for file in figure_files:
            file.save(options.figures)
    if options.report and is_pdf(options.report):
        run_to_completion(save_report_in_subprocess(build_report(evaluator), options.report))
    elif options.report:
        save_html(build_report(evaluator), options.report)
    if options.results:
        run_to_completion(save_workbook(collect_workbook_tables(evaluator), options.results))
