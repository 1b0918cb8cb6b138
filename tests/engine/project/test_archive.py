"""Round trips through a project file, and the rejection of invalid files."""

import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from engine import limits, pipeline
from engine.cli.output.summary import format_json_summary
from engine.data.column_settings import ColumnSettings
from engine.data.dataset import Exclusion
from engine.data.source import DataSource, load_file_source, map_sources
from engine.data.transforms.definitions import (
    ComputeColumn,
    ConditionFilter,
    FillDown,
    LabelFilter,
    RangeFilter,
    StackColumns,
)
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.groups.settings import GroupSettings
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import ModelSettings, ParameterConstraint
from engine.pipeline.context import Evaluator, Request
from engine.progress import run_to_completion
from engine.project.archive import FORMAT_VERSION
from engine.settings.appearance import AppearanceSettings, AxisStyle, FigureLayout, PlotStyle, SeriesStyle
from engine.settings.project import GroupSelection, Project
from engine.splits.splitters import SplitSettings
from tests.support.factories import open_test_set
from tests.support.paths import PROJECTS_DIRECTORY, REPOSITORY_ROOT
from tests.support.project_files import make_table_evaluator, open_evaluator, write_project

FUZZ_VALUES = [
    *(None, -1, 0, 1.5, 10**30, True),
    *("", "x", "text", "date", "arrays/0.f8", "arrays/2.i4", "arrays/4.i1"),
    *([], [[0, "a"]], ["y"], {}, {"class": "Stack"}, "Compute", "\ud800"),
]


def format_summary(evaluator):
    return format_json_summary(evaluator, include_bias_variance=False)


def make_evaluator_with_source_path(source_path):
    evaluator = make_table_evaluator()
    source = DataSource(evaluator.get(pipeline.get_table), str(source_path))
    return Evaluator(Request(replace(evaluator.request.project, sources=(source,))))


def make_all_settings_evaluator(data_directory):
    """Return an evaluator whose project uses every kind of setting, with its test set opened."""
    rng = np.random.default_rng(0)
    sources = []
    for file_name in ("monday.csv", "tuesday.csv"):
        lines = [f"{x},{('Standard', '', 'QC')[x % 3]},{x + rng.random()},{x + rng.random()}" for x in range(1, 13)]
        (data_directory / file_name).write_text("\n".join(["x,Type,a,b", "0,Blank,0.1,0.2", *lines]))
        sources.append(run_to_completion(load_file_source(data_directory / file_name)))
    plot_style = PlotStyle(
        plot_key="final_model",
        x_axis=AxisStyle(lower_limit=0, upper_limit=20),
        series_styles=(SeriesStyle(key="k", color="#112233"),),
    )
    project = Project(
        sources=tuple(sources),
        transforms=(
            FillDown("Type"),
            StackColumns(("a", "b")),
            ComputeColumn("net", "Value - mean(Value, x = 0)"),
            ConditionFilter("x < 50"),
            RangeFilter("x", "0", "40"),
            LabelFilter("Series", ("a", "b")),
        ),
        columns=ColumnSettings(x=("x",), y="net"),
        exclusions=(Exclusion(4, "spilt"),),
        split=SplitSettings(test_fraction=0.2),
        max_degree=2,
        grouping=GroupSettings(group_by=(), use_common_form=True, reference_group="a"),
        group_selections=(GroupSelection("a", SelectionSettings(degree=1)),),
        model=ModelSettings(
            family_key="formula",
            formula="a + b x^c",
            constraints=(ParameterConstraint("c", initial_value=1, lower_bound=0.5),),
        ),
        prediction_query=PredictionQuery(source=sources[0]),
        inverse_query=PredictionQuery("3"),
        appearance=AppearanceSettings(plot_styles=(plot_style,), figure_layouts=(FigureLayout(),)),
    )
    return open_test_set(Evaluator(Request(project)))


def extract_settings(evaluator):
    """Return the project without the snapshots that saving adds, and with each source replaced by its path."""
    project = replace(evaluator.request.project, saved_draws=None, saved_selections=())
    return map_sources(project, lambda source: source.path)


def read_document(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("project.json"))


def copy_with_document(path, document):
    """Copy the archive at `path` with `document` as its project.json, and return the path of the copy."""
    output_path = path.with_name("other.polysweep")
    with ZipFile(path) as original, ZipFile(output_path, "w", ZIP_DEFLATED) as copy:
        for name in original.namelist():
            copy.writestr(name, json.dumps(document) if name == "project.json" else original.read(name))
    return output_path


def replace_random_value(container, rng):
    """Replace one value, at a random depth of a JSON object or array, with one of `FUZZ_VALUES`."""
    key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
    if container[key] and isinstance(container[key], dict | list) and rng.random() < 0.9:
        replace_random_value(container[key], rng)
    else:
        container[key] = rng.choice(FUZZ_VALUES)


@pytest.mark.parametrize("factory", [make_table_evaluator, lambda: Evaluator(Request())], ids=["table", "simulation"])
def test_reopened_results_are_independent_of_random_generator(factory, tmp_path, monkeypatch):
    evaluator = open_test_set(factory())
    path = write_project(evaluator, tmp_path / "p.polysweep")
    expected = format_summary(evaluator)
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.MT19937(seed)))
    assert format_summary(open_evaluator(path)) == expected


def test_all_settings_round_trip(tmp_path):
    evaluator = make_all_settings_evaluator(tmp_path)
    path = write_project(evaluator, tmp_path / "p.polysweep")
    assert extract_settings(open_evaluator(path)) == extract_settings(evaluator)


def test_results_are_reproduced_in_another_process(tmp_path):
    evaluator = make_all_settings_evaluator(tmp_path)
    command = [sys.executable, "main.py", "analyze", write_project(evaluator, tmp_path / "p.polysweep"), "--json"]
    summary = json.loads(subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, check=True).stdout)
    assert summary["sweep"]["seal"] == "opened"
    assert summary["model"] == json.loads(format_summary(evaluator))["model"]


def test_source_path_is_stored_relative_to_project(tmp_path):
    source_path = tmp_path / "data.csv"
    source_path.write_text("original data")
    path = write_project(make_evaluator_with_source_path(source_path), tmp_path / "p.polysweep")
    assert str(tmp_path).encode() not in path.read_bytes()
    assert open_evaluator(path).request.project.sources[0].path == str(source_path)


def test_source_path_on_another_drive_stays_absolute(tmp_path, monkeypatch):
    def raise_cross_drive_error(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    source_path = tmp_path / "elsewhere" / "data.csv"
    evaluator = make_evaluator_with_source_path(source_path)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", raise_cross_drive_error)
        path = write_project(evaluator, tmp_path / "p.polysweep")
    assert open_evaluator(path).request.project.sources[0].path == str(source_path)


def test_saving_over_source_file_raises(tmp_path):
    source_path = tmp_path / "data.csv"
    source_path.write_text("original data")
    with pytest.raises(InputError, match="source data"):
        write_project(make_evaluator_with_source_path(source_path), source_path)


def test_newer_format_version_raises(project_path):
    document = read_document(project_path) | {"version": FORMAT_VERSION + 1}
    with pytest.raises(InputError, match="newer Polysweep"):
        open_evaluator(copy_with_document(project_path, document))


def test_oversized_arrays_raise(project_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PROJECT_ARRAY_BYTES", 100)
    with pytest.raises(InputError, match="limit is 100"):
        open_evaluator(project_path)


def test_corrupted_bytes_never_change_results(project_path):
    rng = random.Random(0)
    content = project_path.read_bytes()
    expected = open_evaluator(project_path).get(pipeline.get_validation_curve).training_mse
    rejection_count = 0
    for _ in range(200):
        offset = rng.randrange(len(content))
        truncated = content[:offset]
        overwritten = truncated + rng.randbytes(2) + content[offset + 2 :]
        project_path.write_bytes(rng.choice([truncated, overwritten]))
        try:
            assert (open_evaluator(project_path).get(pipeline.get_validation_curve).training_mse == expected).all()
        except InputError:
            rejection_count += 1
    assert rejection_count > 150


@pytest.mark.parametrize("project_kind", ["basic", "all_settings", "format_1"])
def test_altered_document_raises_only_input_error(project_path, project_kind):
    if project_kind == "all_settings":
        write_project(make_all_settings_evaluator(project_path.parent), project_path)
    elif project_kind == "format_1":
        shutil.copyfile(PROJECTS_DIRECTORY / "format-1-known-sigma.polysweep", project_path)

    rng = random.Random(1)
    iteration_count = int(os.environ.get("POLYSWEEP_FUZZ", 80))
    rejection_count = 0
    for iteration in range(iteration_count):
        document = read_document(project_path)
        replace_random_value(document if iteration % 4 == 0 else document["project"], rng)
        try:
            evaluator = open_evaluator(copy_with_document(project_path, document))
            assert json.loads(format_summary(evaluator))["data"]["rows_used"] > 1
        except InputError:
            rejection_count += 1
    assert iteration_count / 2 < rejection_count < iteration_count
