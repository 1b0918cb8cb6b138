"""The `polysweep analyze` command, which runs the window's analysis without a window.

Each `*_options` module declares a group of options and applies them to a `Project`. `output` formats the results.
"""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine import pipeline
from engine.cli import (
    export_options,
    group_options,
    model_options,
    prediction_options,
    reader_options,
    transform_options,
)
from engine.cli.output.summary import format_json_summary, format_text_summary
from engine.cli.parser import CommandParser
from engine.data.readers import DEFAULT_READ_OPTIONS
from engine.data.table import AmbiguousInputError
from engine.errors import InputError, require
from engine.pipeline.context import Evaluator
from engine.progress import run_to_completion
from engine.project.archive import SavedProject, is_project_file, open_project
from engine.project.data_files import apply_method, read_sources
from engine.project.document import Document
from engine.settings.project import Project
from engine.test_set.exposure_log import ExposureLog


def _build_parser() -> CommandParser:
    parser = CommandParser(
        prog="polysweep analyze",
        description="Sweep the degree, freeze it, open the test set and refit.",
        allow_abbrev=False,
    )
    files_help = "a data file or a project; several files, or a folder, are stacked; without any, the calibration demo"
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help=files_help)
    parser.add_argument("--method", type=Path, metavar="PROJECT", help="apply this project's settings to FILE")
    parser.add_argument(
        "--select-again", action="store_true", help="discard the models that the project FILE stores, and select anew"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    for module in (model_options, group_options, transform_options, prediction_options, reader_options, export_options):
        module.add_arguments(parser)
    return parser


def _open_document(options: Namespace) -> Document:
    """Return a document with the project file or the data files that `options` name, or else the demo."""
    document, paths, read_options = Document(), options.files, reader_options.build_read_options(options)
    is_project = not options.method and len(paths) == 1 and is_project_file(paths[0])
    require(
        is_project or not options.select_again,
        "--select-again needs a saved project as FILE. For other data, the model is always selected anew.",
    )
    if is_project:
        require(
            read_options == DEFAULT_READ_OPTIONS,
            f"{paths[0].name} holds its table as it was read, so options for reading cannot change it. "
            f"Give the data file, with --method {paths[0].name}.",
        )
        document.load_project(run_to_completion(open_project(paths[0])), paths[0].resolve())
    elif options.method:
        require(paths, "--method needs a data file, or a folder, to apply the project's settings to.")
        method = run_to_completion(open_project(options.method)).project
        document.load_project(SavedProject(run_to_completion(apply_method(method, paths, read_options)), ExposureLog()))
    elif paths:
        sources = run_to_completion(read_sources(paths, read_options, reader_options.list_requested_columns(options)))
        document.load_project(SavedProject(Project(sources=sources), ExposureLog()))
    else:
        require(read_options == DEFAULT_READ_OPTIONS, "Options for reading need a data file.")
    return document


def _apply_options(options: Namespace, project: Project) -> Project:
    # Transforms come first, because the other options can name the columns that they create.
    for module in (transform_options, group_options, model_options, prediction_options, export_options):
        project = module.apply_arguments(project, options)
    return replace(project, saved_selections=()) if options.select_again else project


def _open_test_set(document: Document, evaluator: Evaluator, *, is_opening_recorded: bool) -> None:
    """Select the model, lock it, and open its test set, so that it is scored and then refitted on all rows.

    A project file must not call its test set sealed after it was opened, so it stays sealed unless the project is
    saved. One with the status "redrawn" has been partly seen anyway.
    """
    if pipeline.has_test_set(evaluator) and (
        is_opening_recorded or pipeline.get_test_set_status(evaluator) == "redrawn"
    ):
        document.open_test_set(pipeline.get_seal(evaluator))


def _run_analysis(options: Namespace) -> str:
    """Analyze the data, write the requested files, and return the summary."""
    figure_options, document = export_options.build_figure_options(options), _open_document(options)
    document.edit("Options", partial(_apply_options, options))
    evaluator = document.make_evaluator()
    require(
        pipeline.is_all_groups_view(evaluator) or not (options.share or options.same_form),
        "--share and --same-form need groups. Add --by.",
    )
    for group in pipeline.get_fitted_group_names(evaluator) or [None]:
        _open_test_set(
            document, evaluator.for_group(group), is_opening_recorded=bool(options.save or not document.path)
        )
    # Nodes are evaluated on demand, so the final model is fitted when the summary first reads it.
    evaluator = document.make_evaluator(evaluator.cache)
    format_summary = format_json_summary if options.json else format_text_summary
    summary = format_summary(evaluator, include_bias_variance=options.bias_variance)
    export_options.write_output_files(document, evaluator, options, figure_options)
    return summary


def run_analyze_command(arguments: list[str]) -> str:
    """Run `polysweep analyze` with `arguments`, and return the text to print. Raise `InputError` for bad input."""
    try:
        return _run_analysis(_build_parser().parse_arguments(arguments))
    except AmbiguousInputError as error:
        raise InputError(f"{error} Add {reader_options.describe_resolutions(error.ambiguity)}.") from error
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from error
