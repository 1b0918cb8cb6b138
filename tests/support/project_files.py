"""Saving and reopening of project files."""

import numpy as np

from engine.data.dataset import Exclusion
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.archive import open_project, save_project
from engine.project.document import Document
from engine.project.snapshot import build_saved_project
from engine.splits.splitters import SplitSettings
from tests.support.factories import make_evaluator


def make_table_evaluator():
    """Return an evaluator of a table with a text column, an exclusion and a test set."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=70)
    return make_evaluator(
        x,
        x**2 + rng.normal(size=70),
        extra_columns={"kind": ["a", "=b"] * 35},
        split=SplitSettings(),
        exclusions=(Exclusion(4, "<spilt>"),),
    )


def write_project(evaluator, path):
    """Save the project of `evaluator`, and return `path`."""
    run_to_completion(save_project(build_saved_project(evaluator), path))
    return path


def open_evaluator(path):
    saved_project = run_to_completion(open_project(path))
    return Evaluator(Request(saved_project.project, saved_project.log))


def open_document(path):
    document = Document()
    document.load_project(run_to_completion(open_project(path)))
    return document


def resave_project(path, output_path):
    """Open the project at `path`, save it in the current format, and return `output_path`."""
    document = open_document(path)
    run_to_completion(document.make_save_job(output_path)(document.make_evaluator()))
    return output_path
