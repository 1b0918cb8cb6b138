"""The examples in docs/architecture.md work as they are printed, and what that page says of the code is true."""

import json
import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.cli import run_analyze_command
from engine.export.figures.encoder import render_figure
from engine.models.nonlinear import catalog
from engine.models.registry import NONPARAMETRIC_FAMILIES, FamilyFactory
from engine.pipeline.context import Evaluator, Request
from engine.settings.appearance import FigureOptions
from engine.settings.project import Project
from tests.support.factories import make_project_from_tables, make_table

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


@pytest.fixture
def load_example(monkeypatch):
    def load(heading):
        module = ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", module)
        exec(re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], vars(module))
        return module

    return load


@pytest.fixture
def cosine_data(load_example, monkeypatch):
    factory = FamilyFactory("Cosine series", load_example("Adding a family").build_cosine_family)
    monkeypatch.setitem(NONPARAMETRIC_FAMILIES, "cosines", factory)
    x = np.linspace(0, 1, 45)
    return x, 1 + 2 * np.cos(np.pi * x) + np.cos(5 * np.pi * x) + np.random.default_rng(0).normal(0, 0.02, len(x))


def analyze_arrays(directory, x, y, *options):
    np.savetxt(directory / "data.csv", np.column_stack([x, y]), delimiter=",", header="x,y", comments="")
    return json.loads(run_analyze_command([str(directory / "data.csv"), "--json", *options]))


def test_pure_functions_match_the_command(load_example, tmp_path):
    x = np.linspace(0, 10, 20)
    y = 1 + 2 * x + np.random.default_rng(0).normal(size=len(x))
    [expected] = analyze_arrays(tmp_path, x, y, "--predict", "4.5")["predictions"]
    example = load_example("From a CSV file to a prediction interval")
    actual = example.predict_from_file(tmp_path / "data.csv", [4.5])
    assert_allclose([*actual.prediction_lower, *actual.prediction_upper], [expected["low"], expected["high"]])


def test_added_family_matches_least_squares(cosine_data, tmp_path):
    x, y = cosine_data
    report_path = tmp_path / "report.html"
    options = ["--model", "cosines", "--weights", "none", "--invert", "3.9", "--bias-variance"]
    result = analyze_arrays(tmp_path, x, y, *options, "--report", str(report_path))

    design = np.cos(np.pi * np.outer(x, range(6)))
    amplitudes, (rss,), *_ = np.linalg.lstsq(design, y)
    standard_errors = np.sqrt(rss / (len(x) - 6) * np.linalg.inv(design.T @ design).diagonal())
    parameters = result["model"]["parameters"].values()
    assert_allclose([parameter["value"] for parameter in parameters], amplitudes)
    assert_allclose([parameter["standard_error"] for parameter in parameters], standard_errors)
    (root,) = result["inverses"][0]["solutions"]
    assert np.cos(np.pi * root["x"] * np.arange(6)) @ amplitudes == pytest.approx(3.9)
    assert result["bias_variance"]["model"] == "cosines"
    assert "The cosine series of degree 5, in x, was fitted to y" in report_path.read_text(encoding="utf-8")


def test_added_family_is_selected_by_default(cosine_data, tmp_path):
    assert analyze_arrays(tmp_path, *cosine_data)["model"]["family"] == "cosines"


def test_named_curve_needs_only_its_definition(load_example, monkeypatch, tmp_path):
    definition = load_example("Adding a named curve").INHIBITION
    monkeypatch.setattr(catalog, "MODEL_CATALOG", (*catalog.MODEL_CATALOG, definition))
    x = np.geomspace(0.1, 200, 14)
    result = analyze_arrays(tmp_path, x, 8 * x / (2 + x + x**2 / 50), "--model", "substrate-inhibition")
    actual = {name: parameter["value"] for name, parameter in result["model"]["parameters"].items()}
    assert actual == pytest.approx({"vmax": 8, "km": 2, "ki": 50})


def test_added_transform_is_applied_with_a_log_entry(load_example):
    transform = load_example("Adding a transform").RoundColumn("x", 1)
    table = make_table(x=[0.98, 2.04, 3.11], y=[2, 4, 7])
    evaluator = Evaluator(Request(make_project_from_tables(table, transforms=(transform,))))
    assert evaluator.get(pipeline.get_dataset).observations.x.tolist() == [[1.0, 2.0, 3.1]]
    assert evaluator.get(pipeline.get_transform_log) == ("Round x to 1 decimals.",)


def test_added_figure_renders(load_example):
    chart = Evaluator(Request(Project(max_degree=3))).get(load_example("Adding a figure").plot_terms)
    assert chart.layers[0].y.tolist() == [1, 2, 3, 4]
    assert b"Terms" in render_figure(chart, FigureOptions(file_format="svg"))


def test_only_the_test_set_package_writes_log_entries():
    sources = {path.relative_to(ROOT): path.read_text(encoding="utf-8") for path in (ROOT / "engine").rglob("*.py")}
    entry_pattern = re.compile(r"\b(ExposureEvent|TestAssignment|build_test_assignment|create_event|emit)\(")
    packages = {path.parts[1] for path, source in sources.items() if entry_pattern.search(source)}
    assert packages == {"test_set", "graph"}


@pytest.mark.parametrize(
    "page_path", ["CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
)
def test_named_paths_exist(page_path):
    paths = [path.as_posix() for top in ("engine", "gui", "tests") for path in (ROOT / top).rglob("*")]
    names = set(re.findall(r"`([a-z_][a-z_/]*(?:/|\.py))`", (ROOT / page_path).read_text(encoding="utf-8")))
    names -= {"main.py", "engine/", "gui/", "engine/models/cosines.py"}
    assert not [name for name in names if not any(path.endswith(f"/{name.rstrip('/')}") for path in paths)]
