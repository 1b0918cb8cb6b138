"""Export of figures and reports, and loading of project files."""

import io
import os
import subprocess
import sys
import tempfile
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from engine import pipeline
from engine.cli.output.summary import format_text_summary
from engine.data.readers import read_file
from engine.data.source import load_file_source
from engine.export.figures.encoder import render_figure
from engine.export.figures.renderer import save_figure
from engine.export.report.builder import build_report
from engine.export.report.html_elements import ReportImage
from engine.export.report.writer import save_html
from engine.pipeline.context import Evaluator, Request
from engine.presentation.model_selection.plots import plot_validation_curve
from engine.progress import run_to_completion
from engine.project.archive import open_project, save_project
from engine.project.snapshot import build_saved_project
from engine.settings.appearance import FigureOptions
from engine.settings.project import Project
from tests.benchmarks.datasets import write_dataset
from tests.benchmarks.timing import BenchmarkResult, compare_speed, run_python
from tests.support.factories import make_project_from_tables


def render_with_matplotlib(validation_curve, training_standard_error, file_format):
    """Render the demo's `validation_curve` by calling matplotlib directly."""
    degrees, scores = validation_curve.degrees, validation_curve.validation_scores
    with matplotlib.rc_context({"font.size": 7, "pdf.fonttype": 42}):
        figure = Figure(figsize=(89 / 25.4, 67 / 25.4), layout="constrained")
        axes = figure.add_subplot(xlabel="Polynomial degree", ylabel="Mean squared error")
        axes.errorbar(degrees, validation_curve.training_mse, training_standard_error, fmt="o--", label="Training")
        axes.errorbar(degrees, scores.mse, scores.standard_error, fmt="s-", label="Validation")
        axes.axhline(0.09, linestyle=":", label="Noise floor")
        axes.plot(2, scores.mse[2], "o", fillstyle="none", label="Chosen: degree 2")
        axes.legend()
        figure.savefig(io.BytesIO(), format=file_format, dpi=600)


def measure_figure_export():
    """Yield the results for rendering the demo's validation curve."""
    evaluator = Evaluator(Request())
    chart = evaluator.get(plot_validation_curve)
    validation_curve = evaluator.get(pipeline.get_validation_curve)
    for file_format in ("pdf", "png"):
        yield compare_speed(
            f"The sweep figure as {file_format.upper()}",
            "matplotlib by hand",
            partial(render_with_matplotlib, validation_curve, validation_curve.training_standard_error, file_format),
            partial(render_figure, chart, FigureOptions(file_format=file_format)),
            min_speedup=1 / 1.5,
        )


def measure_report_export(directory, row_count):
    """Return the result for writing an HTML report when the analysis is already cached, as it is in the window."""
    path = write_dataset(directory, row_count)
    source = run_to_completion(load_file_source(path))
    request = Request(Project(sources=(source,)).with_resolved_columns())
    evaluator = Evaluator(request)
    format_text_summary(evaluator, include_bias_variance=False)
    images = [element for element in build_report(Evaluator(request)).elements if isinstance(element, ReportImage)]

    def save_images():
        for image in images:
            save_figure(image.figure, path.with_suffix(".png"), image.options)

    def save_report():
        save_html(build_report(Evaluator(request, dict(evaluator.cache))), path.with_suffix(".html"))

    description = f"A report on {row_count:,} rows"
    return compare_speed(description, "writing its figures alone", save_images, save_report, min_speedup=1 / 1.5)


def measure_report_cpu_seconds(data_path):
    """Return the CPU time of a process that analyzes `data_path` and writes an HTML report."""
    start = os.times()
    run_python("main.py", "analyze", data_path, "--report", data_path.with_suffix(".html"), "--overwrite")
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def measure_report_under_load(directory, row_count):
    """Return the result for the CPU time of a report while other processes occupy every core."""
    path = write_dataset(directory, row_count)
    idle_seconds = min(measure_report_cpu_seconds(path) for _ in range(2))
    busy_processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        loaded_seconds = measure_report_cpu_seconds(path)
    finally:
        for process in busy_processes:
            process.kill()
            process.wait()
    description = f"CPU time of a report on {row_count:,} rows, with every core busy"
    return BenchmarkResult(description, "when quiet", idle_seconds, loaded_seconds, min_speedup=1 / 1.5)


def save_as_project(data_path, project_path):
    """Analyze the file at `data_path`, and save the project."""
    project = make_project_from_tables(run_to_completion(read_file(data_path)))
    run_to_completion(save_project(build_saved_project(Evaluator(Request(project))), project_path))


def measure_project_load(directory):
    """Return the result for opening a project file."""
    data_path = write_dataset(directory, 10**6)
    project_path = data_path.with_suffix(".polysweep")
    save_as_project(data_path, project_path)
    return compare_speed(
        "Reopening a project of 1,000,000 rows",
        "loading its CSV",
        lambda: run_to_completion(read_file(data_path)),
        lambda: run_to_completion(open_project(project_path)),
        min_speedup=1,
    )


def run_benchmarks():
    """Yield the results of this module."""
    yield from measure_figure_export()
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (16, 50_000):
            yield measure_report_export(directory, row_count)
            yield measure_report_under_load(directory, row_count)
        yield measure_project_load(directory)
