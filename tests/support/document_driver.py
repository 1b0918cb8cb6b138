"""A driver that edits a `Document` and its data file as a user would, without the GUI."""

import random
from dataclasses import replace

from engine import pipeline
from engine.data.column_settings import ColumnSettings
from engine.data.source import iterate_sources, load_file_source
from engine.data.transforms.definitions import ComputeColumn
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.progress import run_to_completion
from engine.project.archive import SavedProject, open_project
from engine.project.document import Document
from engine.settings.project import Project
from engine.splits.splitters import TEST
from engine.test_set.exposure_log import ExposureLog
from tests.support.factories import LEAST_SQUARES_SETTINGS

NUMERIC_COLUMNS = ("a", "b", "c")
TOTAL_TRANSFORM = ComputeColumn("total", "b + c")


class DocumentDriver:
    """Drives a document whose CSV file holds no number twice, so that a value identifies its cell.

    An action that returns a status evaluates the test set afterwards, as the window does after each edit.
    """

    def __init__(self, directory, row_count=70, seed=0):
        self.rng = random.Random(seed)
        self.data_path = directory / "study.csv"
        self._unused_numbers = iter(self.rng.sample(range(10**6), 3000))
        self.header = "a,b,c,batch"
        self.lines = self.generate_lines(row_count)
        self.document = Document()
        self._cache = {}
        self.write_file()
        self.load_file()

    def generate_lines(self, line_count):
        """Return CSV lines with numbers that no earlier line has."""
        return [self._generate_line() for _ in range(line_count)]

    def _generate_line(self):
        numbers = [f"{next(self._unused_numbers)}.125" for _ in NUMERIC_COLUMNS]
        return ",".join([*numbers, f"n{self.rng.randrange(60)}"])

    def write_file(self):
        self.data_path.write_text("\n".join([self.header, *self.lines]) + "\n")

    def load_file(self):
        """Start a new project that fits column b against column a."""
        project = Project(
            sources=(run_to_completion(load_file_source(self.data_path)),),
            columns=ColumnSettings(x=("a",), y="b", weighting="none"),
            max_degree=2,
            **LEAST_SQUARES_SETTINGS,
        )
        self.document.load_project(SavedProject(project, ExposureLog()))

    def reload_file(self):
        """Write `header` and `lines` to the file, reload the project's sources, and return the status."""
        self.write_file()
        reloaded = {source: run_to_completion(source.reload()) for source in iterate_sources(self.document.project)}
        self.document.edit("Reload", lambda project: self.document.apply_reloaded_sources(project, reloaded))
        return self.get_status()

    def edit_project(self, **changes):
        """Replace fields of the project, and return the status."""
        self.document.edit("Change", lambda project: replace(project, **changes))
        return self.get_status()

    def select_columns(self, x, y):
        """Fit column `y` against column `x`, and return the status."""
        return self.edit_project(columns=ColumnSettings(x=(x,), y=y, weighting="none"))

    def open_test_set(self):
        """Open the test set, and return the status."""
        self.document.open_test_set(self.evaluate(pipeline.get_seal))
        return self.get_status()

    def reopen_project(self):
        """Save the project, open it in a new document with an empty cache, and return the status."""
        path = self.data_path.with_suffix(".polysweep")
        run_to_completion(self.document.make_save_job(path)(self.make_evaluator()))
        self.document = Document()
        self._cache = {}
        self.document.load_project(run_to_completion(open_project(path)), path)
        return self.get_status()

    def make_file_query(self):
        """Return a prediction query that takes its values from the data file."""
        return PredictionQuery(source=run_to_completion(load_file_source(self.data_path)))

    def make_evaluator(self):
        return self.document.make_evaluator(self._cache)

    def evaluate(self, node):
        return self.make_evaluator().get(node)

    def get_status(self):
        """Return the status of the test set: None if there is none, and "failed" if the settings are invalid."""
        outcome = self.make_evaluator().get_outcome(pipeline.get_test_set_status)
        return "failed" if isinstance(outcome, InputError) else outcome

    def get_test_responses(self):
        evaluator = self.make_evaluator()
        y = evaluator.get(pipeline.get_dataset).observations.y
        return frozenset(y[evaluator.get(pipeline.get_split).split_labels == TEST])
